"""Logarithms and powers: known ones, the branch cut, and singular matrices."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_logm
from tests.support.matrices import error_of, gaussian, haar, jordan, low_rank, rotated, turn

QUARTER = np.array([[0.0, -1], [1, 0]])


def jordan_logarithm(n, eigenvalue):
    return np.log(eigenvalue) * np.eye(n) - sum(
        np.eye(n, k=k) / (k * (-eigenvalue) ** k) for k in range(1, n)
    )


def near_identity():
    a = np.eye(10) + 1e-12 * gaussian(10)
    e = a - np.eye(10)
    return a, e - e @ e / 2


def rigid_motion():
    twist = np.array([[0, -0.7, 2], [0.7, 0, -3], [0, 0, 0]])
    return scipy.linalg.expm(twist), twist


KNOWN = {
    "shear": lambda: (np.array([[1, 0.1], [0, 1]]), np.array([[0, 0.1], [0, 0]])),
    "large_shear": lambda: (np.array([[1, 1e15], [0, 1]]), np.array([[0, 1e15], [0, 0]])),
    "rigid_motion": rigid_motion,
    "opposite_eigenvalues": lambda: (10 * QUARTER, np.log(10) * np.eye(2) + np.pi / 2 * QUARTER),
    "nearly_half_a_turn": lambda: (turn(np.pi - 1e-8), (np.pi - 1e-8) * QUARTER),
    "hidden_jordan_block": lambda: (rotated(jordan(20, 2.0)), rotated(jordan_logarithm(20, 2.0))),
    "near_identity": near_identity,
    "whole_range": lambda: (np.diag([1e-100, 1e100]), np.diag(np.log([1e-100, 1e100]))),
    "huge": lambda: (1e300 * turn(1.0), np.log(1e300) * np.eye(2) + QUARTER),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_logarithms_of_real_matrices_are_real(name):
    a, x = KNOWN[name]()
    found = hnp.logm(a)
    assert error_of(found, x) < 2e-14 and not found.imag.any()


@pytest.mark.contract
def test_the_logarithm_of_an_exponential(dtype):
    x = gaussian((3, 40, 40), dtype) * np.array([1e-3, 0.05, 0.2], np.float32)[:, None, None]
    a = scipy.linalg.expm(x.astype(complex if x.dtype.kind == "c" else float)).astype(dtype)
    found = hnp.logm(a)
    check_logm(a, found).require()
    assert error_of(found, x) < 100 * np.finfo(dtype).eps


def by_parlett(t, f):
    """f of a triangle with distinct eigenvalues, in 300 digits."""
    with mpmath.workdps(300):
        t = np.vectorize(mpmath.mpc)(t)
        x = np.diag([f(w) for w in t.diagonal()])
        for i, j in ((i, i + k) for k in range(1, len(t)) for i in range(len(t) - k)):
            known = x[i, i:j] @ t[i:j, j] - t[i, i + 1 : j + 1] @ x[i + 1 : j + 1, j]
            x[i, j] = known / (t[i, i] - t[j, j])
        return x.astype(complex)


@pytest.mark.parametrize("fused_size", [0, 64])
@pytest.mark.parametrize(
    ("diagonal", "coupling", "tolerance"),
    [
        ([1e9, 1e-7, 1e-4, 1e2, 10, 1e7, 1e-9, 0.1, 8], 1e4, 1e-13),
        (-1 + 1e-4j * np.array([2.5, -1, -0.2, 1.2, 2.3, -1.4, 0.9, -0.8]), 1, 1e-9),
    ],
    ids=["graded", "across_the_cut"],
)
def test_no_entry_of_a_huge_root_is_taken_for_noise(diagonal, coupling, tolerance, fused_size):
    t = np.diag(diagonal) + coupling * np.triu(gaussian(len(diagonal)), 1)
    with hybrid.options(method="resident", parameters={"fused_size": fused_size}):
        assert error_of(hnp.logm(t), by_parlett(t, mpmath.log)) < tolerance


def test_a_lower_triangle_is_regular_however_its_inverse_pivots():
    t = np.diag([1e-5, 1e7, 2e-5, 3e-5, 1e3, 1e-3]) + 1e6 * np.triu(gaussian(6, seed=1), 1)
    assert error_of(hnp.logm(t.T), by_parlett(t, mpmath.log).T) < 1e-13


def test_units_do_not_matter():
    x, d = gaussian(8) / 3, np.logspace(-20, 20, 8)[:, None]
    assert error_of(hnp.logm(d * scipy.linalg.expm(x) / d.T) / d * d.T, x) < 1e-13


@pytest.mark.parametrize("kind", [np.float64, np.complex128])
def test_eigenvalues_on_the_cut_all_get_plus_pi(kind):
    u, w = haar(8, kind), np.array([-1.0] * 4 + [-2, -3, 1, 2])
    assert error_of(hnp.logm(u * w @ u.conj().T), u * np.log(w + 0j) @ u.conj().T) < 1e-13
    assert hnp.logm([[complex(-1, -0.0)]]) == np.pi * 1j


def test_singular_matrices_give_nan_for_their_member_alone(dtype):
    singular = [np.zeros((4, 4)), low_rank(4, 4, 3), rotated(jordan(4, 0.0)), jordan(4, 0.0)]
    found = hnp.logm(np.array([*singular, np.eye(4)], dtype))
    assert np.isnan(found[:-1]).all() and not found[-1].any()


def test_known_powers(dtype):
    t = np.array([-2.5, 0, 1 / 3, 7], np.float32)
    found = hnp.fractional_matrix_power(np.array([[4, 1], [0, 4]], dtype), t)
    for x, power in zip(found, t.astype(float), strict=True):
        assert error_of(x, 4**power * np.array([[1, power / 4], [0, 1]])) < 30 * np.finfo(dtype).eps


def test_a_cube_root_is_the_principal_one():
    a = gaussian((3, 12, 12))
    root = hnp.fractional_matrix_power(a, 1 / 3)
    assert error_of(root @ root @ root, a) < 1e-13
    assert abs(np.angle(np.linalg.eigvals(root))).max() <= np.pi / 3 + 1e-12


def test_a_real_power_far_from_normal_keeps_its_digits():
    t = jordan(8, 0.125)
    inverse_root = sum(
        scipy.special.binom(-0.5, k) * 0.125 ** (-0.5 - k) * np.eye(8, k=k) for k in range(8)
    )
    found = hnp.fractional_matrix_power(rotated(t), -0.5)
    assert error_of(found, rotated(inverse_root)) < 1e-7 and not found.imag.any()


def test_a_negative_whole_power_is_one_of_the_inverse():
    """The first one's logarithm has entries of 1e30."""
    across = np.diag(-1 + 1e-6j * gaussian((8,))) + np.triu(gaussian(8), 1)
    found = hnp.fractional_matrix_power(np.array([across, low_rank(8, 8, 7)]), -2)
    assert error_of(found[0] @ across @ across, np.eye(8)) < 1e-12 and np.isnan(found[1]).all()


def test_a_whole_power_needs_no_logarithm():
    for count in 0, 1, 2.0, 5:
        assert np.array_equal(
            hnp.fractional_matrix_power(np.eye(6, k=1), count), np.eye(6, k=int(count))
        )


def test_bad_powers():
    with pytest.raises(TypeError, match="needs a real t"):
        hnp.fractional_matrix_power(np.eye(2), 1j)
    with pytest.raises(ValueError, match=r"got \(3, 2, 2\) and t of \(4,\)"):
        hnp.fractional_matrix_power(np.ones((3, 2, 2)), np.ones(4))
