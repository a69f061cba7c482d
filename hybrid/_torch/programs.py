"""The algorithms under `torch.compile`.

They branch on their data, and loop over rows. So whatever is not differentiated becomes one call
of the operator `hybrid::program`, which runs it as it would run uncompiled. PyTorch traces only the
derivative rules, and the code around a user's own function.
"""

import functools
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from hybrid._algorithms.front_end import Array, DType, MemberStep, differentiable
from hybrid._torch import kernel, operators, private, trees
from hybrid._torch.autograd import may_be_differentiated
from hybrid._torch.front_end import ShapesOnly, Torch, has_values
from hybrid._torch.linear_solve import Map


class InBytecode(Torch):
    """While TorchDynamo reads the Python code. It hands all that it can to the graph, unread."""

    def __getattr__(self, name: str) -> Any:
        # Keeping the name would be a side effect.
        return getattr(self.namespace, name)

    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A graph cannot hold a user's function, which may close over tensors.
        if any(callable(x) for x in (*args, *kwargs.values())):
            return algorithm(self, *args, **kwargs)
        return self.run_compiled(algorithm, *args, **kwargs)

    def is_traced(self, value: Any) -> bool:
        return isinstance(value, Tensor)

    def core(self, operation: str, *operands: Array, **attributes: Any) -> list[Array]:
        return self.run_compiled(_core, operation, *operands, **attributes)

    def run_compiled(self, function: Callable[..., Any], /, *arrays: Any, **static: Any) -> Any:
        named = function.primal if isinstance(function, differentiable) else function
        where = named.__module__, named.__name__
        return _in_graph(*where, self.device, private.is_in_forward_mode(), arrays, static)

    def run_with_rule(self, function: differentiable, /, *arrays: Any, **static: Any) -> Any:
        return self.run_compiled(function, *arrays, **static)

    def bit_cast(self, a: Array, dtype: DType) -> Array:
        return operators.bit_cast(a.detach(), dtype)

    def with_slopes(
        self, f: Callable[[Array], Array], points: Array, needed: Callable[[], Array] | None = None
    ) -> tuple[Array, Array]:
        return self.differentiated(f, points)

    def stop_gradient(self, arrays: Any) -> Any:
        return trees.detached(arrays)


def _core(xp: Torch, operation: str, *operands: Tensor, **attributes: Any) -> list[Tensor]:
    return xp.core(operation, *operands, **attributes)


@torch.compiler.allow_in_graph
def _in_graph(
    module: str,
    name: str,
    device: torch.device,
    is_forward: bool,
    arrays: Any,
    static: Mapping[str, Any],
) -> Any:
    arrays, static = trees.map_leaves(_fixed, (tuple(arrays), dict(static)))
    # The simplest of the compiler's back ends runs its graph as it is.
    is_run = all(map(has_values, trees.tensors_of((arrays, static))))
    xp = (Torch if is_run else _InGraph).on(device)
    with private.known_forward_mode(is_forward):
        return xp.run_compiled(getattr(sys.modules[module], name), *arrays, **static)


def _fixed(value: Any) -> Any:
    """A number that has varied between calls is symbolic. This compiles again for each value."""
    if isinstance(value, torch.SymInt):
        return int(value)
    return float(value) if isinstance(value, torch.SymFloat) else value


class _InGraph(Torch):
    def run_compiled(self, function: Callable[..., Any], /, *arrays: Any, **static: Any) -> Any:
        if self.tape is not None or may_be_differentiated((arrays, static)):
            return super().run_compiled(function, *arrays, **static)
        return self._unread(function, *arrays, **static)

    def repaired(self, needed: Array, repair: Callable[[], Any], usual: Any) -> Any:
        return self._unread(Torch.repaired, needed, repair, usual)

    def iterate_members(self, most: int, step: MemberStep, going: Array, state: Any) -> Any:
        return self._unread(Torch.iterate_members, most, step, going, state)

    def linear_solve(self, apply: Map, b: Array, solve: Map, solve_transposed: Map) -> Array:
        solvers = (functools.partial(self._unread, _applied, x) for x in (solve, solve_transposed))
        return super().linear_solve(apply, b, *solvers)

    def _unread(self, function: Callable[..., Any], /, *arrays: Any, **static: Any) -> Any:
        """function(xp, *arrays, **static) of constants, as one operator."""
        given = trees.map_leaves(_fixed, (arrays, static))
        outline = trees.Outline(given)

        def run(xp: Torch, *tensors: Tensor) -> Any:
            filled = outline.filled(tensors)
            arrays, static = trees.map_leaves(lambda x: xp if isinstance(x, Torch) else x, filled)
            return function(xp, *arrays, **static)

        plain = {key: x for key, x in given[1].items() if not isinstance(x, Tensor)}
        program = _Program(f"{function.__name__}{plain}", run, self.device)
        return program.call(trees.detached(trees.tensors_of(given)))


def _applied(xp: Torch, solve: Map, b: Any) -> Any:
    return solve(b)


class _Program:
    """A function from a front end and tensors to a tree. A run leaves that tree's outline here."""

    results: trees.Outline

    def __init__(self, name: str, function: Callable[..., Any], device: torch.device) -> None:
        self.name, self.function, self.device = name, function, device

    def call(self, tensors: Sequence[Tensor]) -> Any:
        key = f"{self.name} {next(_serial_numbers)}"
        _PROGRAMS[key] = self
        found = _operator(list(tensors), key)
        return self.results.filled(found)

    def run(self, front_end: type[Torch], tensors: Sequence[Tensor]) -> list[Tensor]:
        constants = [kernel.plain(x.detach()) for x in tensors]
        results = self.function(front_end.on(self.device), *constants)
        self.results = trees.Outline(results)
        # An operator's results share no memory, and have the strides that were promised.
        return [x.clone(memory_format=torch.contiguous_format) for x in trees.tensors_of(results)]


# A graph can hold only a key. It is the same in each run of a script, for the compiler's cache.
_PROGRAMS: dict[str, _Program] = {}
_serial_numbers = itertools.count()


def _run(front_end: type[Torch], tensors: Sequence[Tensor], key: str) -> list[Tensor]:
    return _PROGRAMS[key].run(front_end, tensors)


def _mapped(info: Any, axes: Sequence[Any], tensors: Sequence[Tensor], key: str) -> Any:
    program, in_dims = _PROGRAMS[key], tuple(axes[0])

    def run(xp: Torch, *tensors: Tensor) -> list[Tensor]:
        with private.vmap_allowed():
            return torch.vmap(lambda *each: program.run(type(xp), each), in_dims)(*tensors)

    return _Program(f"vmap of {program.name}", run, program.device).call(tensors), 0


_operator = operators.define(
    "program(Tensor[] tensors, str key) -> Tensor[]",
    functools.partial(_run, Torch),
    functools.partial(_run, ShapesOnly),
    _mapped,
)
