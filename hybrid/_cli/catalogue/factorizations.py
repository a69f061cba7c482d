"""The entries for pivoted QR, the SVD and the Hermitian eigenproblem."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import scipy.linalg

import hybrid
from hybrid._cli.catalogue.entry import Function, Operation, Rerouted
from hybrid._contract import (
    check_eigh,
    check_low_rank,
    check_lstsq,
    check_pivoted_qr,
    check_singular_values,
    check_svd,
    check_triangular_factor,
    check_truncated_qr,
)


def _half_rank(a: Any) -> int:
    return min(np.shape(a)[-2:]) // 2


def _stock_low_rank(a: Any) -> tuple[Any]:
    (u, s, vh), rank = jnp.linalg.svd(a, full_matrices=False), _half_rank(a)
    return (
        jnp.matmul(u[..., :rank] * s[..., None, :rank], vh[..., :rank, :], precision="highest"),
    )


def _right_side(a: Any) -> Any:
    return a[..., ::-1, :1]


def _stock_truncated_qr(a: Any) -> tuple[Any, Any, Any]:
    q, r, p = _stock_pivoted_qr(a)
    return q[..., :TRUNCATED_RANK], r[..., :TRUNCATED_RANK, :], p


TRUNCATED_RANK = 100
_stock_pivoted_qr: Callable[[Any], Any] = functools.partial(
    jax.scipy.linalg.qr, mode="economic", pivoting=True
)
_stock_lstsq = jnp.vectorize(lambda a, b: jnp.linalg.lstsq(a, b)[0], signature="(m,n),(m,k)->(n,k)")
_divide_and_conquer = functools.partial(
    jax.lax.linalg.svd, algorithm=jax.lax.linalg.SvdAlgorithm.DIVIDE_AND_CONQUER
)


FUNCTIONS = {
    "pivoted_qr": Function(
        lambda face, a: face.pivoted_qr(a, "full"),
        {
            "pivoted_qr": Operation(
                hybrid.pivoted_qr,
                _stock_pivoted_qr,
                lambda a, q, r, p, **how: check_pivoted_qr(a, q, r, p),
                square=False,
                on_the_host=np.vectorize(
                    functools.partial(scipy.linalg.qr, mode="economic", pivoting=True),
                    signature="(m,n)->(m,k),(k,n),(n)",
                ),
            ),
            # JAX's side does not pivot: it is the limit that pivoting can approach.
            "triangular_factor": Operation(
                functools.partial(hybrid.pivoted_qr, mode="r"),
                lambda a: (jnp.linalg.qr(a, mode="r"), jnp.indices(a[..., 0, :].shape)[-1]),
                lambda a, r, p, conventions=True: check_triangular_factor(
                    a, r, p, pivoted=conventions
                ),
                square=False,
            ),
        },
        rerouted={"jax_qr": Rerouted(functools.partial(jax.scipy.linalg.qr, pivoting=True))},
        variant=lambda face, a: face.pivoted_qr(a[..., 1:], "full"),
    ),
    "truncated_qr": Function(
        lambda face, a: face.truncated_qr(a, rtol=0.3),
        {
            "truncated_qr": Operation(
                lambda a: hybrid.truncated_qr(a, min(TRUNCATED_RANK, *a.shape[-2:]))[:3],
                _stock_truncated_qr,
                lambda a, q, r, p, **how: check_truncated_qr(a, q, r, p),
                square=False,
            ),
        },
        variant=lambda face, a: face.truncated_qr(a, 2, rtol=1e-3),
    ),
    "lstsq": Function(
        lambda face, a: face.lstsq(a, a),
        {
            "lstsq": Operation(
                lambda a: hybrid.lstsq(a, _right_side(a))[:1],
                lambda a: (_stock_lstsq(a, _right_side(a)),),
                lambda a, x, **how: check_lstsq(a, _right_side(a), x),
                square=False,
            ),
        },
        variant=lambda face, a: face.lstsq(a[..., 1:], a[..., 0]),
    ),
    "svd": Function(
        lambda face, a: face.svd(a),
        {
            "svd": Operation(
                functools.partial(hybrid.svd, full_matrices=False),
                functools.partial(jnp.linalg.svd, full_matrices=False),
                lambda a, u, s, vh, **how: check_svd(a, u, s, vh, against_lapack=False),
                square=False,
                on_the_host=functools.partial(np.linalg.svd, full_matrices=False),
            ),
            "svdvals": Operation(
                lambda a: (hybrid.svd(a, compute_uv=False),),
                lambda a: (jnp.linalg.svdvals(a),),
                lambda a, s, **how: check_singular_values(a, s),
                square=False,
                on_the_host=lambda a: (np.linalg.svdvals(a),),
            ),
        },
        rerouted={"jax_svd": Rerouted(_divide_and_conquer, differentiable=True)},
        variant=lambda face, a: face.svd(a[..., 1:], full_matrices=False),
    ),
    "low_rank": Function(
        lambda face, a: face.low_rank(a, _half_rank(a)),
        {
            "low_rank": Operation(
                lambda a: (hybrid.low_rank(a, _half_rank(a)),),
                _stock_low_rank,
                lambda a, x, **how: check_low_rank(a, x, _half_rank(a)),
                square=False,
            ),
        },
        variant=lambda face, a: face.low_rank(a[..., 1:], 1),
    ),
    "eigh_jacobi": Function(
        lambda face, a: face.eigh_jacobi(a),
        {
            "eigh_jacobi": Operation(
                hybrid.eigh_jacobi, jnp.linalg.eigh, lambda a, w, v, **how: check_eigh(a, w, v)
            ),
        },
        in_numpy=False,
        calls_the_core=False,
        variant=lambda face, a: face.eigh_jacobi(a, np.eye(a.shape[-1], dtype=a.dtype)),
    ),
}
