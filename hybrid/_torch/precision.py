"""Shields the algorithms from PyTorch's settings that trade digits for speed."""

from collections.abc import Callable

import torch
from torch import Tensor

from hybrid._torch.namespace import astype


def in_full_precision(function: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """A product or a solve, in the operands' common type.

    TF32 and its like are set for the whole process, so they cannot be turned off for one call and
    its later backward pass. Neither they nor autocast touch double precision.
    """
    dtype = working = torch.promote_types(a.dtype, b.dtype)
    if dtype not in (torch.float64, torch.complex128) and _shortens_products(a.device.type):
        working = torch.promote_types(dtype, torch.float64)
    return astype(function(astype(a, working), astype(b, working)), dtype)


@torch.compiler.assume_constant_result
def _shortens_products(device_type: str) -> bool:
    if device_type == "meta":
        return False
    library = torch.backends.cuda if device_type == "cuda" else torch.backends.mkldnn
    is_shortened = library.matmul.fp32_precision not in ("none", "ieee")
    return is_shortened or torch.is_autocast_enabled(device_type)
