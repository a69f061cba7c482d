"""A simple eigenvalue and its vectors have their derivatives, whatever the others are."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg

import hybrid
from tests.support.derivatives import (
    assert_close,
    assert_right_in_both_modes,
    central_difference,
    errors_in_both_modes,
    tangent,
)
from tests.support.matrices import gaussian, haar, rotated
from tests.support.planted import Planted, planted

thorough = pytest.mark.thorough
both_kinds = pytest.mark.parametrize("dtype", [np.float64, np.complex128])
# Most cases have this shape, so that they share a compiled program.
COUNT, ORDER = 20, 9


def rightmost(w, x):
    """The entry or the column of `x` for the rightmost eigenvalue of each matrix."""
    index = jnp.argmax(w.real, -1).reshape(-1, *[1] * (x.ndim - 1))
    return jnp.take_along_axis(x, index, -1)


def projector(v):
    return v * v.conj().mT


def abscissa(a, eigvals=hybrid.eigvals):
    return [eigvals(a).real.max(-1)]


def leading_mode(a):
    w, u, v = hybrid.eig(a, left=True)
    return [rightmost(w, w), projector(rightmost(w, u)), projector(rightmost(w, v))]


def jaxs_leading_mode(a):
    w, v = jnp.linalg.eig(a)
    return [*abscissa(a, jnp.linalg.eigvals), projector(rightmost(w, v))]


def by_bordering(a, da, value):
    """The tangents of `leading_mode` for one matrix, from its known simple eigenvalue."""
    shifted, n = a - value * np.eye(len(a)), len(a)

    def move(shifted, da):
        v = np.linalg.svd(shifted).Vh[-1:].conj().T.astype(complex)
        system = np.block([[shifted, -v], [v.conj().T, np.zeros((1, 1))]])
        dv, dw = np.split(np.linalg.solve(system, np.vstack([-da @ v, 0])), [n])
        return dw[0], dv @ v.conj().T + v @ dv.conj().T

    dw, right = move(shifted, da)
    return dw, move(shifted.conj().T, da.conj().T)[1], right


def expected_moves(a, da, values):
    values = np.broadcast_to(values, len(a))
    return [np.array(x) for x in zip(*map(by_bordering, a, da, values), strict=True)]


def lags(n, dtype):
    """A model with lags: 0.9, beside a Jordan block. Then its transpose, and other bases."""
    a = np.eye(n, k=-1, dtype=dtype)
    a[0, 0] = 0.9
    x = gaussian(n, dtype)
    return np.array([a, a.T, rotated(a), x @ a @ np.linalg.inv(x)])


def lindbladian(hamiltonian, *jumps):
    identity = np.eye(len(hamiltonian))
    drift = -1j * hamiltonian - sum(c.conj().T @ c for c in jumps) / 2
    gains = sum(np.kron(c, c.conj()) for c in jumps)
    return np.kron(drift, identity) + np.kron(identity, drift.conj()) + gains


@pytest.mark.parametrize(
    ("n", "dtype"),
    [
        (4, np.complex128),
        (10, np.float64),
        pytest.param(3, np.float64, marks=thorough),
        pytest.param(3, np.complex128, marks=thorough),
        pytest.param(4, np.float64, marks=thorough),
        pytest.param(10, np.complex128, marks=thorough),
    ],
)
def test_the_abscissa_beside_a_jordan_block(n, dtype):
    a = lags(n, dtype)
    da = gaussian(a.shape, dtype, seed=1)
    assert_right_in_both_modes(abscissa, a, da, [expected_moves(a, da, 0.9)[0][:, 0].real], 1e-10)


@both_kinds
def test_the_leading_mode_of_models_and_steady_states(dtype):
    lower, diagonal = np.diag([1, 2**0.5], 1), np.diag([2] + [1] * (ORDER - 1)).astype(dtype)
    hamiltonian = np.diag([0, 1, 2]) if dtype == np.complex128 else np.zeros((3, 3))
    decays = [
        lindbladian(hamiltonian, lower),
        lindbladian(hamiltonian, np.eye(3, k=1)),  # Equal rates make it defective.
        lindbladian(0 * hamiltonian, lower, lower.T / 2),
        lindbladian(0 * hamiltonian, lower + lower.T, np.diag([1, 0, -1])),
    ]
    decays = [x if dtype == np.complex128 else x.real for x in decays]
    a = np.array([*lags(ORDER, dtype), diagonal, rotated(diagonal), *decays] * 2)
    da = gaussian(a.shape, dtype, seed=1)
    expected = expected_moves(a, da, ([0.9] * 4 + [2] * 2 + [0] * 4) * 2)
    assert_right_in_both_modes(leading_mode, a, da, expected, 1e-10)


def assert_right_on_planted(seeds, n, dtype):
    cases = [planted(seed, n, 1, dtype) for seed in seeds]
    a = np.array([case.a for case in cases], dtype)
    da = gaussian(a.shape, dtype, seed=seeds[0])
    moves = [
        ([x.power_sum_tangent(d)], x.adjoint.projector_tangent(d.conj().T), x.projector_tangent(d))
        for x, d in zip(cases, da, strict=True)
    ]
    expected = [np.array(x, complex) for x in zip(*moves, strict=True)]
    tolerance = 1e-10 if np.finfo(dtype).bits == 64 else 2e-3
    assert_right_in_both_modes(leading_mode, a, da, expected, tolerance)


@pytest.mark.parametrize(
    "dtype",
    [np.float64, np.complex128, *(pytest.param(x, marks=thorough) for x in ("f4", "c8"))],
)
def test_planted_repeated_and_defective_eigenvalues(dtype):
    for start in range(0, 10 * COUNT, COUNT):
        assert_right_on_planted(range(start, start + COUNT), ORDER, dtype)


def test_planted_eigenvalues_of_a_larger_matrix():
    """Its vectors' inverse has NaNs, which at this size the `max` of an older JAX passes over."""
    assert_right_on_planted(range(5), 70, np.float64)


@thorough
def test_planted_eigenvalues_of_a_larger_matrix_by_each_method(method):
    assert_right_on_planted(range(5), 70, np.float64)


@both_kinds
def test_a_bad_member_spoils_its_own_derivative_alone(dtype):
    a = np.array([*lags(ORDER, dtype)] * (COUNT // 4))
    da = gaussian(a.shape, dtype, seed=1)
    expected = expected_moves(a, da, 0.9)
    a[1, 2, 3] = np.nan
    errors = np.array(errors_in_both_modes(leading_mode, a, da, expected))
    assert np.isnan(errors[:, 1]).all()
    assert np.delete(errors, 1, axis=1).max() < 1e-10


@pytest.mark.parametrize("dtype", [np.float64, pytest.param(np.complex128, marks=thorough)])
def test_jaxs_own_functions_after_install(dtype, installed):
    a = np.array([*lags(3, dtype), np.diag([2, 1, 1])])
    da = gaussian(a.shape, dtype, seed=1)
    dw, _, right = expected_moves(a, da, [0.9] * 4 + [2])
    assert_right_in_both_modes(jaxs_leading_mode, a, da, [dw[:, 0].real, right], 1e-10)


def test_uninstall_gives_jax_its_rule_back():
    hybrid.install("all")
    hybrid.uninstall()
    with pytest.raises(NotImplementedError, match="enable_eigvec_derivs"):
        tangent(jnp.linalg.eig, np.eye(2), np.eye(2))


def power_sums(a):
    w = hybrid.eigvals(a)
    return [(w**2).sum(-1), (w**3).sum(-1)]


@pytest.mark.parametrize("dtype", [np.float64, pytest.param(np.complex128, marks=thorough)])
def test_symmetric_functions_of_repeated_eigenvalues(dtype):
    turn = [[0.5, 1], [-1, 0.5]]
    forms = [np.diag(w) for w in ([1, 1, 2, 2, 3, 4], [1, 1, 1, 1, 2, 2], [0] * 6, [3] * 5 + [0])]
    forms.append(scipy.linalg.block_diag(turn, turn, turn))
    bases = [np.eye(6), haar(6, dtype), *gaussian((4, 6, 6), dtype) + 3 * np.eye(6)]
    a = np.array([x @ form @ np.linalg.inv(x) for form in forms for x in bases], dtype)
    da = gaussian(a.shape, dtype, seed=1)
    expected = [np.trace(x @ da, axis1=1, axis2=2) + 0j for x in (2 * a, 3 * a @ a)]
    assert_right_in_both_modes(power_sums, a, da, expected, 1e-10)


def sum_near_two(a):
    w = hybrid.eigvals(a)
    return [jnp.where(w.real > 1.5, w**2, 0).sum(-1)]


@thorough
@pytest.mark.parametrize(
    ("cluster", "others", "tolerance"),
    [
        (2 * np.eye(3), np.eye(6, k=1), 1e-12),
        # Each of this pair moves 1e5 times as fast as their sum, so their errors must cancel.
        (
            [[2, 1], [1e-10, 2]],
            np.diag([0, 0, 0.2, 0.4, 0.6, 0.8, 1]) + np.diag([1] + [0] * 5, 1),
            1e-6,
        ),
    ],
    ids=["repeated", "nearly defective"],
)
def test_a_sum_over_one_cluster_beside_a_defective_one(cluster, others, tolerance):
    form = scipy.linalg.block_diag(cluster, others)
    bases = [np.eye(9), *(haar(9, seed=seed) for seed in range(20))]
    cases, da = [Planted(x, form, len(cluster)) for x in bases], gaussian((21, 9, 9))
    expected = np.array(
        [x.power_sum_tangent(d, 2) for x, d in zip(cases, da, strict=True)], complex
    )
    a = np.array([case.a for case in cases])
    assert_right_in_both_modes(sum_near_two, a, da, [expected], tolerance)


@thorough
@both_kinds
def test_second_order_beside_repeated_and_defective_eigenvalues(dtype):
    a = np.array([planted(seed, 6, 1, dtype).a for seed in range(30)])
    da, weights = gaussian(a.shape, dtype, seed=1), gaussian(a.shape, complex, seed=2)

    def loss(a):
        w, left, right = leading_mode(a)
        return jnp.sum(w**2).real + jnp.sum(weights * (left + 2 * right)).real

    derivatives = jax.jit(lambda a: jax.jvp(jax.grad(loss), (a,), (da,)))
    # The gradients' rounding errors, near 1e-10 here, would drown the usual step's quotient.
    expected = central_difference(lambda a: derivatives(a)[0], a, da, step=1e-5, compiled=True)
    assert_close(derivatives(a)[1], expected)


@thorough
def test_a_hessian_that_needs_the_gap_at_a_tie_is_nan():
    hessian = jax.jit(jax.hessian(lambda a: power_sums(a)[0].real))
    assert np.isnan(hessian(np.diag([1.0, 1, 2]))).any()
    assert_close(hessian(np.diag([1.0, 3, 2])), 2 * np.einsum("il,jk->ijkl", *[np.eye(3)] * 2))
