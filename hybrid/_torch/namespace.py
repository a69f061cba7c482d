"""PyTorch's namespace of the array API, mended where the algorithms need more.

The front end has the functions that make a tensor from nothing, since they need its device.
"""

import functools
from typing import Any, NamedTuple

import array_api_compat.torch
import numpy as np
import torch
from torch import Tensor

from hybrid._core.tuning import DTYPES
from hybrid._torch import private

Axes = int | tuple[int, ...]


def __getattr__(name: str) -> Any:
    return getattr(array_api_compat.torch, name)


class _FloatInfo(NamedTuple):
    dtype: torch.dtype
    bits: int
    maxexp: int
    nmant: int
    eps: float
    max: float
    smallest_normal: float


def _float_info(name: str) -> _FloatInfo:
    info = np.finfo(name)
    limits = map(float, (info.eps, info.max, info.smallest_normal))
    return _FloatInfo(getattr(torch, info.dtype.name), info.bits, info.maxexp, info.nmant, *limits)


_FLOAT_INFO = {getattr(torch, name): _float_info(name) for name in DTYPES}


def finfo(dtype: torch.dtype) -> Any:
    return _FLOAT_INFO[dtype]


def result_type(*arrays_and_dtypes: Tensor | torch.dtype) -> torch.dtype:
    dtypes = [x if isinstance(x, torch.dtype) else x.dtype for x in arrays_and_dtypes]
    return functools.reduce(torch.promote_types, dtypes)


def astype(a: Tensor, dtype: torch.dtype) -> Tensor:
    return a if a.dtype == dtype else a.to(dtype)


def clip(a: Tensor, least: Tensor | float, most: Tensor | float) -> Tensor:
    return torch.clamp(a, least, most)


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return tuple(torch.broadcast_shapes(*shapes))
    except RuntimeError as error:
        raise ValueError(str(error)) from None


def conj(a: Tensor) -> Tensor:
    """`vmap` has no rule for `conj_physical`, and few for a conjugate view or its gradient."""
    if not a.is_complex():
        return a
    return a.conj_physical() if private.is_plain(a) else torch.complex(a.real, -imag(a))


def imag(a: Tensor) -> Tensor:
    """`vmap` cannot take that of a conjugate view."""
    return a.resolve_conj().imag


def isfinite(a: Tensor) -> Tensor:
    """PyTorch's takes four kernels, or nine for a complex tensor."""
    return a - a == 0 if private.is_plain(a) else a.isfinite()


def sign(a: Tensor) -> Tensor:
    return torch.where(a.isnan(), a, a.sgn())


def where(condition: Tensor | bool, a: Any, b: Any) -> Tensor:
    if isinstance(condition, bool):  # As from a loop's counter.
        condition = torch.full((), condition, device=(a if isinstance(a, Tensor) else b).device)
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if a.dtype != b.dtype:  # The backward pass of a real and a complex one would fail.
            dtype = result_type(a, b)
            a, b = a.to(dtype), b.to(dtype)
        return torch.where(condition, a, b)
    return torch.where(condition, _operand(a, b), _operand(b, a))


def _operand(value: Any, other: Any) -> Any:
    """A compiled graph cannot spell a complex NaN."""
    if not (isinstance(value, complex) and isinstance(other, Tensor)) or private.is_plain(other):
        return value
    how = {"dtype": finfo(other.dtype).dtype, "device": other.device}
    return torch.complex(torch.full((), value.real, **how), torch.full((), value.imag, **how))


def maximum(a: Tensor | float, b: Tensor | float) -> Tensor:
    a, b = (a, b) if isinstance(a, Tensor) else (b, a)
    return torch.maximum(a, b) if isinstance(b, Tensor) else torch.clamp(a, min=b)


def minimum(a: Tensor | float, b: Tensor | float) -> Tensor:
    a, b = (a, b) if isinstance(a, Tensor) else (b, a)
    return torch.minimum(a, b) if isinstance(b, Tensor) else torch.clamp(a, max=b)


def all(a: Tensor, *, axis: Axes, keepdims: bool = False) -> Tensor:
    return torch.all(a, dim=axis, keepdim=keepdims)


def any(a: Tensor, *, axis: Axes, keepdims: bool = False) -> Tensor:
    return torch.any(a, dim=axis, keepdim=keepdims)


def argsort(a: Tensor, *, axis: int, stable: bool = True) -> Tensor:
    """Not every version sorts booleans on a GPU."""
    return torch.argsort(a.to(torch.uint8) if a.dtype == torch.bool else a, dim=axis, stable=stable)


def cumulative_sum(a: Tensor, *, axis: int, dtype: torch.dtype | None = None) -> Tensor:
    return torch.cumsum(a, axis, dtype=dtype)


def repeat(a: Tensor, count: int, *, axis: int) -> Tensor:
    return torch.repeat_interleave(a, count, axis)


def take_along_axis(a: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return torch.take_along_dim(a, indices.long(), axis)
