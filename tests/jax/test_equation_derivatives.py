"""Derivatives of Lyapunov and Riccati solutions, logarithms and powers, in every argument."""

import jax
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
from tests.support.matrices import gaussian, jordan, rotated

N, M = 4, 2
thorough = pytest.mark.thorough
ONE = np.eye(N)[None]


def riccati(name):
    def solve(face, x):
        """The second member has no cost, and so takes QZ. A direction gives it some."""
        a, b, q, r, e, s = (x[..., i * N : (i + 1) * N] for i in range(6))
        return getattr(face, name)(
            a, b[..., :M], q, ONE[:, :M, :M] + r[..., :M, :M] / 9, ONE + e / 9, s[..., :M] / 9
        )

    return solve


SOLVERS = {
    "continuous_lyapunov": lambda face, x: face.solve_continuous_lyapunov(x[..., :N], x[..., -N:]),
    "discrete_lyapunov": lambda face, x: face.solve_discrete_lyapunov(x[..., :N], x[..., -N:]),
    "continuous_are": riccati("solve_continuous_are"),
    "discrete_are": riccati("solve_discrete_are"),
    "logm": lambda face, x: face.logm(x[..., 2 * N : 3 * N] + 3 * ONE),
    "power": lambda face, x: face.fractional_matrix_power(x[..., :N] + 5 * ONE, x[:, 0, -1].real),
}
BY_DEFAULT = {"continuous_are"}


def operands(kind):
    x, dx = gaussian((2, 2, N, 6 * N), kind)
    x[0, :, 2 * N : 3 * N] += 6 * np.eye(N)
    x[1, :, 2 * N : 3 * N] = x[1, :, 5 * N :] = 0
    return x, dx


@pytest.mark.parametrize("kind", [np.float64, pytest.param(np.complex128, marks=thorough)])
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if x in BY_DEFAULT else thorough) for x in SOLVERS]
)
def test_both_modes_agree_with_differences(name, kind):
    (x, dx), solve = operands(kind), SOLVERS[name]
    expected = central_difference(lambda x: solve(hnp, x), x, dx, 1e-7, compiled=True)
    assert_right_in_both_modes(lambda x: [solve(hybrid, x)], x, dx, [expected], 1e-5)


@thorough
@pytest.mark.parametrize("name", ["discrete_lyapunov", "discrete_are", "logm"])
def test_second_derivatives(name):
    x, dx = operands(np.float64)

    def slope(x):
        return jax.jvp(lambda x: SOLVERS[name](hybrid, x), (x,), (dx,))[1]

    both = unoptimised(lambda x: jax.jvp(slope, (x,), (dx,)))
    assert_close(both(x)[1], central_difference(lambda x: both(x)[0], x, dx, compiled=True), 1e-5)


def test_the_logarithms_gradient_at_defective_matrices():
    a = np.stack(
        [jordan(N, 0.5), rotated(jordan(N, 7.0)), np.eye(N) + np.eye(N, k=1) / 10, jordan(N, 0.0)]
    )
    found = unoptimised(jax.vmap(jax.grad(lambda a: hybrid.logm(a).trace().real)))(a)
    assert_close(found[:-1], np.linalg.inv(a[:-1]).mT, 1e-13)
    assert np.isnan(found[-1]).all()
