"""Calls the core on NumPy arrays, on the host or, where that pays, on a GPU."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import _hybrid_native as native
from hybrid._core import backends, options, tuning


def solve(
    operation: str, operands: Sequence[NDArray[Any]], attributes: Mapping[str, Any]
) -> list[NDArray[Any]]:
    """New arrays with the results, under this thread's options."""
    tuning.load()
    chosen, settings = options.for_the_core(attributes)
    results = [
        empty_result(np.empty, shape, dtype, operands[0].ndim)
        for shape, dtype in native.results_of(operation, operands, attributes)
    ]
    run = functools.partial(native.solve, operation, operands, results, settings)
    if chosen != "auto":
        run(backend=required(chosen))
        return results
    # "lapack" computes on the host wherever it is sent.
    if settings.get("method") != "lapack" and (gpu := _gpu_that_pays(operation, operands[0])):
        with contextlib.suppress(MemoryError):  # Another library may hold the GPU's memory.
            run(backend=gpu)
            return results
    run(backend=None)
    return results


def empty_result(empty: Callable[..., Any], shape: Sequence[int], dtype: Any, rank: int) -> Any:
    """By a library's `empty`. Matrices have that `rank`, and are column-major to save a copy."""
    if len(shape) == rank:
        return empty((*shape[:-2], shape[-1], shape[-2]), dtype=dtype).mT
    return empty(shape, dtype=dtype)


def required(name: str) -> native.Backend:
    """The back end that the option `backend` names."""
    backend = backends.require(name)
    if name != "cpu" and not _has_device(backend):
        raise backends.BackendError(
            f"hybrid's {name} back end finds no device. Check its driver and which devices are "
            'visible; start child processes with "spawn" or "forkserver"; or use '
            'options(backend="cpu").'
        )
    return backend


def _gpu_that_pays(operation: str, a: NDArray[Any]) -> native.Backend | None:
    for name, found in backends.discover().items():
        if name == "cpu" or isinstance(found, backends.BackendError):
            continue
        *batch, m, n = a.shape
        pays = tuning.should_offload(name, operation, a.dtype.name, m, n, math.prod(batch))
        # In this order, since looking for a device starts the driver.
        if pays and _has_device(found):
            return found
    return None


@functools.cache
def _has_device(backend: native.Backend) -> bool:
    return backend.count_devices() > 0


# A child cannot use the devices that its parent has started.
os.register_at_fork(after_in_child=_has_device.cache_clear)
