"""The algorithms' derivative rules, for PyTorch.

A rule is linear in its tangents, so `torch.func.vjp` turns it into the backward pass, with
PyTorch's convention for complex numbers.
"""

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from hybrid._algorithms.front_end import differentiable
from hybrid._torch import trees
from hybrid._torch.autograd import (
    Derivative,
    Tangents,
    attached,
    is_inexact,
    may_be_differentiated,
    pulled_back,
)
from hybrid._torch.tape import Solves, Tape, Tripwire

if TYPE_CHECKING:
    from hybrid._torch.front_end import Torch


def run(xp: "Torch", function: differentiable, arrays: Any, static: Mapping[str, Any]) -> Any:
    if xp.tape is not None:
        # Within another rule, whose two runs must agree. Only higher derivatives need this one.
        results, entries = function.primal(xp, *trees.detached(arrays), **static), None
        if not may_be_differentiated(arrays):
            return results
    elif may_be_differentiated(arrays):
        results, entries = _with_tape(xp, function, trees.detached(arrays), static)
    else:
        return function.primal(xp, *arrays, **static)
    inputs = arrays, entries
    rule = _Rule(xp.with_tape(None), function, static, trees.Outline(inputs))
    return attached(results, trees.tensors_of(inputs), rule)


def _with_tape(
    xp: "Torch", function: differentiable, arrays: Any, static: Mapping[str, Any]
) -> tuple[Any, list[Any] | None]:
    """The results, and the entries of the rule's tape if it needs one."""
    with contextlib.suppress(Solves):
        return function.primal(xp.with_tape(Tripwire()), *arrays, **static), None
    zeros = _as_tangents(arrays, [None] * len(trees.tensors_of(arrays)), fills_zeros=True)
    taped = xp.with_tape(tape := Tape())
    try:
        return function.rule(taped, arrays, zeros, **static)[0], tape.entries
    except NotImplementedError:  # It is an error only if the derivative is asked for.
        return function.primal(xp, *arrays, **static), None


def _as_tangents(arrays: Any, tangents: Tangents, *, fills_zeros: bool) -> Any:
    return trees.Outline(arrays).filled(
        torch.zeros_like(x) if dx is None and fills_zeros and is_inexact(x) else dx
        for x, dx in zip(trees.tensors_of(arrays), tangents, strict=False)
    )


class _Rule(Derivative):
    """Its inputs are the function's arrays, and then the tape's."""

    def __init__(
        self,
        xp: "Torch",
        function: differentiable,
        static: Mapping[str, Any],
        inputs: trees.Outline,
    ) -> None:
        self._xp, self._function, self._static, self._inputs = xp, function, static, inputs

    def push(self, saved: Sequence[Tensor], tangents: Tangents) -> Tangents:
        arrays, entries = self._inputs.filled(saved)
        xp = self._xp.with_tape(None if entries is None else Tape(entries))
        # With a tape, the rule must take the way that it took before.
        fills_zeros = entries is not None or not self._function.skips_zeros
        given = _as_tangents(arrays, tangents, fills_zeros=fills_zeros)
        return trees.counterparts(*self._function.rule(xp, arrays, given, **self._static))

    def pull(
        self, saved: Sequence[Tensor], wanted: Sequence[bool], cotangents: Tangents
    ) -> Tangents:
        zeros = [torch.zeros_like(x) if w else None for x, w in zip(saved, wanted, strict=True)]
        return pulled_back(lambda tangents: self.push(saved, tangents), zeros, wanted, cotangents)


class Undefined(Derivative):
    """NaN. The functions without a derivative refuse one at their input, which this leads to."""

    needs_results = True

    def push(self, saved: Sequence[Tensor], tangents: Tangents) -> Tangents:
        return [x * torch.nan if is_inexact(x) else None for x in saved[len(tangents) :]]

    def pull(
        self, saved: Sequence[Tensor], wanted: Sequence[bool], cotangents: Tangents
    ) -> Tangents:
        return [x * torch.nan if w else None for x, w in zip(saved, wanted, strict=False)]
