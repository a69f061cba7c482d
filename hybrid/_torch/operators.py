"""For each of the core's operations, the operator `torch.ops.hybrid.<operation>`.

An operator has no derivative of its own: the algorithms' rules stand around it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

import _hybrid_native as native
from hybrid._torch import kernel
from hybrid._torch.mapping import with_leading_axis

_LIBRARY = torch.library.Library("hybrid", "DEF")


def define(
    schema: str, run: Callable[..., Any], shapes: Callable[..., Any], mapped: Callable[..., Any]
) -> Callable[..., Any]:
    """As `torch.library.custom_op`, whose checks of each call take longer than a small solve."""
    # A solve waits for the device, which a CUDA graph cannot record.
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe))
    operator = getattr(torch.ops.hybrid, name).default
    for devices in ("CPU", "CUDA"):
        _LIBRARY.impl(name, torch.compiler.disable(run), devices)
    torch.library.register_fake(operator, shapes, lib=_LIBRARY)
    torch.library.register_vmap(operator, mapped, lib=_LIBRARY)
    torch.library.register_autograd(operator, functools.partial(_refuse, name), lib=_LIBRARY)
    return operator


def _refuse(name: str, ctx: Any, *cotangents: Any) -> NoReturn:
    raise NotImplementedError(
        f"torch.ops.hybrid.{name} has no derivative; the functions of hybrid.torch have"
    )


def _operator_of(operation: native.Operation) -> Callable[..., list[Tensor]]:
    name, ranks = operation.name, [len(sizes) for sizes in operation.operands.values()]

    def run(*operands: Tensor, **attributes: Any) -> list[Tensor]:
        return kernel.solve(name, operands, attributes)

    def shapes(*operands: Tensor, **attributes: Any) -> list[Tensor]:
        first = operands[0]
        own = [tuple(x.shape[x.ndim - rank :]) for x, rank in zip(operands, ranks, strict=True)]
        found = operation.result_shapes(own, attributes, torch.sym_min, torch.sym_max)
        dtypes = operation.result_dtypes(kernel.name_of(first.dtype), attributes)
        whole = [(*first.shape[:-2], *shape) for shape in found]
        return kernel.empty_results(first, list(zip(whole, dtypes, strict=True)))

    def mapped(info: Any, axes: Sequence[int | None], *operands: Tensor, **attributes: Any) -> Any:
        batches = with_leading_axis(operands, axes, info.batch_size)
        return OPERATORS[name](*batches, **attributes), 0

    parameters = [f"Tensor {operand}" for operand in operation.operands]
    if attributes := operation.attributes.items():
        parameters += ["*", *(f"{type(x).__name__} {key}={x!r}" for key, x in attributes)]
    return define(f"{name}({', '.join(parameters)}) -> Tensor[]", run, shapes, mapped)


OPERATORS = {name: _operator_of(native.operation(name)) for name in native.OPERATIONS}


def _bits_as(a: Tensor, dtype: torch.dtype) -> Tensor:
    return a.view(dtype).clone(memory_format=torch.contiguous_format)


# Older versions have no rule for `vmap` of a view with another dtype.
bit_cast: Callable[..., Tensor] = define(
    "bit_cast(Tensor a, ScalarType dtype) -> Tensor",
    _bits_as,
    _bits_as,
    lambda info, axes, a, dtype: (bit_cast(a, dtype), axes[0]),
)
