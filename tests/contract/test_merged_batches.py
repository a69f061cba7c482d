"""Batches whose members advance together, and the kernels that take small Schur forms whole."""

import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_hessenberg, check_schur, check_sqrtm, check_svd, check_sylvester
from hybrid._core import host_arrays
from tests.support import eig_matrices as hard
from tests.support.eig import SMALL_BLOCKS, assert_same_bits, spectral_distance
from tests.support.log import logged
from tests.support.matrices import gaussian, haar, jordan, low_rank, rotated

STAGED = SMALL_BLOCKS | {"jacobi_size": 0}
# (parameters, order)
ROUTES = {
    "thread": ({"fused_size": 64, "thread_size": 16}, 5),
    "warp": ({"fused_size": 64, "thread_size": 0}, 13),
    "block": ({"fused_size": 64, "thread_size": 0}, 37),
    "merged": (STAGED, 19),
    "chunks": (STAGED | {"batch_members": 3, "batch_groups": 1, "batch_gemm_size": 8}, 19),
}
CALLS = {
    "hessenberg": lambda a: hnp.hessenberg(a, calc_q=True),
    "schur": hnp.schur,
    "sorted": lambda a: hnp.schur(a, sort="lhp")[:2],
    "sqrtm": lambda a: [hnp.sqrtm(a)],
    "sylvester": lambda a: [hnp.solve_sylvester(a, 9 * np.eye(3) + gaussian(3), a[..., :3])],
    "svd": hnp.svd,
}


@pytest.fixture(params=ROUTES)
def n(request):
    parameters, order = ROUTES[request.param]
    with hybrid.options(method="resident", host_threads=3, parameters=parameters):
        yield order


def members(n, dtype):
    """They take very different numbers of steps."""
    others = [
        np.zeros((n, n)),
        hard.cyclic(n),
        hard.ring_of_swaps(n, 1e-9),
        hard.hidden_triangular(n),
        hard.diagonally_similar(gaussian(n), 6),
        rotated(jordan(n, 4.0)),
        haar(n),
        low_rank(n, n, 2),
    ]
    return np.array([*gaussian((2, n, n), dtype), *others]).astype(dtype)


@pytest.mark.contract
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_members_meet_the_contract(n, dtype):
    a = members(n, dtype)
    check_hessenberg(a, *hnp.hessenberg(a, calc_q=True)).require()
    check_schur(a, *hnp.schur(a)).require()
    check_schur(a, *hnp.schur(a, sort="lhp")[:2]).require()
    check_sqrtm(a, hnp.sqrtm(a)).require()
    b = np.broadcast_to(gaussian(n, dtype, seed=5), a.shape)
    check_sylvester(a, b, b, hnp.solve_sylvester(a, b, b)).require()
    check_svd(a, *hnp.svd(a)).require()


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_members_have_the_right_values(n, dtype):
    a, b, x = (gaussian((4, n, n), dtype, seed=seed) for seed in range(3))
    b += 3 * n**0.5 * np.eye(n)
    tolerance = 100 * n * np.finfo(dtype).eps
    np.testing.assert_allclose(hnp.solve_sylvester(a, b, a @ x + x @ b), x, atol=tolerance)
    np.testing.assert_allclose(hnp.sqrtm(b @ b), b, atol=tolerance * n**0.5)
    np.testing.assert_allclose(hnp.svd(a)[1], np.linalg.svdvals(a), atol=tolerance)
    for matrix, t, _, sdim in zip(a, *hnp.schur(a, sort="lhp"), strict=True):
        w = np.linalg.eigvals(matrix.astype(complex))
        assert spectral_distance(np.linalg.eigvals(t), w) <= tolerance
        np.testing.assert_array_equal(t.diagonal().real < 0, np.arange(n) < sdim)


@pytest.mark.parametrize("name", CALLS)
def test_a_member_depends_on_no_other(n, name):
    a = members(n, np.float64)
    clean = CALLS[name](a)
    a[0, 1, 2], a[7, 0, 0] = np.nan, -np.inf
    spoiled = np.isin(np.arange(len(a)), [0, 7])
    for found, expected in zip(CALLS[name](a[::-1]), clean, strict=True):
        assert np.isnan(found[::-1][spoiled]).all()
        assert_same_bits([found[::-1][~spoiled]], [expected[~spoiled]])


@pytest.mark.parametrize("operation", ["eig", "schur", "svd"])
def test_launches_do_not_grow_with_the_batch(operation, capfd):
    def launches(count):
        with hybrid.options(method="resident", parameters=STAGED):
            _, numbers = logged(capfd, lambda: getattr(hnp, operation)(gaussian((count, 30, 30))))
        return numbers["launches"]

    assert launches(64) < 2 * launches(4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "parameters",
    [
        {"fused_size": 64},
        *(
            {"fused_size": 0, "sylvester_tile": t, "sylvester_block": b}
            for t, b in [(1, 1), (2, 5)]
        ),
        {"fused_size": 0, "sylvester_tile": 3},
    ],
    ids=str,
)
def test_no_tile_parts_a_real_forms_pair(parameters, dtype):
    r, s = (
        scipy.linalg.schur(gaussian((k, k), dtype) + 6 * np.eye(k, dtype=dtype))[0]
        for k in (14, 11)
    )
    assert r.diagonal(-1).any() and not r.diagonal(-1)[::2].all()
    y = gaussian((14, 11), dtype)
    with hybrid.options(method="resident", parameters=parameters):
        (found,) = host_arrays.solve("triangular_sylvester", [r @ y + y @ s, r, s], {})
    np.testing.assert_allclose(found, y, atol=50 * np.finfo(dtype).eps)
