"""Derivatives of a linear solve, from its equation: apply(dx) = db − dapply(x)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from hybrid._torch import namespace, trees
from hybrid._torch.autograd import (
    Derivative,
    Tangents,
    attached,
    may_be_differentiated,
    pulled_back,
)

Map = Callable[[Any], Any]


def linear_solve(apply: Map, b: Any, solve: Map, solve_transposed: Map) -> Any:
    """As the front end's. The maps are functions, methods or partials that close over tensors."""
    solve, solve_transposed = trees.detached((solve, solve_transposed))
    x = solve(trees.detached(b))
    if not may_be_differentiated((apply, b)):
        return x
    inputs = apply, b, solve, solve_transposed
    return attached(x, trees.tensors_of(inputs), _Equation(trees.Outline(inputs), trees.Outline(b)))


class _Equation(Derivative):
    needs_results = True

    def __init__(self, inputs: trees.Outline, side: trees.Outline) -> None:
        self._inputs, self._side = inputs, side

    def _unpacked(self, saved: Sequence[Tensor]) -> tuple[Map, Any, Map, Map]:
        """The inputs, with x in place of b."""
        remaining = iter(saved)
        apply, _, solve, solve_transposed = self._inputs.filled(remaining)
        return apply, self._side.filled(remaining), solve, solve_transposed

    def push(self, saved: Sequence[Tensor], tangents: Tangents) -> Tangents:
        apply, x, solve, solve_transposed = self._unpacked(saved)
        count, zeros = (
            len(trees.tensors_of(apply)),
            list(map(torch.zeros_like, trees.tensors_of(x))),
        )
        of_apply, of_b = tangents[:count], tangents[count : count + len(zeros)]
        sides = [zero if db is None else db for zero, db in zip(zeros, of_b, strict=True)]
        if any(moving := [dx is not None for dx in of_apply]):
            # The adjoint of the adjoint, since forward mode cannot be nested in a `dual_level`.
            changes = pulled_back(
                lambda y: _pulled_to_operator(apply, x, moving, y),
                zeros,
                [True] * len(zeros),
                of_apply,
            )
            sides = [
                db if change is None else db - change
                for db, change in zip(sides, changes, strict=True)
            ]
        return trees.tensors_of(
            linear_solve(apply, self._side.filled(sides), solve, solve_transposed)
        )

    def pull(
        self, saved: Sequence[Tensor], wanted: Sequence[bool], cotangents: Tangents
    ) -> Tangents:
        apply, x, solve, solve_transposed = self._unpacked(saved)
        count, constant = len(trees.tensors_of(apply)), trees.detached(x)
        sides = self._side.filled(
            torch.zeros_like(like) if y is None else y
            for like, y in zip(trees.tensors_of(x), cotangents, strict=True)
        )
        of_b = trees.tensors_of(
            linear_solve(
                lambda y: torch.func.vjp(apply, constant)[1](y)[0],
                sides,
                _conjugated(solve_transposed),
                _conjugated(solve),
            )
        )
        of_apply: Tangents = [None] * count
        if any(wanted[:count]):
            of_apply = _pulled_to_operator(apply, x, wanted[:count], [-y for y in of_b])
        return [*of_apply, *of_b, *[None] * (len(wanted) - count - len(of_b))]


def _pulled_to_operator(
    apply: Map, x: Any, wanted: Sequence[bool], cotangents: Tangents
) -> Tangents:
    """From apply(x) to the tensors that `apply` closes over."""
    outline = trees.Outline(apply)
    return pulled_back(
        lambda tensors: trees.tensors_of(outline.filled(tensors)(x)),
        trees.tensors_of(apply),
        wanted,
        cotangents,
    )


def _conjugated(solve: Map) -> Map:
    """PyTorch's backward pass takes the adjoint where the algorithms give the transpose."""
    return lambda y: trees.map_tensors(namespace.conj, solve(trees.map_tensors(namespace.conj, y)))
