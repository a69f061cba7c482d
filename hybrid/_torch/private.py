"""The only private names of PyTorch that hybrid uses."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor
from torch._C import DispatchKey, _AutoDispatchBelowAutograd, _SetExcludeDispatchKeyGuard
from torch._C._functorch import get_unwrapped, is_batchedtensor, is_functorch_wrapped_tensor
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad
from torch.library import Library

__all__ = ["is_batchedtensor", "is_fake"]

below_autograd = _AutoDispatchBelowAutograd
forward_mode_enabled = forward_ad._set_fwd_grad_enabled


def layers(a: Tensor) -> list[Tensor]:
    """`a`, and what it holds: each of `torch.func`'s transformations wraps a tensor once more."""
    return [a, *layers(get_unwrapped(a))] if is_functorch_wrapped_tensor(a) else [a]


def is_in_forward_mode() -> bool:
    """Whether this is within `torch.func.jvp` or a `dual_level`."""
    return forward_ad._current_level >= 0


def is_plain(a: Tensor) -> bool:
    """Whether no derivative, `vmap` or compiler follows `a`, so that any operator will do."""
    if torch.compiler.is_compiling() or type(a) is not Tensor:
        return False
    return not (a.requires_grad or is_functorch_wrapped_tensor(a) or is_in_forward_mode())


@contextlib.contextmanager
def known_forward_mode(is_on: bool) -> Iterator[None]:
    """A compiled graph enters forward mode without telling PyTorch's Python side."""
    before = forward_ad._current_level
    forward_ad._current_level = 0 if is_on else before
    try:
        yield
    finally:
        forward_ad._current_level = before


@contextlib.contextmanager
def vmap_allowed() -> Iterator[None]:
    """An operator that is called from a dispatch mode, as by the compiler, runs without it."""
    with (
        _SetExcludeDispatchKeyGuard(DispatchKey.FuncTorchDynamicLayerFrontMode, False),
        _SetExcludeDispatchKeyGuard(DispatchKey.FuncTorchDynamicLayerBackMode, False),
    ):
        yield


def unregister(library: Library) -> None:
    library._destroy()
