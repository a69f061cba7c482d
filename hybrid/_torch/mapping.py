"""The two halves of a rule for `vmap`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from hybrid._torch import trees


def with_leading_axis(
    tensors: Sequence[Tensor], axes: Sequence[int | None], size: int
) -> list[Tensor]:
    """Each mapped axis comes first. A tensor without one is repeated."""
    return [
        x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(tensors, axes, strict=True)
    ]


def for_each_member(function: Callable[..., Any], *arguments: Any) -> Any:
    """As `vmap` over leading axes, for arguments and results that hold more than tensors."""
    given, outlines = trees.Outline(arguments), []

    def flat(*tensors: Tensor) -> list[Tensor]:
        results = function(*given.filled(tensors))
        outlines.append(trees.Outline(results))
        return trees.tensors_of(results)

    found = torch.vmap(flat)(*trees.tensors_of(arguments))
    return outlines[0].filled(found)
