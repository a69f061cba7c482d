"""Polynomial eigenproblems: known roots, and the backward error in coefficients of any norms."""

import itertools

import numpy as np
import pytest

import hybrid.numpy as hnp
from hybrid._contract import check_polyeig
from tests.support.matrices import gaussian, haar, low_rank
from tests.support.pencils import worst_error


def solve_and_check(*coefficients):
    w, v = hnp.polyeig(*coefficients)
    check_polyeig(coefficients, w, v).require()
    return w


@pytest.mark.parametrize("sizes", [[1], [1, 1], [1e-10, 1e10], [1e5, 1e6], [1e-8, 1, 1e8]], ids=str)
def test_known_roots_of_any_sizes(sizes):
    n = 5
    roots = gaussian((n, len(sizes))) * sizes
    diagonals = np.array([np.poly(row)[::-1] for row in roots]).T
    w = solve_and_check(*(haar(n) * d @ haar(n, seed=1) for d in diagonals))
    assert worst_error(w, roots.ravel()) < 1e-12
    assert (np.diff(abs(w)) >= 0).all()


@pytest.mark.parametrize("degree", [2, 3])
def test_norms_that_differ_by_ten_decades(degree, dtype):
    norms = np.array(list(itertools.product([1, 1e5, 1e10], repeat=degree + 1)))
    coefficients = gaussian((degree + 1, len(norms), 4, 4), dtype) * norms.T[..., None, None]
    w = solve_and_check(*coefficients.astype(dtype))
    assert np.isfinite(w).all()
    # No eigenvalue is taken twice, from two solves, in place of another.
    logs = [np.linalg.slogdet(x.astype(complex)).logabsdet for x in coefficients[[0, -1]]]
    np.testing.assert_allclose(
        np.log(abs(w)).sum(-1), logs[0] - logs[1], atol=1e4 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize("damping", [1e3, 1e6, 1e10])
def test_heavy_damping_of_low_rank(damping):
    k, m = gaussian((2, 12, 12))
    w = solve_and_check(k, damping * low_rank(12, 12, 3), m)
    assert (abs(w) > damping / 100).sum() == (abs(w) < 100 / damping).sum() >= 3


def test_singular_outer_coefficients_give_zero_and_infinite_eigenvalues():
    w = solve_and_check(low_rank(6, 6, 5), gaussian((6, 6)), low_rank(6, 6, 4).T)
    assert np.isinf(w).sum() == 2 and (abs(w) < 1e-12).sum() == 1
    assert np.isinf(solve_and_check(*gaussian((2, 3, 3)), np.zeros((3, 3)))).sum() == 3


def test_vectors_have_a_largest_component_that_is_positive():
    v = hnp.polyeig(*gaussian((3, 4, 4), complex)).eigenvectors
    largest = v[abs(v).argmax(0), range(8)]
    assert np.array_equal(largest, abs(largest))


def test_a_bad_member_spoils_itself_alone():
    coefficients = gaussian((3, 3, 4, 4)) * np.array([1, 1e9, 1])[:, None, None, None]
    coefficients[2, 1, 0, 0] = np.inf
    check_polyeig(coefficients, *hnp.polyeig(*coefficients)).require()


def test_one_coefficient_is_too_few():
    with pytest.raises(ValueError, match="at least two"):
        hnp.polyeig(np.eye(2))
