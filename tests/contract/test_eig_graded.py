"""Each eigenvalue of a graded matrix is as accurate as LAPACK's, by all three QR iterations."""

import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_eig, check_schur
from tests.support import graded_matrices as graded
from tests.support.eig import SMALL_BLOCKS, assert_same_bits
from tests.support.eig_matrices import cyclic
from tests.support.graded_matrices import diffusion, envelope, reactions, springs
from tests.support.matrices import gaussian

ROUTES = {
    "auto": {},
    "host": {"method": "lapack"},
    "panel": {"method": "panel"},
    "fused": {"method": "resident", "parameters": {"fused_size": 512}},
    "multishift": {"method": "resident", "parameters": {"fused_size": 0}},
    "wide_window": {"method": "resident", "parameters": {"fused_size": 0, "deflation_window": 96}},
    "one_pass": {"method": "resident", "parameters": {"fused_size": 0, "one_pass_kib": 0}},
    "small_blocks": {"method": "resident", "parameters": SMALL_BLOCKS},
}


@pytest.fixture(params=ROUTES)
def iteration(request):
    with hybrid.options(**ROUTES[request.param]):
        yield


def allowed_error(a):
    """The contract's bound, and the eigenvalues. It asks nothing where LAPACK loses its digits."""
    expected, eps = graded.by_bisection(a), np.finfo(a.dtype).eps
    of_lapack = graded.relative_error(scipy.linalg.eigvals(a), expected)
    return (100 * max(of_lapack, len(a) * eps) if of_lapack < eps**0.5 else np.inf), expected


# Each loses its digits without one of the safeguards.
CASES = {
    "slow_to_converge": (diffusion(envelope("falling", 64, 20)), np.float64),
    "slower_to_converge": (diffusion(envelope("falling", 130, 18)), np.complex128),
    "bulge_underflows": (springs(envelope("rising", 12, 20)), np.float32),
    "far_from_normal": (reactions(envelope("falling", 100, 20)), np.float64),
    "large_ones_climb": (reactions(envelope("rising", 100, 30)), np.complex128),
    "steep": (diffusion(envelope("falling", 6, 60)), np.complex128),
    "steep_valley": (springs(envelope("valley", 12, 40)), np.complex128),
    "two_boundary_layers": (diffusion(envelope("valley", 100, 20)), np.float64),
    "small_ones_behind_a_peak": (springs(envelope("bell", 176, 9)), np.float64),
    "far_from_normal_peak": (reactions(envelope("lopsided", 77, 15, 0.35)), np.float64),
    "upwind": (reactions(np.ones(70), 0.1), np.float64),
    "upwind_and_falling": (reactions(envelope("falling", 120, 3), 0.3), np.float64),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.contract] * ("_to_" not in name)) for name in CASES],
)
def test_small_eigenvalues_keep_their_digits(name, iteration):
    a = graded.in_type(*CASES[name])
    eps = np.finfo(a.dtype).eps
    batch = np.stack([a, gaussian(len(a), a.dtype), a])
    w, v = hnp.eig(batch)
    check_eig(batch, w, v).require()
    bound, expected = allowed_error(a)
    assert graded.relative_error(w[2], expected) <= min(bound, eps**0.5)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_large_eigenvalue_waits_for_the_small_ones_below_it(dtype):
    """With two shifts there are many windows, and in some a large one converges first."""
    with hybrid.options(method="resident", parameters={"shifts": 2}):
        for decades in range(40, 50):
            a = graded.in_type(reactions(envelope("falling", 130, decades)), dtype)
            assert graded.relative_error(hnp.eigvals(a), graded.by_bisection(a)) <= 1e-7


def test_a_rising_matrix_is_turned_back(method, dtype):
    """Its first and last eigenvalues stand apart, so the part that is turned lies off centre."""
    a = np.triu(gaussian(45, dtype))
    a[1:41, 1:41] = graded.in_type(springs(envelope("rising", 40, 12)), dtype)
    check_schur(a, *hnp.schur(a)).require()
    w, u, v = hnp.eig(a, left=True)
    check_eig(a, w, v, left=u).require()


# On both sides of each order at which a route changes.
ORDERS = [7, 9, 12, 13, 16, 17, 32, 33, 64, 65, 96, 97]
LARGE_ORDERS = [128, 129, 192, 193, 256, 257]


@pytest.mark.parametrize(
    "n", ORDERS + [pytest.param(n, marks=pytest.mark.thorough) for n in LARGE_ORDERS]
)
def test_random_graded_matrices_against_bisection(n, dtype):
    rng = np.random.default_rng([n, dtype.num])
    most_decades = 20 if np.finfo(dtype).bits == 32 else 60
    makers = [springs, diffusion, reactions, lambda sizes: graded.scattered(sizes, rng)]
    cases = []
    for shape in ("falling", "rising", "peaked"):
        for make in makers:
            decades = rng.uniform(2, 8 if shape == "peaked" else most_decades)
            a = graded.in_type(make(envelope(shape, n, decades, rng.uniform(0.2, 0.8))), dtype)
            cases.append((a, *allowed_error(a)))
    matrices, bounds, expected = map(np.array, zip(*cases, strict=True))
    assert np.isfinite(bounds).sum() >= 3
    for route in ("auto", "host", "fused", "multishift"):
        with hybrid.options(**ROUTES[route]):
            found = np.asarray(hnp.eigvals(matrices))
        errors = np.array(list(map(graded.relative_error, found, expected)))
        assert (errors <= bounds).all(), route


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(63, "float32"), (64, "complex128"), (201, "complex64"), (300, "float64")],
)
def test_tails_that_underflow_converge(n, dtype, iteration):
    a = graded.hopping_under_bell(n, dtype)
    w = np.sort_complex(np.asarray(hnp.eigvals(a)))
    assert abs(w - scipy.linalg.eigvalsh(a.astype(complex))).max() <= n * np.finfo(dtype).eps


@pytest.mark.parametrize("n", [12, 40])
def test_entries_of_every_size_converge(n, dtype, iteration):
    """Some of these need the last resort."""
    decades = -np.log10(np.finfo(dtype).tiny) * np.random.default_rng(0).random((50, n, n))
    a = (np.triu(gaussian(decades.shape, dtype), -1) * 10.0**-decades).astype(dtype)
    check_eig(a, *hnp.eig(a, balance=False), balanced=False).require()


@pytest.mark.contract
@pytest.mark.parametrize(
    ("route", "n"), [("host", 24), ("fused", 6), ("fused", 24), ("fused", 40), ("small_blocks", 24)]
)
def test_a_member_that_reaches_the_bound_is_nan_alone(route, n):
    nearly_triangular = np.diag(np.arange(1.0, n + 1)) + 1e-7 * np.triu(gaussian(n), -1)
    # Plain shifts leave a cyclic matrix as it is, and exceptional ones come after the fifth sweep.
    a = np.stack([nearly_triangular, cyclic(n), nearly_triangular.T])
    with hybrid.options(**ROUTES[route]):
        unbounded = [np.asarray(x) for x in hnp.eig(a, left=True)]
        parameters = ROUTES[route].get("parameters", {}) | {"most_sweeps": 5}
        with hybrid.options(parameters=parameters):
            bounded = [np.asarray(x) for x in hnp.eig(a, left=True)]
    for found, expected in zip(bounded, unbounded, strict=True):
        assert np.isnan(found[1]).all()
        assert np.isfinite(expected).all()
        assert_same_bits([found[::2]], [expected[::2]])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((5, 14, 14), "complex128"),
        ((3, 30, 30), "float32"),
        pytest.param((100, 100), "float64", marks=pytest.mark.contract),
        ((3, 150, 150), "complex64"),
    ],
)
def test_eigvals_has_the_bits_of_eig(shape, dtype, iteration):
    a = gaussian(shape, dtype)
    assert_same_bits([hnp.eigvals(a)] * 2, [hnp.eig(a)[0], hnp.eig(a, left=True)[0]])


def test_scarce_shared_memory_changes_the_team_for_eigvals_too():
    a = gaussian((3, 20, 20))
    with hybrid.options(method="resident", parameters={"shared_kib": 6}):
        assert_same_bits([hnp.eigvals(a)], [hnp.eig(a, left=True)[0]])
