"""What an entry of the catalogue holds, and what several entries share."""

import dataclasses
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from hybrid._contract import (
    Report,
)


@dataclasses.dataclass(frozen=True)
class Operation:
    """A benchmark: one job by hybrid and by JAX, and the check of (a, *results, conventions=)."""

    ours: Callable[[Any], Any]
    stock: Callable[[Any], Any]
    check: Callable[..., Report]
    square: bool = True
    # By NumPy or SciPy, if they have it.
    on_the_host: Callable[[np.ndarray], Any] | None = None


@dataclasses.dataclass(frozen=True)
class Rerouted:
    """A call of JAX's, on square matrices, that reaches our solver after `hybrid.install`."""

    call: Callable[[Any], Any]
    differentiable: bool = False


@dataclasses.dataclass(frozen=True)
class Function:
    # Takes a face, `hybrid` or `hybrid.numpy`, and square matrices, which it passes on untouched.
    call: Callable[[ModuleType, Any], Any]
    # By the names that suites use.
    operations: Mapping[str, Operation]
    # The same with other shapes or arguments, where those test more. Orders are at least 3.
    variant: Callable[[ModuleType, Any], Any] | None = None
    differentiable: bool = True
    in_numpy: bool = True
    calls_the_core: bool = True
    # JAX does not export that for oneAPI.
    uses_jax_lu: bool = False
    rerouted: Mapping[str, Rerouted] = dataclasses.field(default_factory=dict)

    def sample(self, face: ModuleType, a: Any) -> Any:
        """It calls every target that the function can, and its results keep the batch's axes."""
        return (self.variant or self.call)(face, a)


def pencil(a: Any) -> tuple[Any, Any]:
    """A pencil made of one matrix, whose eigenvalues are like those of two."""
    return a, a.mT[..., ::-1, :]


def not_in_jax(a: Any) -> Any:
    raise NotImplementedError("JAX has no such function")
