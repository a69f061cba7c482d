"""Least squares by a complete orthogonal factorisation, A = Q T Zᴴ with T lower triangular."""

import functools
import math
from typing import Any, Generic, NamedTuple

from hybrid._algorithms.dense import adjoint, exponent, inner_products
from hybrid._algorithms.front_end import (
    A,
    Array,
    ArrayLike,
    FrontEnd,
    TriangularSolve,
    compiled,
    differentiable,
)
from hybrid._algorithms.inputs import (
    as_matrices,
    check_batches,
    integers_promoted,
    is_exact,
    real_scalar,
)
from hybrid._algorithms.pivoted_qr import factor, leading_run
from hybrid._algorithms.pivoted_qr_derivative import invertible_triangle

# In units of ε: what BLAS may lose in a sum over one block of rows, if the terms are all alike.
BLOCK_ERROR = 64
# We add up the blocks with compensation, but LAPACK does not. That shows from a million rows on.
ERROR_PER_ROOT_OF_ROWS = 1 / 16


class LstsqResult(NamedTuple, Generic[A]):
    x: A
    rank: A


def lstsq(
    xp: FrontEnd[A], a: ArrayLike, b: ArrayLike, rcond: ArrayLike | None = None
) -> LstsqResult[A]:
    """The x of least norm among those that minimise ‖a @ x − b‖, for any shape and rank.

    It works as LAPACK's `gelsy` does, by pivoted QR, which is much faster than the SVD behind
    `linalg.lstsq`. Prefer the SVD where the singular values have no gap at `rcond` and the
    exact rank matters.

    Args:
        a: matrices of shape (..., m, n).
        b: right-hand sides of shape (..., m, k), or (..., m) with one dimension fewer than `a`,
            or (m,). Batch dimensions broadcast.
        rcond: the rank is the order of the largest leading triangle of R whose estimated
            reciprocal condition number is above this. The default is just above the factorisation's
            rounding error: ε·max(m, n) for small matrices, 64 ε up to a million rows, and ε·√m / 16
            beyond. A negative value means ε.

    Returns:
        `x`, of shape (..., n, k) or (..., n), and `rank`. NaN or Inf in a matrix gives NaN and
        rank 0; in a column of `b`, it gives NaN in that column of `x`.
    """
    a, b = (
        as_matrices(xp, "lstsq", integers_promoted(xp, "lstsq", a, b)[0]),
        xp.as_array("lstsq", b),
    )
    shapes = f"got shapes {a.shape} and {b.shape}"
    is_vector = b.ndim in (1, a.ndim - 1)
    if b.ndim == 0 or b.shape[-1 if is_vector else -2] != a.shape[-2]:
        raise ValueError(f"lstsq needs as many rows in b as in a, {shapes}")
    columns = b[..., None] if is_vector else b
    if not is_exact(xp, b):
        as_matrices(xp, "lstsq", columns)
    check_batches(xp, "lstsq", shapes, a, columns)
    if rcond is not None and not math.isfinite(real_scalar(xp, rcond)):
        raise ValueError(f"rcond must be a finite real number, got {rcond!r}")
    a, columns = xp.placed_alike(a, columns)
    x, rank = _lstsq(xp, a, columns, rcond)
    return LstsqResult(x[..., 0] if is_vector else x, rank)


def _rounding_error(xp: FrontEnd, m: int, n: int) -> Array:
    """The most that rounding leaves of a dependent column, in units of ε times the largest."""
    rows, longer = xp.asarray(m, dtype=xp.float32), xp.asarray(max(m, n), dtype=xp.float32)
    return xp.minimum(longer, xp.maximum(BLOCK_ERROR, ERROR_PER_ROOT_OF_ROWS * xp.sqrt(rows)))


@compiled
def _lstsq(xp: FrontEnd, a: Array, b: Array, rcond: ArrayLike | None) -> tuple[Array, Array]:
    dtype = xp.result_type(a, b)
    if rcond is None:
        rcond = xp.finfo(a.dtype).eps * _rounding_error(xp, *a.shape[-2:])
    else:
        rcond = xp.where(xp.asarray(rcond) < 0, xp.finfo(dtype).eps, rcond)
    if 0 in a.shape:
        batch = xp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        x = xp.zeros((*batch, a.shape[-1], b.shape[-1]), dtype=dtype)
        return x, xp.zeros(batch, dtype=xp.int32)
    solve = functools.partial(_solve_at_any_scale, xp, rcond=rcond)
    # A matrix that several right-hand sides share is factored once.
    return xp.over_batches(solve, "(m,n),(m,k)->(n,k),()", xp.astype(a, dtype), xp.astype(b, dtype))


def _solve_at_any_scale(xp: FrontEnd, a: Array, b: Array, rcond: ArrayLike) -> tuple[Array, Array]:
    of_a, of_b = exponent(xp, a), exponent(xp, b.mT[..., None])[..., 0].mT
    # The least scale would make the gradient of a column of zeros underflow.
    of_b = xp.where(xp.any(b != 0, axis=-2, keepdims=True), of_b, 0)
    x, rank = _solve(xp, xp.times_power_of_two(a, -of_a), xp.times_power_of_two(b, -of_b), rcond)
    # The whole factor may be out of range, so XLA must not multiply its halves together.
    half = (of_b - of_a) >> 1
    x = xp.times_power_of_two(xp.barrier(xp.times_power_of_two(x, half)), half)
    finite_a = xp.all(xp.isfinite(a), axis=(-2, -1), keepdims=True)
    finite_b = xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    return xp.where(finite_a & finite_b, x, xp.nan), rank


class _Factors(NamedTuple):
    """A = Q T Zᴴ. Past the rank, T is the identity and the columns of Q and Z are zero."""

    q: Array
    t: Array
    z: Array
    triangular_solve: TriangularSolve

    def solve(self, xp: FrontEnd, b: Array) -> Array:
        """A⁺ b"""
        y = inner_products(xp, self.q, b)
        return xp.product(self.z, self.triangular_solve(self.t, y))

    def solve_adjoint(self, xp: FrontEnd, x: Array) -> Array:
        """A⁺ᴴ x"""
        # Tᴴ is lower triangular once the order of its rows and columns is reversed.
        y = xp.flip(inner_products(xp, self.z, x), axis=-2)
        y = self.triangular_solve(xp.flip(adjoint(xp, self.t), axis=(-2, -1)), y)
        return xp.product(self.q, xp.flip(y, axis=-2))

    def null_part(self, xp: FrontEnd, x: Array) -> Array:
        """(I − A⁺ A) x"""
        return x - xp.product(self.z, inner_products(xp, self.z, x))


def _decompose(xp: FrontEnd, a: Array, b: Array, rcond: ArrayLike) -> tuple[_Factors, Array]:
    m, n = a.shape[-2:]
    q, r, p = factor(xp, a, mode="economic", pivoting=True)
    (conditions,) = xp.core("leading_conditions", xp.stop_gradient(r))
    kept = leading_run(xp, conditions > xp.asarray(rcond, dtype=conditions.dtype))
    columns = kept[..., None, :]

    def of_any_rank() -> tuple[Array, ...]:
        kept_rows = xp.where(columns, adjoint(xp, r), 0)
        z, upper, _ = factor(xp, kept_rows, mode="economic", pivoting=False)
        t = adjoint(xp, invertible_triangle(xp, upper, kept))
        return xp.where(columns, q, 0), t, xp.where(columns, z, 0)

    def of_full_column_rank() -> tuple[Array, ...]:
        # R itself serves as T once the order of its rows and columns is reversed.
        reversal = xp.zeros_like(r) + xp.flip(xp.eye(n, dtype=a.dtype), axis=0)
        t = xp.flip(invertible_triangle(xp, r, kept), axis=(-2, -1))
        return xp.flip(q, axis=-1), t, reversal

    if m < n:
        q, t, z = of_any_rank()
    else:
        q, t, z = xp.choose(xp.all(kept, axis=-1), of_full_column_rank, of_any_rank)
    z = xp.take_columns(z.mT, xp.argsort(p, axis=-1)).mT
    return _Factors(q, t, z, xp.lower_solver_for(b)), xp.sum(kept, axis=-1, dtype=xp.int32)


@differentiable
def _solve(xp: FrontEnd, a: Array, b: Array, rcond: ArrayLike) -> tuple[Array, Array]:
    factors, rank = _decompose(xp, a, b, rcond)
    return factors.solve(xp, b), rank


@_solve.define_rule()
def _solve_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """The derivative of the pseudoinverse at constant rank, applied to b."""
    (a, b, rcond), (da, db, _) = primals, tangents
    factors, rank = _decompose(xp, a, b, rcond)
    x = factors.solve(xp, b)
    residual = b - xp.product(factors.q, inner_products(xp, factors.q, b))
    from_residual = factors.solve_adjoint(xp, inner_products(xp, da, residual))
    dx = factors.solve(xp, db - xp.product(da, x) + from_residual)
    dx += factors.null_part(xp, inner_products(xp, da, factors.solve_adjoint(xp, x)))
    return (x, rank), (dx, None)
