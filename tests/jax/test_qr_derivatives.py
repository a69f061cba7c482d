"""Derivatives of pivoted QR and least squares, against finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType
from jax.test_util import check_grads

import hybrid
from tests.support.matrices import gaussian, low_rank

FUNCTIONS = {
    "pivoted_qr": lambda a: hybrid.pivoted_qr(a)[:2],
    "truncated_qr": lambda a: hybrid.truncated_qr(a, 2)[:2],
    "lstsq": lambda a: hybrid.lstsq(a, jnp.sin(a[..., :2])).x,
}
every_function = pytest.mark.parametrize("name", FUNCTIONS)


def assert_derivatives(function, a, order=1, modes=("fwd", "rev")):
    check_grads(jax.jit(function), (a,), order, modes, atol=1e-6, rtol=1e-6, eps=1e-6)


@every_function
@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((5, 3), np.complex128),
        ((4, 4), np.float64),
        ((2, 3, 5), np.complex128),
        ((2, 5, 3), np.float64),
    ],
)
def test_first_derivatives(name, shape, kind):
    assert_derivatives(FUNCTIONS[name], gaussian(shape, kind))


@pytest.mark.parametrize(("mode", "count"), [("full", 2), ("r", 1)])
def test_other_modes(mode, count):
    assert_derivatives(
        lambda a: hybrid.pivoted_qr(a, mode)[:count], gaussian((2, 6, 3), np.complex128)
    )


@every_function
def test_second_derivatives(name):
    assert_derivatives(FUNCTIONS[name], gaussian((4, 3)), order=2, modes=["fwd"])


def test_truncation_needs_only_the_kept_pivots():
    a = np.stack([low_rank(6, 5, 2), low_rank(6, 5, 3)])
    a[0, :, 1] = 0
    assert_derivatives(FUNCTIONS["truncated_qr"], a[1])
    assert_derivatives(lambda a: hybrid.truncated_qr(a, 4, rtol=1e-4)[0], a)

    def approximation(a):
        q, r, p, _ = hybrid.truncated_qr(a, rtol=1e-4)
        return jnp.take_along_axis(q @ r, jnp.argsort(p)[:, None, :], axis=-1)

    assert_derivatives(approximation, a)


def test_lstsq_along_matrices_of_one_rank():
    right, b = gaussian((2, 4), np.complex128, seed=1), gaussian((5,), np.complex128)
    assert_derivatives(
        lambda x: hybrid.lstsq(x @ (right + x[:4].T), b, 1e-9).x, gaussian((5, 2), np.complex128)
    )


def test_jaxs_own_rule_survives_install(installed):
    assert_derivatives(
        lambda a: jax.scipy.linalg.qr(a, mode="economic", pivoting=True)[:2], gaussian((5, 3))
    )


def test_a_sharded_batch_has_the_gradient_of_the_normal_equations():
    a, b = gaussian((4, 300, 3)), gaussian((4, 300, 2), seed=1)
    mesh = jax.make_mesh((4,), ("batch",), (AxisType.Explicit,), devices=jax.devices("cpu"))
    sharded = jax.device_put((a, b), jax.NamedSharding(mesh, jax.P("batch")))
    with jax.set_mesh(mesh):
        found = jax.jit(jax.grad(lambda a, b: hybrid.lstsq(a, b).x.sum(), (0, 1)))(*sharded)
    expected = jax.grad(lambda a, b: jnp.linalg.solve(a.mT @ a, a.mT @ b).sum(), (0, 1))(a, b)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-13)


def test_lstsq_has_its_gradient_at_a_right_side_of_zeros():
    a = 1e30 * np.array([[2.0, 1.0], [0.0, 4.0], [0.0, 0.0]])
    gradient = jax.grad(lambda b: hybrid.lstsq(a, b).x.sum())(np.zeros(3))
    np.testing.assert_allclose(1e30 * gradient, [0.5, 0.125, 0], rtol=0, atol=1e-14)
