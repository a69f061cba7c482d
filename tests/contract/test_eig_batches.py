"""Batches of eig, by each of the routes that the resident method has for them."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_eig
from tests.support import eig_matrices as hard
from tests.support.eig import (
    SMALL_BLOCKS,
    assert_same_bits,
    left_vectors_alone,
    solve_and_check,
    spectral_distance,
)
from tests.support.log import logged
from tests.support.matrices import gaussian, haar, jordan, kahan, low_rank, rotated

# (parameters, order). Each order suits any device's shared memory.
ROUTES = {
    "thread": ({"fused_size": 64, "thread_size": 16}, 5),
    "warp": ({"fused_size": 64, "thread_size": 0}, 13),
    "block": ({"fused_size": 64, "thread_size": 0}, 37),
    "spilled": ({"fused_size": 64, "thread_size": 0, "shared_kib": 2}, 37),
    "merged": (SMALL_BLOCKS, 19),
}


@pytest.fixture(params=ROUTES)
def n(request):
    """The order of the matrices, with the options that send them down one route."""
    parameters, order = ROUTES[request.param]
    with hybrid.options(method="resident", host_threads=3, parameters=parameters):
        yield order


def hard_batch(n, dtype):
    even = n - 1
    members = [
        gaussian(n),
        np.zeros((n, n)),
        np.ones((n, n)),
        hard.cyclic(n),
        hard.ring_of_swaps(n, 1e-9),
        haar(n),
        np.eye(n, k=1) - np.eye(n, k=-1),
        jordan(n),
        rotated(jordan(n)),
        jordan(n, 0.0, corner=1e-30),
        np.tril(gaussian(n), -1),
        hard.frank(n),
        hard.grcar(n),
        kahan(n),
        hard.nearly_triangular(n, 1e-32),
        hard.hidden_triangular(n),
        hard.diagonally_similar(gaussian(n), 12),
        hard.with_eigenvalues(1.0 + np.arange(n) % 2),
        rotated(hard.padded(np.kron(np.eye(even // 2), [[0, -2], [2, 0]]), n)),
        low_rank(n, n, 2),
        gaussian(n) * float(np.finfo(dtype).max) ** 0.95,
        gaussian(n) * float(np.finfo(dtype).tiny) ** 0.9,
    ]
    return np.stack(members).astype(dtype)


@pytest.mark.contract
def test_hard_matrices_as_members_of_a_batch(n, dtype):
    solve_and_check(hard_batch(n, dtype), independence=True)


def test_lapack_matrix_types(n, dtype):
    solve_and_check(np.stack(list(hard.lapack_test_types(n, dtype).values())))


def assert_eigenvalues_of(a, found):
    for values, matrix in zip(found, a, strict=True):
        limit = 1000 * np.finfo(a.dtype).eps * np.linalg.norm(matrix)
        assert spectral_distance(values, np.linalg.eigvals(matrix)) <= limit


@pytest.mark.parametrize("fraction_of_range", [0.2, 0.8], ids=["squares_fit", "squares_overflow"])
def test_units_cost_the_eigenvalues_no_digits(n, fraction_of_range, dtype):
    a = gaussian((8, n, n), dtype)
    widest = int(fraction_of_range * np.finfo(dtype).maxexp)
    units = 2.0 ** np.random.default_rng(0).integers(0, widest, (8, n, 1))
    assert_eigenvalues_of(a, hnp.eigvals((a * units / units.mT).astype(dtype)))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_each_choice_of_vectors(n, dtype):
    a = gaussian((35, n, n), dtype)
    w, v = hnp.eig(a, balance=False)
    check_eig(a, w, v, balanced=False).require()
    w, u = left_vectors_alone(a)
    check_eig(a, w, left=u).require()
    assert_eigenvalues_of(a, hnp.eigvals(a))


@pytest.mark.contract
def test_a_member_depends_on_no_other(n):
    a = hard_batch(n, np.float64)
    clean = [np.asarray(x) for x in hnp.eig(a, left=True)]
    a[0, 1, 2], a[7, 0, 0] = np.nan, -np.inf
    spoiled = np.isin(np.arange(len(a)), [0, 7])
    for found, expected in zip(hnp.eig(a[::-1], left=True), clean, strict=True):
        found = np.asarray(found)[::-1]
        assert np.isnan(found[spoiled]).all()
        assert_same_bits([found[~spoiled]], [expected[~spoiled]])


def test_small_integer_matrices(n, dtype):
    """Exact zeros and ties give splits, defective blocks and stalled shifts."""

    @settings(max_examples=5)
    @given(arrays(np.int8, (22, n, n), elements=st.integers(-2, 2), fill=st.just(0)))
    def check(a):
        solve_and_check(a.astype(dtype))

    check()


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_many_tiny_matrices_of_signs(order, dtype):
    a = np.random.default_rng(order).integers(-1, 2, (2, 2000, order, order))
    with hybrid.options(method="resident"):
        solve_and_check((a[0] + 1j * a[1] if dtype.kind == "c" else a[0]).astype(dtype))


def workspace_bytes(a, capfd, **parameters):
    """Through JAX, since the copies of NumPy's arrays would count too."""
    with hybrid.options(method="resident", host_threads=4, parameters=parameters):
        results, numbers = logged(capfd, lambda: jax.block_until_ready(hybrid.eig(a)))
    check_eig(a, *results).require()
    return numbers["workspace"]


@pytest.mark.jax
@pytest.mark.parametrize(
    ("shape", "route"),
    [((150, 37, 37), {"fused_size": 64, "shared_kib": 2}), ((3, 170, 170), {"fused_size": 0})],
)
def test_a_batch_goes_in_chunks_that_fit_its_workspace(shape, route, capfd):
    a = gaussian(shape)
    limited = workspace_bytes(a, capfd, batch_workspace_mib=1, **route)
    assert limited < 1.2 * 2**20 < workspace_bytes(a, capfd, **route)
