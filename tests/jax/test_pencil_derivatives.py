"""Derivatives of a pencil's eigenvalues, vectors and subspaces, beside infinite eigenvalues too."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hybrid
import hybrid.numpy as hnp
from tests.support.derivatives import (
    assert_close,
    assert_right_in_both_modes,
    central_difference,
    unoptimised,
)
from tests.support.matrices import gaussian
from tests.support.pencils import hidden

N = 6


def halves(x):
    """The pencils of a batch of [a b]."""
    return x[..., : x.shape[-2]], x[..., x.shape[-2] :]


def pencils(kind):
    """[a b] and directions: Gaussian, with two infinite eigenvalues, and with a chain of two."""
    x, dx = gaussian((2, 3, N, 2 * N), kind)
    for y in x, dx:
        y[1, :2, N:] = 0
        y[2, -1, N - 1 :] = y[2, :, -1] = 0
    return x, dx


def smallest(xp, w, count):
    """The places of those of least modulus, in an order that a small change keeps."""
    return xp.argsort(abs(xp.where(xp.isfinite(w), w, 1e9) - 0.01j), axis=-1)[..., :count]


def modes(face, xp, x):
    w, u, v = face.eig(*halves(x), left=True)
    order = smallest(xp, w, 4)
    return [xp.take_along_axis(y, order[:, None], axis=-1) for y in (w[:, None], u, v)]


def differences(f, x, dx):
    return central_difference(f, x, dx, compiled=True)


@pytest.mark.parametrize(
    "kind", [np.float64, pytest.param(np.complex128, marks=pytest.mark.thorough)]
)
def test_finite_eigenvalues_and_their_vectors(kind):
    x, dx = pencils(kind)
    assert np.isinf(hnp.eigvals(*halves(x))).sum(-1).tolist() == [0, 2, 2]
    expected = differences(lambda x: modes(hnp, np, x), x, dx)
    assert_right_in_both_modes(lambda x: modes(hybrid, jnp, x), x, dx, expected, 1e-6)

    # In other units, the eigenvalues and their derivatives are the same.
    rows, columns = 2.0 ** np.random.default_rng(0).integers(-25, 26, (2, N))
    units = np.outer(rows, np.tile(columns, 2))
    first = lambda x: modes(hybrid, jnp, x)[:1]  # noqa: E731
    assert_right_in_both_modes(first, x * units, dx * units, expected[:1], 1e-6)


def test_a_known_gradient_whatever_the_loss_makes_of_the_infinite_ones():
    def loss(a, b):
        w = hybrid.eigvals(a, b)
        return jnp.where(jnp.isfinite(w), (w * w).real, 0).sum()

    # The sum over a triple eigenvalue has a derivative, though none of its copies has.
    values, weights = np.array([2.0, 2, 2, 3, 1]), np.array([1.0, 1, 1, 1, 0])
    mix, stir = gaussian((2, 5, 5))
    a, b = mix * values @ stir, mix * weights @ stir
    gradients = unoptimised(jax.grad(loss, (0, 1)))(a, b)
    slopes = 2 * values * weights, -2 * values**2 * weights
    assert_close(
        gradients, tuple(np.linalg.inv(mix).T * x @ np.linalg.inv(stir).T for x in slopes), 1e-9
    )


def subspace(face, x, k=2):
    basis, reduced, w = face.invariant_subspace(
        *halves(x)[:1], k, b=halves(x)[1], which=lambda w: abs(w.imag)
    )
    back = basis.conj().mT
    return [basis @ back, basis @ reduced @ back, (w[:, :1] * w[:, 1:2] + w[:, :1] + w[:, 1:2])]


@pytest.mark.parametrize(
    "kind", [np.float64, pytest.param(np.complex128, marks=pytest.mark.thorough)]
)
def test_a_subspace(kind):
    x, dx = pencils(kind)
    expected = differences(lambda x: subspace(hnp, x), x, dx)
    assert_right_in_both_modes(lambda x: subspace(hybrid, x), x, dx, expected, 1e-6)


@pytest.mark.thorough
def test_a_defective_cluster_has_a_subspace_with_a_derivative():
    a, b = hidden(
        np.diag([0.5, 0.5, 3, 1, 1]) + np.diag([1.0, 0, 0, 0], 1), np.diag([1.0, 1, 1, 0, 0])
    )
    x, dx = np.hstack([a, b]), gaussian((5, 10))

    def trace(face, x):
        return face.invariant_subspace(halves(x)[0], 2, b=halves(x)[1], which="SM").reduced.trace()

    gradient = unoptimised(jax.grad(lambda x: trace(hybrid, x)))(x)
    assert_close((gradient * dx).sum(), differences(lambda x: trace(hnp, x), x, dx))


@pytest.mark.thorough
@pytest.mark.parametrize(
    "f", [lambda x: modes(hybrid, jnp, x), lambda x: subspace(hybrid, x)], ids=["eig", "subspace"]
)
def test_second_derivatives(f):
    x, dx = pencils(np.float64)
    slope = unoptimised(lambda x: jax.jvp(f, (x,), (dx,))[1])
    found = unoptimised(lambda x: jax.jvp(lambda x: jax.jvp(f, (x,), (dx,))[1], (x,), (dx,))[1])(x)
    assert_close(found, differences(slope, x, dx), 1e-5)


@pytest.mark.thorough
def test_polyeig():
    def roots(face, x):
        w, v = face.polyeig(x[..., :3], 1e6 * x[..., 3:6], x[..., 6:])
        return [abs(w) / abs(hnp.polyeig(at[..., :3], 1e6 * at[..., 3:6], at[..., 6:])[0]), v]

    at, dx = gaussian((2, 2, 3, 9))
    expected = differences(lambda x: roots(hnp, x), at, dx)
    assert_right_in_both_modes(lambda x: roots(hybrid, x), at, dx, expected, 1e-6)


@pytest.mark.thorough
def test_homogeneous_values_broadening_and_a_bad_member():
    def loss(a, b):
        (alpha, beta), v = hybrid.eig(a, b, homogeneous_eigvals=True, broadening=0.75)
        return (alpha / beta).real.sum() + v[1, 0].real

    a = np.array([np.diag([2.0, 6]), np.full((2, 2), np.nan)])
    found = unoptimised(jax.vmap(jax.grad(loss), (0, None)))(a, 2 * np.eye(2))
    # The gap is −2, and 1/δ becomes δ/(δ² + 0.75).
    assert_close(found[0], np.array([[0.5, 0], [-1 / 4.75, 0.5]]), 1e-12)
    assert np.isnan(found[1]).all()


@pytest.mark.parametrize("solve", [hybrid.qz, hybrid.ordqz])
def test_the_forms_point_to_what_has_a_derivative(solve):
    with pytest.raises(NotImplementedError, match="invariant_subspace"):
        jax.grad(lambda b: solve(np.eye(2), b)[0].sum())(np.eye(2))
