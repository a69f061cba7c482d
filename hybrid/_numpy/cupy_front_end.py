"""What the algorithms ask of CuPy, where that differs from NumPy."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import cupyx
import numpy as np

import _hybrid_native as native
from hybrid._algorithms.front_end import Array, ArrayLike, DType
from hybrid._core import device_arrays, host_arrays
from hybrid._numpy import cupy_namespace, scalar_functions
from hybrid._numpy.front_end import NumPy

_BACKEND = "rocm" if cupy.cuda.runtime.is_hip else "cuda"
# With this, CuPy's products in single precision keep only three digits.
_USES_TF32 = os.environ.get("CUPY_TF32", "0") != "0"


class CuPy(NumPy):
    """It serves one call."""

    namespace = cupy_namespace

    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        arrays: list[Array] = [
            x for x in given if isinstance(x, cupy.ndarray | np.ndarray) and x.ndim
        ]
        places = ["cpu" if isinstance(x, np.ndarray) else f"cuda:{x.device.id}" for x in arrays]
        if len(set(places)) > 1:
            device_arrays.refuse_devices(algorithm.__name__, places)
        with cupy.cuda.Device(arrays[0].device.id):
            return algorithm(self, *args, **kwargs)

    def as_array(self, function: str, a: ArrayLike) -> Array:
        return a if isinstance(a, cupy.ndarray) else cupy.asarray(super().as_array(function, a))

    def core(self, operation: str, *operands: Array, **attributes: Any) -> list[Array]:
        device, stream = cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream()
        allocator, given = cupy.cuda.get_allocator(), list(map(_described, operands))

        def allocate(size: int) -> tuple[int, object]:
            # CuPy keeps a pool for each device and stream.
            with cupy.cuda.Device(device), stream:
                memory = allocator(size)
            return memory.ptr, memory

        results = [
            host_arrays.empty_result(cupy.empty, shape, dtype, operands[0].ndim)
            for shape, dtype in native.results_of(operation, given, attributes)
        ]
        try:
            device_arrays.solve(
                operation,
                given,
                list(map(_described, results)),
                attributes,
                backend=_BACKEND,
                device=device,
                stream=stream.ptr,
                allocate=allocate,
            )
        except cupy.cuda.memory.OutOfMemoryError:
            raise
        except MemoryError as error:
            raise _OutOfMemory(error) from None
        return results

    def product(self, *factors: Array) -> Array:
        if not _USES_TF32:
            return super().product(*factors)
        doubles = [self.astype(x, np.promote_types(x.dtype, np.float64)) for x in factors]
        return self.astype(super().product(*doubles), self.result_type(*factors))

    def solve(self, a: Array, b: Array) -> Array:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (cupy.broadcast_to(x, batch + x.shape[-2:]).copy() for x in (a, b))
        if b.size == 0:
            return b.astype(np.result_type(a.dtype, b.dtype))
        with cupyx.errstate(linalg="ignore"):
            return cupy.linalg.solve(a, b)

    def complex(self, real: Array, imaginary: Array) -> Array:
        z = cupy.empty(real.shape, np.promote_types(real.dtype, np.complex64))
        z.real, z.imag = real, imaginary
        return z

    def each(self, f: Callable[[Array], Array], points: Array, dtype: DType) -> Array:
        with self._on_the_host():
            return cupy.asarray(super().each(f, points.get(), dtype))

    def with_slopes(
        self, f: Callable[[Array], Array], points: Array, needed: Callable[[], Array] | None = None
    ) -> tuple[Array, Array]:
        wanted = None if needed is None else needed().get()
        with self._on_the_host():
            values, slopes = scalar_functions.with_slopes(f, points.get(), wanted)
        return cupy.asarray(values), cupy.asarray(slopes)

    @contextlib.contextmanager
    def _on_the_host(self) -> Iterator[None]:
        """The algorithms make an array of each answer of a user's function, to check it."""
        self.asarray = cupy.asnumpy
        try:
            yield
        finally:
            del self.asarray


class _OutOfMemory(cupy.cuda.memory.OutOfMemoryError):
    """CuPy's error with the core's message, for a call that the core itself finds too large."""

    def __init__(self, error: MemoryError) -> None:
        MemoryError.__init__(self, *error.args)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (MemoryError(*self.args),)


def _described(a: cupy.ndarray) -> native.Array:
    return native.Array(a.data.ptr, a.dtype.name, a.shape, a.strides)
