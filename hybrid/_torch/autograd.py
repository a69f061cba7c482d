"""Gives results that were found from constants a derivative, in every mode and to any order."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from hybrid._core import options
from hybrid._torch import private, trees
from hybrid._torch.mapping import for_each_member, with_leading_axis

# None stands for zeros.
Tangents = Sequence[Tensor | None]


class Derivative(abc.ABC):
    """A linear map between the tangents of inputs and of results. It holds no tensor itself."""

    needs_results = False

    @abc.abstractmethod
    def push(self, saved: Sequence[Tensor], tangents: Tangents) -> Tangents:
        """`saved` has the inputs, and then the results if they are needed."""

    @abc.abstractmethod
    def pull(
        self, saved: Sequence[Tensor], wanted: Sequence[bool], cotangents: Tangents
    ) -> Tangents:
        """The adjoint map, for the inputs that are `wanted`."""


def attached(results: Any, inputs: Sequence[Tensor], derivative: Derivative) -> Any:
    """`results`, a tree, as functions of `inputs`."""
    found = trees.tensors_of(results)
    call = _Call(derivative, len(inputs))
    return trees.Outline(results).filled(_Attached.apply(call, *inputs, *found))


def may_be_differentiated(tree: Any) -> bool:
    tensors = trees.tensors_of(tree)
    if torch.is_grad_enabled() and any(x.requires_grad for a in tensors for x in private.layers(a)):
        return True
    return private.is_in_forward_mode() and any(map(_may_have_tangent, tensors))


def is_inexact(a: Tensor) -> bool:
    return a.is_floating_point() or a.is_complex()


def _may_have_tangent(a: Tensor) -> bool:
    if len(private.layers(a)) > 1:
        return is_inexact(a)
    return forward_ad.unpack_dual(a).tangent is not None


def pulled_back(
    function: Callable[[list[Any]], Tangents],
    point: Tangents,
    wanted: Sequence[bool],
    cotangents: Tangents,
) -> Tangents:
    """The adjoint of the derivative of a function from a list to a list, where it is `wanted`."""
    used: list[Tensor] = []
    places, reached = [i for i, here in enumerate(wanted) if here], set()

    def note(place: int, cotangent: Tensor | None) -> None:
        if cotangent is not None:
            reached.add(place)

    def of_the_wanted(arguments: dict[int, Tensor]) -> list[Tensor]:
        for place, x in arguments.items():
            x.register_hook(functools.partial(note, place))
        found = function([arguments.get(i, x) for i, x in enumerate(point)])
        pairs = zip(found, cotangents, strict=True)
        both = [(x, y) for x, y in pairs if x is not None and y is not None]
        used.extend(y.resolve_conj() for _, y in both)
        # PyTorch refuses a function without results.
        return [x for x, _ in both] or [arguments[places[0]]]

    _, pull = torch.func.vjp(of_the_wanted, {i: point[i] for i in places})
    pulled = pull(used)[0] if used else {}
    # `vjp` gives zeros for what it has not reached. Further back, they could meet an infinity.
    return [pulled[i] if i in reached else None for i in range(len(wanted))]


class _Mapped(Derivative):
    """Another one, for each member of a leading axis."""

    def __init__(self, each: Derivative) -> None:
        self._each, self.needs_results = each, each.needs_results

    def push(self, saved: Sequence[Tensor], tangents: Tangents) -> Tangents:
        return for_each_member(self._each.push, saved, tangents)

    def pull(
        self, saved: Sequence[Tensor], wanted: Sequence[bool], cotangents: Tangents
    ) -> Tangents:
        return for_each_member(self._each.pull, saved, wanted, cotangents)


class _Call:
    """It keeps the options, since a backward pass runs later, and for a GPU on another thread."""

    def __init__(self, derivative: Derivative, input_count: int) -> None:
        self.derivative, self.input_count = derivative, input_count
        self.options = options.current()


class _Attached(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        # PyTorch would forbid the caller to change an input that came back as it was.
        return tuple(x.clone() for x in tensors[call.input_count :])

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], results: tuple[Tensor, ...]) -> None:
        ctx.call = call = arguments[0]
        saved = arguments[1 : 1 + call.input_count] + results * call.derivative.needs_results
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.results = [(x.shape, x.dtype, x.device) if is_inexact(x) else None for x in results]
        # A result that is not used costs nothing, and its NaN spoils nothing.
        ctx.set_materialize_grads(False)

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], call: _Call, *tensors: Tensor) -> Any:
        """Even results that the members share get an axis, since their derivatives may differ."""
        batches = with_leading_axis(tensors, axes[1:], info.batch_size)
        return _Attached.apply(_Call(_Mapped(call.derivative), call.input_count), *batches), 0

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        call = ctx.call
        # PyTorch turns forward mode off here, so an outer `jvp` would silently get zeros.
        with private.forward_mode_enabled(True), options.resumed(call.options):
            saved = [_without_tangent(x) for x in ctx.saved_tensors]
            moves = call.derivative.push(saved, tangents[: call.input_count])
        return tuple(
            torch.zeros(like[0], dtype=like[1], device=like[2]) if x is None and like else x
            for x, like in zip(moves, ctx.results, strict=True)
        )

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        call, saved = ctx.call, ctx.saved_tensors
        wanted = ctx.needs_input_grad[1 : 1 + call.input_count]
        if all(x is None for x in cotangents):
            return (None,) * len(ctx.needs_input_grad)
        with options.resumed(call.options):
            saved = saved if may_be_differentiated(saved) else trees.detached(saved)
            return None, *call.derivative.pull(saved, wanted, cotangents), *[None] * len(cotangents)


def _without_tangent(a: Tensor) -> Tensor:
    return forward_ad.unpack_dual(a).primal if is_inexact(a) else a
