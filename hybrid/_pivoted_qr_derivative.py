"""First-order perturbation of [A₁ A₂] ≈ Q [R₁ R₂], where A₁ = Q R₁ and R₂ = Qᴴ A₂.

The pivots are locally constant. With C = Qᴴ dA₁ R₁⁻¹, the skew-Hermitian Qᴴ dQ is the part of C
that dR₁ R₁⁻¹ cannot hold: that is upper triangular, with a real diagonal.
"""

import jax
import jax.numpy as jnp
from jax import lax

from hybrid._dense import adjoint, diagonal_numbers, product


def take_columns(a: jax.Array, p: jax.Array) -> jax.Array:
    return jnp.take_along_axis(a, p[..., None, :], axis=-1, mode="promise_in_bounds")


def is_before(rank: jax.Array, size: int) -> jax.Array:
    """Whether each of `size` indices, along a new last axis, is below `rank`."""
    return lax.broadcasted_iota(rank.dtype, (*rank.shape, size), rank.ndim) < rank[..., None]


def invertible_triangle(r: jax.Array, kept: jax.Array) -> jax.Array:
    """The leading triangle of r, with the identity in the rows and columns that are not kept."""
    triangle = r[..., : r.shape[-2]]
    identity = (diagonal_numbers(triangle) == 0).astype(r.dtype)
    return jnp.where(kept[..., :, None] & kept[..., None, :], triangle, identity)


def factor_tangents(
    q: jax.Array,
    r: jax.Array,
    da: jax.Array,
    a: jax.Array | None = None,
    rank: jax.Array | None = None,
) -> tuple[jax.Array, jax.Array]:
    """dQ and dR for the pivoted direction `da`. Truncated factors also need `a` and their rank."""
    k = r.shape[-2]
    triangle, leading = r[..., :k], da[..., :k]
    if rank is not None:
        kept = is_before(rank, k)
        triangle, leading = invertible_triangle(r, kept), jnp.where(kept[..., None, :], leading, 0)
    moved = lax.linalg.triangular_solve(triangle, leading, left_side=False, lower=False)
    c = product(adjoint(q), moved)
    lower = jnp.tril(c, -1)
    rotation = lower - adjoint(lower) + jnp.triu(jnp.tril(c - c.conj())) / 2
    dq = moved + product(q, rotation - c)
    dr = product(adjoint(q), da) - product(rotation, r)
    if a is not None and rank is not None:
        # Only the columns that were left out reach beyond the range of Q.
        left_out = ~is_before(rank, a.shape[-1])[..., None, :]
        dr += product(adjoint(dq), jnp.where(left_out, a - product(q, r), 0))
    return dq, jnp.triu(dr)


def completion_tangent(q: jax.Array, dq: jax.Array) -> jax.Array:
    """The tangent of the columns of a square Q that follow those of `dq`.

    Q − I is a product of k reflectors less the identity, so it has rank k: its last columns are
    its first ones times Zᴴ, where Z = Q₂₁ (Q₁₁ − I)⁻¹.
    """
    k = dq.shape[-1]
    first = q[..., :k] - jnp.broadcast_to(jnp.eye(q.shape[-1], k, dtype=q.dtype), dq.shape)
    top = adjoint(first[..., :k, :])
    weights = jnp.linalg.solve(top, adjoint(first[..., k:, :]))
    change = adjoint(dq[..., k:, :]) - product(adjoint(dq[..., :k, :]), weights)
    return product(dq, weights) + product(first, jnp.linalg.solve(top, change))
