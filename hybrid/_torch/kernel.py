"""Calls the core on tensors, on their device and its current stream."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

import _hybrid_native as native
from hybrid._core import device_arrays, host_arrays, options, tuning

# PyTorch calls AMD's devices "cuda" too.
GPU_BACKEND = "rocm" if torch.version.hip else "cuda"


def empty_results(first: Tensor, described: Sequence[tuple[Any, str]]) -> list[Tensor]:
    """From the first operand, and each result's shape and dtype."""
    return [
        host_arrays.empty_result(first.new_empty, shape, getattr(torch, dtype), first.ndim)
        for shape, dtype in described
    ]


def solve(
    operation: str, operands: Sequence[Tensor], attributes: Mapping[str, Any]
) -> list[Tensor]:
    device = operands[0].device
    if any(x.device != device for x in operands):
        device_arrays.refuse_devices(operation, [str(x.device) for x in operands])
    operands = list(map(plain, operands))
    given = list(map(_described, operands))
    results = empty_results(operands[0], native.results_of(operation, given, attributes))
    arrays = given, list(map(_described, results))
    try:
        if device.type == "cpu":
            tuning.load()
            chosen, settings = options.for_the_core(attributes)
            backend = None if chosen == "auto" else host_arrays.required(chosen)
            native.solve(operation, *arrays, settings, backend=backend)
            return results
        stream = torch.cuda.current_stream(device)
        with torch.cuda.device(device):
            device_arrays.solve(
                operation,
                *arrays,
                attributes,
                backend=GPU_BACKEND,
                device=device.index,
                stream=stream.cuda_stream,
                allocate=functools.partial(_allocate, stream),
            )
    except MemoryError as error:
        raise torch.OutOfMemoryError(str(error)) from None
    return results


def _allocate(stream: torch.cuda.Stream, size: int) -> tuple[int, object]:
    """Once it is freed, only later work on the same stream gets this memory."""
    with torch.cuda.stream(stream):
        memory = torch.UntypedStorage(size, device=stream.device)
    return memory.data_ptr(), memory


def plain(a: Tensor) -> Tensor:
    """A view may hold its sign or its conjugation as a flag, which its memory does not show."""
    return a.resolve_conj().resolve_neg()


@functools.cache
def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _described(a: Tensor) -> native.Array:
    size = a.element_size()
    return native.Array(a.data_ptr(), name_of(a.dtype), a.shape, [size * x for x in a.stride()])
