"""The generalized eig, qz and ordqz: known eigenvalues, hard families, and bad input."""

import re

import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_generalized_eig, check_qz
from tests.support.matrices import gaussian, jordan
from tests.support.pencils import (
    FAMILIES,
    KNOWN,
    ROUTES,
    hidden,
    orr_sommerfeld,
    random_pencil,
    worst_error,
)

REGIONS = {
    "lhp": lambda w: np.isfinite(w) & (w.real < 0),
    "rhp": lambda w: np.isfinite(w) & (w.real > 0),
    "iuc": lambda w: abs(w) < 1,
    "ouc": lambda w: abs(w) > 1,
}


@pytest.fixture(params=ROUTES)
def route(request):
    with hybrid.options(**ROUTES[request.param]):
        yield request.param


def solve_and_check(a, b, **how):
    """The eigenvalues, once the vectors of both sides have met the contract."""
    values, u, v = hnp.eig(a, b, left=True, homogeneous_eigvals=True, **how)
    check_generalized_eig(a, b, values, v, u).require()
    assert np.array_equal(
        values, hnp.eigvals(a, b, homogeneous_eigvals=True, **how), equal_nan=True
    )
    return hnp.eigvals(a, b, **how)


def sort_and_check(a, b, *arguments):
    s, t, alpha, beta, q, z = hnp.ordqz(a, b, *arguments)
    check_qz(a, b, s, t, q, z).require()
    with np.errstate(all="ignore"):
        return np.where((beta == 0) & (alpha != 0), np.inf, alpha / beta)


def tallies(capfd, solve, *operands):
    with hybrid.options(log=True):
        solve(*operands)
    found = re.findall(r"(certified|retries|by_qz|turns)=(\d+)", capfd.readouterr().err)
    return {name: int(count) for name, count in found if count != "0"}


@pytest.mark.parametrize("name", KNOWN)
def test_known_eigenvalues(name, route, dtype):
    *pencil, known = KNOWN[name]()
    a, b = (x.astype(dtype) for x in pencil)
    tolerance = 30 * len(a) * np.finfo(dtype).eps
    found = [solve_and_check(a, b), sort_and_check(a, b, "iuc")]
    # Unitary transforms cannot even out the columns.
    for w in found[: 1 if name.startswith("mixed_units") else 2]:
        assert np.isinf(w).sum() == np.isinf(known).sum() and not np.isnan(w).any()
        assert worst_error(w, known) <= tolerance


def test_orszags_eigenvalue_of_poiseuille_flow(route):
    a, b = orr_sommerfeld(81)
    for w in solve_and_check(a, b), sort_and_check(a, b):
        assert np.isinf(w).sum() == 4
        assert abs(w - (0.23752648882 + 0.00373967062j)).min() < 2e-10


@pytest.mark.parametrize("route", ["fused", "resident"], indirect=True)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "dtype",
    [
        "float32",
        "complex64",
        *(pytest.param(x, marks=pytest.mark.thorough) for x in ("float64", "complex128")),
    ],
)
def test_random_families(family, route, dtype):
    for n, count in (2, 12), (5, 8), (23, 3):
        a, b = np.array([random_pencil(family, n, dtype, seed) for seed in range(count)]).swapaxes(
            0, 1
        )
        w = solve_and_check(a, b)
        check_qz(a, b, *hnp.qz(a, b, "complex")).require()
        sort_and_check(a, b)
        if family == "singular_b":
            assert (np.isinf(w).sum(-1) == n - n // 2).all()


@pytest.mark.contract
@pytest.mark.parametrize("route", ["fused", "resident"], indirect=True)
def test_gaussian_pencils_have_lapacks_eigenvalues(route, dtype):
    a, b = gaussian((2, 2, 37, 37), dtype)
    b[1, :, :3] = 0
    for w, ordered, *pencil in zip(solve_and_check(a, b), sort_and_check(a, b), a, b, strict=True):
        expected = scipy.linalg.eigvals(*(x.astype(complex) for x in pencil))
        assert max(worst_error(x, expected) for x in (w, ordered)) < 1e4 * np.finfo(dtype).eps


@pytest.mark.parametrize("shared_kib", [2, 256])
def test_columns_with_zeros_at_their_ends_and_within(shared_kib, dtype):
    """QZ clears a column in runs of rotations, from its last entry that is not zero."""
    n = 70
    below = np.subtract.outer(np.arange(n), np.arange(n))
    a = gaussian((3, n, n), dtype) * [below <= 3, below <= 34, (below <= 1) | (below % 33 == 0)]
    b = np.broadcast_to(np.diag(np.linspace(1, 2, n)).astype(dtype), a.shape)
    with hybrid.options(method="resident", parameters={"fused_size": n, "shared_kib": shared_kib}):
        check_qz(a, b, *hnp.qz(a, b)).require()


def test_conventions_of_a_real_pencil(route):
    a, b = gaussian((2, 30, 30))
    w, u, v = hnp.eig(a, b, left=True)
    (first,) = np.nonzero(w.imag > 0)
    assert len(first) == (w.imag < 0).sum() > 0
    for x in w, u, v:
        assert np.array_equal(x[..., first + 1], x[..., first].conj())
    for x in u, v:
        assert not x[:, w.imag == 0].imag.any()
        largest = x[abs(x).argmax(0), range(30)]
        assert np.array_equal(largest, abs(largest))
    assert np.array_equal(hnp.eig(a, b).eigenvectors, v)


@pytest.mark.parametrize("name", ["repeated", "a_zero", "b_zero"])
def test_a_full_eigenspace_gets_independent_vectors(name, route):
    for x in hnp.eig(*KNOWN[name]()[:2], left=True)[1:]:
        assert np.linalg.cond(x) < 1e3


def test_vectors_that_balancing_spoils_are_found_again(route, dtype, capfd):
    a, b = gaussian((2, 6, 11, 11))
    a = (np.triu(a, 1) + np.eye(11) / 100 + 1e-6 * np.eye(11, k=-10)).astype(dtype)
    b = (np.triu(b, 1) + b * np.eye(11) / 100).astype(dtype)
    solve_and_check(a, b)
    decompositions = tallies(capfd, lambda: hnp.eig(a, b, left=True))
    assert decompositions.get("certified", 0) + decompositions.get("by_qz", 0) > len(a)


def test_a_defective_eigenvalue_does_not_overflow(route, dtype):
    a, b = jordan(70).astype(dtype), np.eye(70, dtype=dtype)
    assert (solve_and_check(a, b) == 1).all()
    assert np.isinf(solve_and_check(b, a - b)).all()


def test_a_singular_pencil_has_nan_where_both_vanish(route):
    assert np.isnan(solve_and_check(*np.zeros((2, 3, 3)))).all()
    a, b = hidden(np.diag([1.0, 2, 3, 0]), np.diag([1.0, 1, 1, 0]))
    w = solve_and_check(a, b)
    assert np.isnan(w).sum() == 1 and worst_error(w, [1, 2, 3]) < 1e-12
    sort_and_check(a, b, "rhp")
    # Kronecker blocks, which share no null vector.
    shift, keep = np.eye(2, 3, 1), np.eye(2, 3)
    a, b = hidden(*(scipy.linalg.block_diag(x, x.T, y) for x, y in ((shift, 5), (keep, 1))))
    assert worst_error(solve_and_check(a, b), [5]) < 1e-10
    check_qz(a, b, *hnp.qz(a, b)).require()


@pytest.mark.parametrize(("of_a", "of_b"), [(500, -500), (-1000, -1000), (1019, 1019), (0, -1000)])
def test_extreme_scales(of_a, of_b, route):
    a, b = hidden(np.diag([1.0, 2, 3, 4]), np.eye(4))
    a, b, known = np.ldexp(a, of_a), np.ldexp(b, of_b), np.ldexp([1.0, 2, 3, 4], of_a - of_b)
    assert worst_error(hnp.eigvals(a, b), known) < 1e-14
    assert (
        worst_error(
            sort_and_check(a, b, lambda alpha, beta: alpha.real > known[1] * 1.1 * beta), known
        )
        < 1e-14
    )


@pytest.mark.parametrize("output", ["real", "complex"])
@pytest.mark.parametrize("sort", REGIONS)
def test_the_chosen_eigenvalues_come_first(sort, output, route):
    a, b = gaussian((2, 70, 70))
    b[:5] = 0
    w = sort_and_check(a, b, sort, output)
    chosen = REGIONS[sort](w)
    assert 0 < chosen.sum() < 70 and chosen[: chosen.sum()].all()
    assert np.isinf(w).sum() == 5 and worst_error(w, hnp.eigvals(a, b)) < 1e-11


def test_a_function_that_takes_half_of_a_pair_gets_both(route):
    w = sort_and_check(*gaussian((2, 20, 20)), lambda alpha, beta: alpha.imag < 0)
    assert (w[: (w.imag != 0).sum()].imag != 0).all() and w[-1].imag == 0


def test_close_pairs_are_swapped_stably_or_not_at_all(route):
    gaps = np.logspace(-16, 0, 33)[:, None, None]
    block = np.array([[0, 1e4], [-1e-4, 0]])
    a = np.block([[block, 1e4 * np.array([[1, -1], [1, 1]])], [0 * block, block]]) + gaps * np.diag(
        [1, 1, -1, -1]
    )
    b = np.broadcast_to(np.eye(4), a.shape)
    s, t, alpha, beta, q, z = found = hnp.ordqz(a, b)
    refused = np.isnan(beta[:, 0])
    assert all(np.isnan(x[refused]).all() for x in found) and not refused[-1]
    check_qz(*(x[~refused] for x in (a, b, s, t, q, z))).require()
    assert (alpha[-1, :2].real < 0).all()


def test_the_log_names_the_route(capfd):
    tame, stiff = gaussian((2, 40, 40)), orr_sommerfeld(41)
    hard = hidden(*np.triu(gaussian((2, 120, 120))))
    with hybrid.options(**ROUTES["fused"]):
        assert tallies(capfd, hnp.qz, *tame) == {"by_qz": 1}
    with hybrid.options(**ROUTES["panel"]):
        assert tallies(capfd, hnp.eigvals, *tame) == {"certified": 1}
        assert tallies(capfd, hnp.qz, *stiff)["certified"] == 1
        assert tallies(capfd, hnp.qz, *hard).items() >= {"retries": 1, "by_qz": 1}.items()
        check_qz(*hard, *hnp.qz(*hard)).require()
        solve_and_check(*hard)


def test_a_pencil_that_does_not_converge_gives_nan(method):
    with hybrid.options(parameters={"most_sweeps": 1}):
        a, b = KNOWN["cycle_in_b"]()[:2]
        assert all(np.isnan(x).all() for x in (*hnp.eig(a, b), *hnp.ordqz(a, b)))


@pytest.mark.parametrize("solve", [hnp.eig, hnp.qz, hnp.ordqz], ids=lambda f: f.__name__)
def test_a_member_does_not_depend_on_the_others(solve, route):
    a, b = gaussian((2, 4, 12, 12))
    clean = solve(a, b)
    a[1, 2, 3], b[2, 0, 0] = np.nan, np.inf
    a[3], b[3] = a[3] * 10.0 ** np.arange(12)[:, None], np.triu(b[3], 1)
    for found, expected in zip(solve(a, b), clean, strict=True):
        assert np.array_equal(found[0], expected[0]) and np.isnan(found[1:3]).all()
        assert not np.isnan(found[3]).any()


def test_batches_and_types_broadcast(face):
    a, b = gaussian((2, 1, 3, 3), np.float32), gaussian((4, 3, 3), np.complex128)
    values, v = face.eig(a, b, homogeneous_eigvals=True)
    check_generalized_eig(*np.broadcast_arrays(a.astype(complex), b), values, v).require()


def test_homogeneous_values_without_b():
    a = gaussian((2, 3, 3))
    values = hnp.eigvals(a, homogeneous_eigvals=True)
    assert np.array_equal(values, np.stack([hnp.eigvals(a), np.ones((2, 3))], axis=1))
    assert np.array_equal(values, hnp.eig(a, homogeneous_eigvals=True).eigenvalues)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3)])
def test_empty_shapes(shape):
    a = np.zeros(shape)
    assert [x.shape for x in hnp.eig(a, a, left=True)] == [shape[:-1], shape, shape]
    assert hnp.invariant_subspace(a, 0, b=a).basis.shape == (*shape[:-1], 0)


@pytest.mark.parametrize("name", ["eig", "eigvals", "qz", "ordqz", "polyeig"])
def test_errors_name_the_shapes(name):
    solve = getattr(hnp, name)
    with pytest.raises(ValueError, match=rf"{name} needs square .* got \(3, 3\) and \(4, 4\)"):
        solve(np.eye(3), np.eye(4))
    with pytest.raises(ValueError, match=r"broadcast, got \(2, 3, 3\) and \(5, 3, 3\)"):
        solve(np.ones((2, 3, 3)), np.ones((5, 3, 3)))


def test_bad_arguments():
    with pytest.raises(ValueError, match="output must be"):
        hnp.qz(np.eye(2), np.eye(2), "upper")
    with pytest.raises(ValueError, match="sort must be a function or one of lhp"):
        hnp.ordqz(np.eye(2), np.eye(2), "left")
    with pytest.raises(TypeError, match="a boolean for each eigenvalue"):
        hnp.ordqz(np.eye(2), np.eye(2), lambda alpha, beta: beta)


@pytest.mark.parametrize("kind", [np.float64, np.complex64])
def test_an_invariant_subspace_of_a_pencil(kind, route):
    a, b = (x.astype(kind) for x in hidden(np.diag([1.0, 5, 2, 4, 3, 1]), np.diag([1.0] * 5 + [0])))
    tolerance = 200 * np.finfo(kind).eps
    for which, chosen in ("SM", [1, 2]), ("LR", [4, 5]), (lambda w: -abs(w - 3.4), [3, 4]):
        basis, reduced, w = hnp.invariant_subspace(a, 2, b=b, which=which)
        assert basis.dtype == reduced.dtype == kind and np.isinf(w[2:]).sum() == 1
        np.testing.assert_allclose(a @ basis, b @ basis @ reduced, atol=tolerance)
        np.testing.assert_allclose(basis.conj().T @ basis, np.eye(2), atol=tolerance)
        assert worst_error(w[:2], chosen) < tolerance
    assert all(np.isnan(x).all() for x in hnp.invariant_subspace(a, 2, b=b, which="LM"))


def test_a_subspace_that_parts_a_pair_is_nan():
    a, b, _ = KNOWN["pair_and_infinite"]()
    assert all(np.isnan(x).all() for x in hnp.invariant_subspace(a, 1, b=b, which="SM"))
    assert np.isfinite(hnp.invariant_subspace(a, 2, b=b, which="SM").reduced).all()
