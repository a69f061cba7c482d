"""What the algorithms ask of NumPy."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hybrid._algorithms.dense import with_rank
from hybrid._algorithms.front_end import Array, ArrayLike, DType, FrontEnd, TriangularSolve
from hybrid._algorithms.inputs import refuse_dtype, refuse_sparse
from hybrid._core import host_arrays
from hybrid._numpy import namespace, scalar_functions

# NumPy has no triangular solve. Up to this order, its general one wastes less than halving costs.
_WHOLE_ORDER = 64


class NumPy(FrontEnd[NDArray[Any]]):
    namespace = namespace

    # NaN marks a bad member, and scalings may overflow on a branch that is not taken.
    @np.errstate(all="ignore")
    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A program that has not imported CuPy has none of its arrays.
        if cupy := sys.modules.get("cupy"):
            given = [*args, *kwargs.values()]
            if any(isinstance(x, cupy.ndarray) and x.ndim for x in given):
                from hybrid._numpy.cupy_front_end import CuPy

                return CuPy().enter(algorithm, *args, **kwargs)
        return algorithm(self, *args, **kwargs)

    def as_array(self, function: str, a: ArrayLike) -> NDArray[Any]:
        if type(a) is not np.ndarray:
            if isinstance(a, np.ma.MaskedArray):
                raise TypeError(f"{function} does not support masked arrays; use a.filled(value)")
            refuse_sparse(function, a)
            a = np.asarray(a)
        if a.dtype.kind not in "biufc":
            refuse_dtype(function, a.dtype)
        return a if a.dtype.isnative else a.astype(a.dtype.newbyteorder("="))

    def inexact_dtype(self, *dtypes: DType) -> DType:
        return np.result_type(*(x if x.kind in "fc" else np.float64 for x in dtypes))

    def core(self, operation: str, *operands: Array, **attributes: Any) -> list[Array]:
        return host_arrays.solve(operation, operands, attributes)

    def product(self, *factors: Array) -> Array:
        return functools.reduce(self.matmul, factors)

    def solve(self, a: Array, b: Array) -> Array:
        with contextlib.suppress(np.linalg.LinAlgError):
            return np.linalg.solve(a, b)
        # One singular matrix fails the whole batch.
        singular = (np.linalg.slogdet(a).sign == 0)[..., None, None]
        identity = np.eye(a.shape[-1], dtype=a.dtype)
        return np.where(singular, np.nan, np.linalg.solve(np.where(singular, identity, a), b))

    def lower_solver_for(self, b: Array) -> TriangularSolve:
        return self._solve_lower

    def _solve_lower(self, t: Array, y: Array) -> Array:
        if t.shape[-1] <= _WHOLE_ORDER:
            # Reversed, t is upper triangular, so no rows are swapped and this is substitution.
            return self.solve(t[..., ::-1, ::-1], y[..., ::-1, :])[..., ::-1, :].copy()
        half = t.shape[-1] // 2
        top = self._solve_lower(t[..., :half, :half], y[..., :half, :])
        rest = y[..., half:, :] - t[..., half:, :half] @ top
        return self.concat([top, self._solve_lower(t[..., half:, half:], rest)], axis=-2)

    def complex(self, real: Array, imaginary: Array) -> Array:
        z = real.astype(np.promote_types(real.dtype, np.complex64))
        z.imag = imaginary
        return z

    def bit_cast(self, a: Array, dtype: DType) -> Array:
        return a.view(dtype)

    def positions(self, shape: tuple[int, ...], axis: int) -> Array:
        return self.arange(shape[axis], dtype=np.int32).reshape(shape[axis], *[1] * ~axis)

    def rescaled(self, a: Array, shifts: Array) -> Array:
        if a.dtype.kind == "c":
            return self.complex(self.ldexp(a.real, shifts), self.ldexp(a.imag, shifts))
        return self.ldexp(a, shifts)

    def times_power_of_two(self, a: Array, power: Array) -> Array:
        return self.rescaled(a, power)

    def each(self, f: Callable[[Array], Array], points: Array, dtype: DType) -> Array:
        return scalar_functions.values(f, points, dtype)

    def with_slopes(
        self, f: Callable[[Array], Array], points: Array, needed: Callable[[], Array] | None = None
    ) -> tuple[Array, Array]:
        return scalar_functions.with_slopes(f, points, None if needed is None else needed())

    def over_batches(self, function: Callable[..., Any], signature: str, *operands: Array) -> Any:
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
        results = function(*(with_rank(x, len(batch) + 2) for x in operands))
        shapes = [batch + x.shape[len(batch) :] for x in results]
        return tuple(
            x if x.shape == shape else self.broadcast_to(x, shape).copy()
            for x, shape in zip(results, shapes, strict=True)
        )
