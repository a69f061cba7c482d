"""sqrtm and solve_sylvester."""

import functools

import jax
import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_sqrtm, check_sylvester
from hybrid._core import host_arrays
from tests.support.derivatives import assert_close
from tests.support.eig import FACES_METHODS_AND_TYPES, SMALL_BLOCKS, N
from tests.support.matrices import gaussian, jordan, low_rank, rotated


def extreme(dtype):
    return 2.0 ** (np.finfo(dtype).maxexp - 15)


@FACES_METHODS_AND_TYPES
def test_sqrtm_meets_the_contract(method, dtype, face):
    a, huge = gaussian(N, dtype), extreme(dtype)
    singular = [np.zeros((N, N)), np.ones((N, N)), low_rank(N, N, 3)]
    repeated = [rotated(jordan(N, 4.0)), rotated(np.diag(np.resize([-1.0, 4.0], N)))]
    matrices = np.array([a, a * huge, a / huge, *singular, *repeated, a * np.inf]).astype(dtype)
    with hybrid.options(method=method, parameters=SMALL_BLOCKS):
        x = np.asarray(face.sqrtm(matrices))
    assert np.isfinite(x[:-1]).all()
    check_sqrtm(matrices, x).require()
    assert np.linalg.norm(x[0] @ x[0] - a) <= 20 * N * np.finfo(dtype).eps * np.linalg.norm(a)
    assert np.linalg.eigvals(x[0]).real.min() >= -1e-4


@FACES_METHODS_AND_TYPES
def test_solve_sylvester_meets_the_contract(method, dtype, face):
    huge = extreme(dtype)
    scales = [
        (1, 1, 1),
        (huge, huge, huge),
        (1 / huge,) * 3,
        (huge, 1 / huge, 99),
        (0, 1, huge / 99),
    ]
    scales += [(np.nan, 1, 1), (1, np.inf, 1), (1, 1, np.inf)]
    shapes = [(N, N), (30, 30), (N, 30)]
    a, b, q = (
        np.array([row[i] * gaussian(shapes[i], dtype, seed=i) for row in scales]) for i in range(3)
    )
    with hybrid.options(method=method, parameters=SMALL_BLOCKS):
        x = face.solve_sylvester(a, b, q)
    assert np.isfinite(np.asarray(x)[:5]).all()
    assert check_sylvester(a, b, q, x).require().residual <= 20


@pytest.mark.contract
@pytest.mark.parametrize("tile", [5, 32, 64])
def test_waves_of_many_tiles_and_of_large_ones(tile):
    a, b = gaussian(70), gaussian(70, seed=1)
    parameters = {"fused_size": 0, "sylvester_block": 1024, "sylvester_tile": tile}
    with hybrid.options(method="resident", parameters=parameters):
        assert_close(hnp.sqrtm(a), scipy.linalg.sqrtm(a), 1e-11)
        assert_close(hnp.solve_sylvester(a, b, b), scipy.linalg.solve_sylvester(a, b, b), 1e-10)
        x = hnp.solve_discrete_lyapunov(a / 20, b)
    assert_close(x - a @ x @ a.T / 400, b, 1e-12)


@pytest.mark.contract
@pytest.mark.parametrize("orders", [(2, 1), (1, 2), (1, 1, 1, 2), (2,)], ids=str)
def test_real_forms_with_any_pattern_of_pairs(orders):
    """Lone eigenvalues between pairs make the most cells of a tile."""
    blocks = {1: [[3.0]], 2: [[1.0, 4], [-5, 1]]}
    t = scipy.linalg.block_diag(*(blocks[order] for order in orders * 32))[:62, :62]
    t, y = t + np.triu(gaussian(62), 2) / 8, gaussian((2, 62, 62), seed=1)
    forms = np.stack([t, t[::-1, ::-1].T])
    with hybrid.options(method="resident", parameters={"sylvester_tile": 32, "fused_size": 64}):
        (found,) = host_arrays.solve(
            "triangular_sylvester", [forms @ y + y @ forms, forms, forms], {}
        )
    assert_close(found, y, 1e-13)


def test_known_roots(face):
    cases = [
        ([[4, 1, 0], [0, 4, 0], [0, 0, -9]], [[2, 0.25, 0], [0, 2, 0], [0, 0, 3j]]),
        # The small block is far below the rounding errors of the large one.
        ([[2.0**80, 0, 0], [0, 4, 5], [0, 0, 9]], [[2.0**40, 0, 0], [0, 2, 1], [0, 0, 3]]),
        (jordan(3, 0.0), np.full((3, 3), np.nan)),
    ]
    matrices, roots = map(np.array, zip(*cases, strict=True))
    np.testing.assert_allclose(face.sqrtm(matrices), roots, rtol=1e-15)


def test_nearly_defective_matrices_meet_the_contract():
    blocks = [jordan(8, w, corner) for w in (1e-3, 0.1, -0.1) for corner in np.logspace(-20, 0, 11)]
    a = np.array(blocks + [rotated(block) for block in blocks])
    check_sqrtm(a, hnp.sqrtm(a)).require()


def test_an_eigenvalue_shared_within_rounding_gives_nan(face):
    w = np.arange(1.0, 7)
    shared = [(rotated(np.diag(w)), rotated(np.diag(9 * w - 12), seed)) for seed in range(4)]
    apart = [(rotated(np.diag(w)), np.diag(9 * w - 12 + 1e-11)), (np.diag(10 ** (-9 * w)),) * 2]
    a, b = map(np.array, zip(*shared, *apart, strict=True))
    q = np.ones_like(a)
    solve = functools.partial(face.solve_sylvester, a, b)
    results = np.array(jax.jvp(solve, [q], [q]) if face is hybrid else [solve(q)])
    x = results[0]
    assert np.isnan(results[:, :4]).all()
    assert np.isfinite(x[4]).all()
    np.testing.assert_allclose(x[5], 1 / (np.diag(a[5])[:, None] + np.diag(b[5])), rtol=1e-14)
    check_sylvester(a, b, q, x).require()


@pytest.mark.parametrize("n", [3, 20, 60])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_shared_eigenvalue_is_noticed_at_any_order(n, dtype):
    w = np.arange(1.0, n + 1)
    a = np.array([rotated(np.diag(w), seed) for seed in range(40)], dtype)
    b = np.array([rotated(np.diag([-w[i % n], *w[1:]]), 40 + i) for i in range(40)], dtype)
    assert np.isnan(hnp.solve_sylvester(a, b, np.ones_like(a))).all()


def test_types_are_promoted_and_batches_broadcast(face):
    a, b = np.array([[1, 2], [3, 4]]), gaussian((3, 1, 5, 5), np.float32)
    q = gaussian((4, 2, 5), np.complex128)
    x = np.asarray(face.solve_sylvester(a, b, q))
    assert x.shape == (3, 4, 2, 5)
    operands = [np.broadcast_to(y, (3, 4, *y.shape[-2:])).astype(complex) for y in (a, b, q)]
    check_sylvester(*operands, x).require()


def test_singular_empty_and_mismatched_equations(face):
    assert np.isnan(face.solve_sylvester(np.eye(2), -np.eye(1), np.ones((2, 1)))).all()
    assert face.solve_sylvester(np.eye(2), np.eye(0), np.ones((2, 0))).shape == (2, 0)
    assert face.sqrtm(np.eye(0)).shape == (0, 0)
    with pytest.raises(ValueError, match=r"got \(2, 2\), \(3, 3\) and \(3, 2\)"):
        face.solve_sylvester(np.eye(2), np.eye(3), np.ones((3, 2)))
