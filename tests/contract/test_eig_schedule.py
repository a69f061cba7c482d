"""What the large solver puts off or cuts short changes no result."""

import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_eig, check_hessenberg, check_schur
from tests.support.eig import SMALL_BLOCKS, N, assert_same_bits, spectral_distance
from tests.support.eig_matrices import hidden_triangular, padded
from tests.support.log import logged
from tests.support.matrices import gaussian

# Windows in which a lull can occur, and several sweeps in flight at order 150.
PIPELINE = {
    "fused_size": 0,
    "deflation_window": 20,
    "shifts": 12,
    "chase_window": 24,
    "chain_bulges": 4,
    "overlap_ticks": 1,
}


def assert_near_lapack(w, a):
    """For Gaussian matrices, whose eigenvalues are well conditioned."""
    bound = 100 * np.finfo(a.dtype).eps * np.linalg.norm(a)
    assert spectral_distance(w, scipy.linalg.eigvals(a.astype(complex))) <= bound


@pytest.mark.contract
def test_searches_that_end_at_a_lull_lose_no_eigenvalue(dtype, capfd):
    a = gaussian(150, dtype)
    with hybrid.options(method="resident", parameters=PIPELINE):
        (w, v), log = logged(capfd, lambda: hnp.eig(a))
        assert_same_bits([hnp.eigvals(a)], [w])
    assert 0 < log["brief_searches"] < log["windows"]
    check_eig(a, w, v).require()
    assert_near_lapack(w, a)


def test_a_graded_matrix_has_its_windows_searched_whole(capfd):
    a = gaussian(150) * np.logspace(0, -30, 150)
    with hybrid.options(method="resident", parameters=PIPELINE):
        _, log = logged(capfd, lambda: hnp.eigvals(a, balance=False))
    assert log["windows"] > 5 and "brief_searches" not in log


def test_a_tiny_first_row_alone_does_not_make_windows_narrow(capfd):
    """A stiff pencil's quotient has one."""
    falling = gaussian(150) * np.logspace(0, -6, 150)[:, None]
    windows = []
    for first in (1, 1e-8):
        a = falling * np.r_[first, np.ones(149)]
        with hybrid.options(method="resident", parameters=PIPELINE):
            windows.append(logged(capfd, lambda a=a: hnp.eigvals(a, balance=False))[1]["windows"])
    assert windows[1] == pytest.approx(windows[0], rel=0.25)


@pytest.mark.parametrize("seed", range(12))
def test_sweeps_that_start_late_find_their_block(seed):
    """The matrix splits at random rows, so a sweep's first row changes while its shifts wait."""
    rng = np.random.default_rng(seed)
    a = scipy.linalg.hessenberg(gaussian(200, [np.float64, np.complex128][seed % 2], seed))
    rows = rng.integers(1, 200, 3)
    a[rows, rows - 1] *= [0, 1e-17, 1e-12]
    sizes = {
        "deflation_window": rng.integers(12, 25),
        "shifts": rng.integers(4, 17),
        "chase_window": rng.integers(8, 25),
        "sweeps_in_flight": rng.integers(1, 9),
        "overlap_ticks": rng.integers(0, 4),
    }
    with hybrid.options(method="resident", parameters=PIPELINE | sizes):
        t, z = hnp.schur(a)
    check_schur(a, t, z).require()


def unevenly_reducible(dtype):
    """Balancing leaves all, a part and none of them to reduce."""
    members = gaussian(N, dtype), padded(gaussian(N - 9), N), hidden_triangular(N)
    return np.stack(members).astype(dtype)


@pytest.mark.contract
@pytest.mark.parametrize("how", ["panel", "resident"])
def test_q_formed_late_is_the_same_q(how, dtype):
    batch = unevenly_reducible(dtype)
    found = []
    for late_q in (0, 1):
        parameters = SMALL_BLOCKS | {"late_q": late_q, "reflector_block": 7}
        with hybrid.options(method=how, parameters=parameters):
            found.append(hnp.hessenberg(batch, calc_q=True))
            check_eig(batch, *hnp.eig(batch)).require()
    (h, q), (same_h, late) = found
    assert_same_bits([h], [same_h])
    assert 0 < abs(late - q).max() <= N * np.finfo(dtype).eps


@pytest.mark.contract
@pytest.mark.parametrize("how", ["panel", "resident"])
def test_one_pass_over_both_sides_gives_the_same_form(how, dtype):
    batch = unevenly_reducible(dtype)
    found = []
    for kib in (1 << 30, 0):
        with hybrid.options(method=how, parameters=SMALL_BLOCKS | {"one_pass_kib": kib}):
            h, q = hnp.hessenberg(batch, calc_q=True)
            check_hessenberg(batch, h, q).require()
            check_eig(batch, *hnp.eig(batch)).require()
        found.append(h[0])
    assert 0 < abs(found[1] - found[0]).max() <= np.finfo(dtype).eps ** 0.5 * N
