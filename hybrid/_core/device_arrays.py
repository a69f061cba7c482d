"""Calls the core on another library's arrays in a GPU's memory, where they lie."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import _hybrid_native as native
from hybrid._core import backends, options, tuning


def solve(
    operation: str,
    operands: Sequence[native.Array],
    results: Sequence[native.Array],
    attributes: Mapping[str, Any],
    *,
    backend: str,
    device: int,
    stream: int,
    allocate: Callable[[int], tuple[int, object]],
) -> None:
    """Under this thread's options, of which `backend` applies only to host memory.

    The device stays current afterwards. `allocate` may be called from other threads, which have
    another current device and stream.
    """
    tuning.load()
    native.solve(
        operation,
        operands,
        results,
        options.for_the_core(attributes)[1],
        backend=backends.require(backend),
        device=device,
        on_device=True,
        stream=stream,
        allocate=allocate,
    )


def refuse_devices(function: str, devices: Sequence[str]) -> NoReturn:
    found = " and ".join(dict.fromkeys(devices))
    raise ValueError(f"{function} needs its operands on one device, got {found}")
