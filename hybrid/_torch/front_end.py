"""What the algorithms ask of PyTorch."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from hybrid._algorithms.dense import with_rank
from hybrid._algorithms.front_end import (
    Array,
    ArrayLike,
    DType,
    FrontEnd,
    TriangularSolve,
    differentiable,
)
from hybrid._numpy.front_end import NumPy
from hybrid._torch import linear_solve, namespace, operators, private, rules, trees
from hybrid._torch.autograd import attached, may_be_differentiated
from hybrid._torch.precision import in_full_precision
from hybrid._torch.tape import Tape

_SCALAR_DTYPES = {
    bool: torch.bool,
    int: torch.int64,
    float: torch.float64,
    complex: torch.complex128,
}
_product = functools.partial(in_full_precision, torch.matmul)
# Entries. On the CPU `ldexp` takes them one by one, so for more, products with powers are faster.
_MOST_FOR_LDEXP_ON_CPU = 4096


class Torch(FrontEnd[Tensor]):
    """For one device. Within a derivative rule, it may have a tape."""

    namespace = namespace

    def __init__(self, device: torch.device, tape: Tape | None = None) -> None:
        self.device, self.tape = device, tape

    @classmethod
    @functools.cache
    def on(cls, device: torch.device) -> Self:
        """The one without a tape. Calls share it, as it keeps the names that it has looked up."""
        return cls(device)

    def with_tape(self, tape: Tape | None) -> Self:
        return self.on(self.device) if tape is None else type(self)(self.device, tape)

    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return algorithm(self, *args, **kwargs)

    def as_array(self, function: str, a: ArrayLike) -> Tensor:
        if not isinstance(a, Tensor):
            a = self.asarray(NumPy().as_array(function, a))
        if a.layout != torch.strided or a.is_nested:
            kind = "nested tensors" if a.is_nested else f"{a.layout} tensors; use a.to_dense()"
            raise TypeError(f"{function} does not support {kind}")
        return a if a.ndim else a.to(self.device)

    def inexact_dtype(self, *dtypes: DType) -> DType:
        default = torch.get_default_dtype()
        inexact = [x if x.is_floating_point or x.is_complex else default for x in dtypes]
        # Half precision is refused later, by its name.
        return namespace.result_type(torch.float32, *inexact)

    def is_traced(self, value: Any) -> bool:
        if not isinstance(value, Tensor):
            return False
        # The two runs with a tape must agree, and only one of them may be under `vmap`.
        return _is_mapped(value) or self.tape is not None or not has_values(value)

    # The standard's functions that make a tensor from nothing.

    def asarray(self, a: ArrayLike, dtype: DType = None) -> Tensor:
        if isinstance(a, Tensor):
            return a.to(self.device, dtype)
        if type(a) in _SCALAR_DTYPES:  # A copy to the device would wait for it.
            return torch.full((), a, dtype=dtype or _SCALAR_DTYPES[type(a)], device=self.device)
        return torch.as_tensor(np.array(a), dtype=dtype, device=self.device)

    def eye(self, rows: int, columns: int | None = None, *, dtype: DType) -> Tensor:
        return torch.eye(
            rows, rows if columns is None else columns, dtype=dtype, device=self.device
        )

    def ones(self, shape: tuple[int, ...], *, dtype: DType) -> Tensor:
        return torch.ones(shape, dtype=dtype, device=self.device)

    def zeros(self, shape: tuple[int, ...], *, dtype: DType) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def positions(self, shape: tuple[int, ...], axis: int) -> Array:
        indices = torch.arange(shape[axis], dtype=torch.int32, device=self.device)
        return indices.reshape(shape[axis], *[1] * ~axis)

    # Arithmetic.

    def core(self, operation: str, *operands: Array, **attributes: Any) -> list[Array]:
        def solve(*constants: Tensor) -> list[Tensor]:
            with private.below_autograd():  # It has nothing to do, and would take its time.
                return operators.OPERATORS[operation](*constants, **attributes)

        if self.tape is not None:
            return self.tape.entry(operation, lambda: solve(*operands))
        if may_be_differentiated(operands):
            return attached(solve(*trees.detached(operands)), operands, rules.Undefined())
        return solve(*operands)

    def product(self, *factors: Array) -> Array:
        return functools.reduce(_product, factors)

    def solve(self, a: Array, b: Array) -> Array:
        # With one axis fewer than `a`, PyTorch might take b for vectors.
        b = with_rank(b, a.ndim)
        return in_full_precision(lambda a, b: torch.linalg.solve_ex(a, b).result, a, b)

    def lower_solver_for(self, b: Array) -> TriangularSolve:
        solve = functools.partial(torch.linalg.solve_triangular, upper=False)
        return functools.partial(in_full_precision, solve)

    def solve_upper_from_right(self, t: Array, b: Array) -> Array:
        solve = functools.partial(torch.linalg.solve_triangular, upper=True, left=False)
        return in_full_precision(solve, t, b)

    def complex(self, real: Array, imaginary: Array) -> Array:
        return torch.complex(real, imaginary)

    def bit_cast(self, a: Array, dtype: DType) -> Array:
        return operators.bit_cast(a.detach(), dtype) if _is_mapped(a) else a.view(dtype)

    def times_power_of_two(self, a: Array, power: Array) -> Array:
        return (_ldexp if _suits_ldexp(a, power) else super().times_power_of_two)(a, power)

    def rescaled(self, a: Array, shifts: Array) -> Array:
        return (_ldexp if _suits_ldexp(a, shifts) else super().rescaled)(a, shifts)

    # The user's functions.

    def each(self, f: Callable[[Array], Array], points: Array, dtype: DType) -> Array:
        if 0 in points.shape:
            return torch.zeros_like(points, dtype=dtype)
        return torch.vmap(f)(points.reshape(-1)).reshape(points.shape)

    def with_slopes(
        self, f: Callable[[Array], Array], points: Array, needed: Callable[[], Array] | None = None
    ) -> tuple[Array, Array]:
        if not torch.is_inference_mode_enabled():
            return self.differentiated(f, points)
        # That mode would make the slopes zero.
        with torch.inference_mode(False), torch.no_grad():
            return self.differentiated(f, points.clone())

    def differentiated(self, f: Callable[[Array], Array], points: Array) -> tuple[Array, Array]:
        def at_each(z: Tensor) -> Tensor:
            return self.each(f, z, z.dtype)

        # PyTorch refuses `vjp` within `checkpoint`, and `jvp` within a `dual_level`.
        if not private.is_in_forward_mode():
            return torch.func.jvp(at_each, (points,), (torch.ones_like(points),))
        values, pull = torch.func.vjp(at_each, points)
        return values, self.conj(pull(torch.ones_like(values))[0])

    # Control flow.

    def over_batches(self, function: Callable[..., Any], signature: str, *operands: Array) -> Any:
        batch = namespace.broadcast_shapes(*(x.shape[:-2] for x in operands))
        results = function(*(with_rank(x, len(batch) + 2) for x in operands))
        return tuple(x.expand(batch + x.shape[len(batch) :]).contiguous() for x in results)

    def may_hold_anywhere(self, flags: Tensor) -> bool:
        """It looks along `vmap`'s axes too."""
        flags = private.layers(flags)[-1]
        return not has_values(flags) or bool(flags if flags.numel() == 1 else flags.any())

    def run_compiled(self, function: Callable[..., Any], /, *arrays: Any, **static: Any) -> Any:
        if self.tape is not None and self.tape.are_constants(arrays):
            run = functools.partial(self.with_tape(None).run_compiled, function, *arrays, **static)
            return self.tape.entry(function.__name__, run)
        return function(self, *arrays, **static)

    # Derivatives.

    def run_with_rule(self, function: differentiable, /, *arrays: Any, **static: Any) -> Any:
        return rules.run(self, function, arrays, static)

    def stop_gradient(self, arrays: Any) -> Any:
        if self.tape is None and isinstance(arrays, Tensor) and private.is_plain(arrays):
            return arrays
        constants = trees.detached(arrays)
        if self.tape is not None:
            self.tape.note_constants(constants)
        return constants

    def linear_solve(
        self,
        apply: Callable[[Array], Array],
        b: Array,
        solve: Callable[[Array], Array],
        solve_transposed: Callable[[Array], Array],
    ) -> Array:
        # What these solve depends on a tangent, and they run again after the tape has ended.
        maps = trees.replaced((apply, solve, solve_transposed), self, self.with_tape(None))
        return linear_solve.linear_solve(maps[0], b, *maps[1:])

    def with_transpose(
        self, x: Array, apply: Callable[[Array], Array], transposed: Callable[[Array], Array]
    ) -> Array:
        return self.linear_solve(lambda x: x, x, apply, transposed)


class ShapesOnly(Torch):
    """For tensors without values, for which either branch gives the same."""

    def may_hold_anywhere(self, flags: Tensor) -> bool:
        return False


def _suits_ldexp(a: Tensor, shifts: Tensor) -> bool:
    """One kernel replaces up to twenty, but its derivative is wrong for negative shifts."""
    is_plain = private.is_plain(a) and private.is_plain(shifts)
    return is_plain and (a.is_cuda or a.numel() <= _MOST_FOR_LDEXP_ON_CPU)


def _ldexp(a: Tensor, shifts: Tensor) -> Tensor:
    """PyTorch's is exact only for real numbers, and cannot broadcast those."""
    a, shifts = torch.broadcast_tensors(a, shifts)
    if not a.is_complex():
        return torch.ldexp(a, shifts)
    parts = torch.view_as_real(a.resolve_conj())
    return torch.view_as_complex(torch.ldexp(parts, shifts.unsqueeze(-1)))


def _is_mapped(a: Tensor) -> bool:
    return any(map(private.is_batchedtensor, private.layers(a)))


def has_values(a: Tensor) -> bool:
    return not (a.is_meta or private.is_fake(a))
