"""The entries for eigenvalues and Schur forms, of matrices and of pencils."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import scipy.linalg

import hybrid
from hybrid._cli.catalogue.entry import Function, Operation, Rerouted, not_in_jax, pencil
from hybrid._contract import (
    Report,
    check_eig,
    check_generalized_eig,
    check_hessenberg,
    check_invariant_subspace,
    check_polyeig,
    check_qz,
    check_schur,
)


def _quadratic(a: Any) -> tuple[Any, Any, Any]:
    return *pencil(a), a[..., ::-1]


def _scipy_generalized_eig(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, v = scipy.linalg.eig(*pencil(a), homogeneous_eigvals=True)
    return values, (v / np.linalg.norm(v, axis=-2, keepdims=True)).astype(values.dtype)


def _without_eigenvalues(ordered: Any) -> tuple[Any, ...]:
    return *ordered[:2], *ordered[4:]


def _with_gradient(eig: Callable[[Any], Any], a: Any) -> tuple[Any, Any, Any]:
    """A solve, and a gradient through its values and vectors that has a closed form."""
    row = a.sum(-2)

    def loss(x: Any) -> tuple[Any, Any]:
        w, v = eig(x)
        return jnp.sum(v * (w[..., None, :] - row[..., None])).real, (w, v)

    gradient, (w, v) = jax.grad(loss, has_aux=True)(a)
    return w, v, gradient


def _with_subspace_gradient(subspace: Callable[[Any], Any], a: Any) -> tuple[Any, Any, Any]:
    """The same through a basis and its reduced matrix."""
    row = a.sum(-2)

    def loss(x: Any) -> tuple[Any, Any]:
        q, r = subspace(x)
        return (jnp.sum(q.sum(-2) * r.sum(-1)) - jnp.sum(q * row[..., None])).real, (q, r)

    gradient, (q, r) = jax.grad(loss, has_aux=True)(a)
    return q, r, gradient


def _with_gradient_checked(report: Report, a: Any, v: Any, gradient: Any) -> Report:
    # The loss is the sum of V Λ − a V for a fixed a, and so changes by the sum of dA V.
    expected = np.asarray(v).sum(-1)[..., None, :]
    expected = expected if np.iscomplexobj(a) else expected.real
    error = abs(np.asarray(gradient) - expected).max() / abs(expected).max()
    report.bound("gradient's error", float(error), np.finfo(a.dtype).eps ** (1 / 3))
    return report


def _height(w: Any) -> Any:
    """By this score, no even number of eigenvalues parts a conjugate pair."""
    return abs(w.imag)


def _half_subspace(a: Any) -> tuple[Any, Any]:
    return hybrid.invariant_subspace(a, a.shape[-1] // 4 * 2, which=_height)[:2]


def _stock_half_subspace(a: Any) -> tuple[Any, Any]:
    """From the eigenvectors, and for a real matrix from their real and imaginary parts."""
    w, v = _differentiable_eig(a)
    if not jnp.iscomplexobj(a):
        v = v.real + v.imag
    chosen = jnp.argsort(-_height(w))[..., None, : a.shape[-1] // 4 * 2]
    q = jnp.linalg.qr(jnp.take_along_axis(v, chosen, -1)).Q
    return q, jnp.einsum("...ji,...jk,...kl->...il", q.conj(), a, q, precision="highest")


_differentiable_eig = functools.partial(
    jax.lax.linalg.eig, compute_left_eigenvectors=False, enable_eigvec_derivs=True
)


FUNCTIONS = {
    "eig": Function(
        lambda face, a: face.eig(a, left=True),
        {
            "eig": Operation(hybrid.eig, jnp.linalg.eig, check_eig, on_the_host=np.linalg.eig),
            "eig_left_right": Operation(
                functools.partial(hybrid.eig, left=True),
                jax.lax.linalg.eig,
                lambda a, w, u, v, **how: check_eig(a, w, v, left=u, **how),
                on_the_host=np.vectorize(
                    functools.partial(scipy.linalg.eig, left=True),
                    signature="(n,n)->(n),(n,n),(n,n)",
                    otypes="DDD",
                ),
            ),
            "generalized_eig": Operation(
                lambda a: hybrid.eig(*pencil(a), homogeneous_eigvals=True),
                not_in_jax,
                lambda a, values, v, **how: check_generalized_eig(*pencil(a), values, v),
                on_the_host=_scipy_generalized_eig,
            ),
            "eig_gradient": Operation(
                functools.partial(_with_gradient, hybrid.eig),
                functools.partial(_with_gradient, _differentiable_eig),
                lambda a, w, v, gradient, **how: _with_gradient_checked(
                    check_eig(a, w, v, **how), a, v, gradient
                ),
            ),
        },
        rerouted={"jax_eig": Rerouted(lambda a: tuple(jnp.linalg.eig(a)), differentiable=True)},
    ),
    "eigvals": Function(
        lambda face, a: face.eigvals(a),
        {
            "eigvals": Operation(
                lambda a: (hybrid.eigvals(a),),
                lambda a: (jnp.linalg.eigvals(a),),
                check_eig,
                on_the_host=lambda a: (np.linalg.eigvals(a),),
            ),
        },
        rerouted={"jax_eigvals": Rerouted(jnp.linalg.eigvals, differentiable=True)},
    ),
    "hessenberg": Function(
        lambda face, a: face.hessenberg(a, calc_q=True),
        {
            "hessenberg": Operation(
                functools.partial(hybrid.hessenberg, calc_q=True),
                functools.partial(jax.scipy.linalg.hessenberg, calc_q=True),
                lambda a, h, q, **how: check_hessenberg(a, h, q),
                on_the_host=functools.partial(scipy.linalg.hessenberg, calc_q=True),
            ),
        },
        differentiable=False,
        rerouted={"jax_hessenberg": Rerouted(jax.lax.linalg.hessenberg)},
    ),
    "schur": Function(
        lambda face, a: face.schur(a, "complex", sort=lambda w: w.real < 0),
        {
            "schur": Operation(
                hybrid.schur,
                jax.scipy.linalg.schur,
                lambda a, t, z, **how: check_schur(a, t, z),
                on_the_host=scipy.linalg.schur,
            ),
            "sorted_schur": Operation(
                lambda a: hybrid.schur(a, sort="lhp")[:2],
                functools.partial(jax.lax.linalg.schur, sort_eig_vals=True),
                lambda a, t, z, **how: check_schur(a, t, z),
                on_the_host=lambda a: scipy.linalg.schur(a, sort="lhp")[:2],
            ),
        },
        differentiable=False,
        rerouted={"jax_schur": Rerouted(jax.scipy.linalg.schur)},
        variant=lambda face, a: (face.schur(a, sort="lhp"), face.schur(a, "complex", sort="lhp")),
    ),
    "invariant_subspace": Function(
        lambda face, a: face.invariant_subspace(a, min(2, np.shape(a)[-1]), which=_height),
        {
            "invariant_subspace": Operation(
                _half_subspace,
                _stock_half_subspace,
                lambda a, q, r, **how: check_invariant_subspace(a, q, r),
            ),
            "invariant_subspace_gradient": Operation(
                functools.partial(_with_subspace_gradient, _half_subspace),
                functools.partial(_with_subspace_gradient, _stock_half_subspace),
                lambda a, q, r, gradient, **how: _with_gradient_checked(
                    check_invariant_subspace(a, q, r), a, q, gradient
                ),
            ),
        },
        variant=lambda face, a: (
            face.invariant_subspace(a, 2, which=_height),
            face.invariant_subspace(a, 2, b=pencil(a)[1], which=_height),
        ),
    ),
    "qz": Function(
        lambda face, a: face.qz(a, a),
        {
            "qz": Operation(
                lambda a: hybrid.qz(*pencil(a)),
                not_in_jax,
                lambda a, *form, **how: check_qz(*pencil(a), *form),
                on_the_host=lambda a: scipy.linalg.qz(*pencil(a)),
            ),
        },
        differentiable=False,
        variant=lambda face, a: face.qz(*pencil(a), "complex"),
    ),
    "ordqz": Function(
        lambda face, a: face.ordqz(a, a),
        {
            "ordqz": Operation(
                lambda a: _without_eigenvalues(hybrid.ordqz(*pencil(a))),
                not_in_jax,
                lambda a, *form, **how: check_qz(*pencil(a), *form),
            ),
        },
        differentiable=False,
        variant=lambda face, a: face.ordqz(*pencil(a)),
    ),
    "polyeig": Function(
        lambda face, a: face.polyeig(a, a),
        {
            "polyeig": Operation(
                lambda a: hybrid.polyeig(*_quadratic(a)),
                not_in_jax,
                lambda a, w, v, **how: check_polyeig(_quadratic(a), w, v),
            ),
        },
        variant=lambda face, a: face.polyeig(*_quadratic(a)),
    ),
}
