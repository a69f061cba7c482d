"""First-order perturbation of A V = V Λ.

With P = V⁻¹ dA V, the eigenvalues move by diag P, and vector j by the sum over i ≠ j of
v_i P_ij / (λ_j − λ_i), plus the multiple of itself that keeps it normalised.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from hybrid._dense import product


def perturbation(v: jax.Array, da: jax.Array) -> jax.Array:
    """P: the direction `da` in the basis of the eigenvectors `v`."""
    return jnp.linalg.solve(v, product(da.astype(v.dtype), v))


def eigenvalue_tangent(p: jax.Array) -> jax.Array:
    # The transpose of jnp.diagonal is a scatter, which fails on explicit axes unless a mesh is set.
    return jnp.where(_on_diagonal(p), p, 0).sum(-1)


def eigenvector_tangent(
    w: jax.Array, v: jax.Array, p: jax.Array, broadening: ArrayLike
) -> jax.Array:
    if w.shape[-1] == 0:
        return p
    dv = product(v, _inverse_gaps(w, broadening) * p)
    return dv - v * _drift_from_normalisation(v, dv)


def _on_diagonal(a: jax.Array) -> jax.Array:
    return jnp.broadcast_to(jnp.eye(a.shape[-1], dtype=bool), a.shape)


def _inverse_gaps(w: jax.Array, broadening: ArrayLike) -> jax.Array:
    """conj(δ) / (|δ|² + broadening) for δ = λ_j − λ_i, and zero on the diagonal."""
    gap = w[..., None, :] - w[..., :, None]
    diagonal = _on_diagonal(gap)
    gap = jnp.where(diagonal, 1, gap)
    width = jnp.sqrt(lax.stop_gradient(jnp.asarray(broadening, w.real.dtype)))
    # |δ|² may overflow or underflow where 1/δ does not. XLA would merge two divisions, so multiply.
    scale = 1 / jnp.maximum(jnp.abs(lax.stop_gradient(gap)), width)
    x, y = gap.real * scale, gap.imag * scale
    factor = scale * lax.reciprocal(x * x + y * y + (width * scale) ** 2)
    return jnp.where(diagonal, 0, lax.complex(x * factor, -y * factor))


def _drift_from_normalisation(v: jax.Array, dv: jax.Array) -> jax.Array:
    """For each column, the growth of its norm plus i times the turn of its largest component."""
    growth = jnp.sum(v.conj() * dv, axis=-2, keepdims=True).real
    largest = jnp.argmax(jnp.abs(v), axis=-2, keepdims=True)
    is_largest = lax.broadcasted_iota(largest.dtype, v.shape, v.ndim - 2) == largest

    def at_largest(x: jax.Array) -> jax.Array:
        return jnp.sum(jnp.where(is_largest, x, 0), axis=-2, keepdims=True)

    return lax.complex(growth, at_largest(dv.imag) / at_largest(v.real))
