"""hessenberg and schur: the contract, and sorting."""

import jax
import jax.scipy.linalg
import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_hessenberg, check_schur
from tests.support import eig_matrices as hard
from tests.support.eig import (
    FACES_METHODS_AND_TYPES,
    SMALL_BLOCKS,
    N,
    assert_same_bits,
    spectral_distance,
)
from tests.support.matrices import gaussian, haar, jordan, low_rank, rotated
from tests.support.schur import lapack_hessenberg, reducible_batch

REGIONS = {
    "lhp": lambda w: w.real < 0,
    "rhp": lambda w: w.real >= 0,
    "iuc": lambda w: abs(w) <= 1,
    "ouc": lambda w: abs(w) > 1,
}


@pytest.fixture(autouse=True)
def small_blocks():
    with hybrid.options(parameters=SMALL_BLOCKS):
        yield


def hard_batch(dtype):
    a, huge = gaussian(N, dtype), 2.0 ** (np.finfo(dtype).maxexp - 24)
    poisoned = [np.where(np.eye(N, k=-30), bad, a) for bad in (np.nan, np.inf)]
    others = [
        rotated(jordan(N)),
        hard.cyclic(N),
        hard.ring_of_swaps(N, 1e-9),
        hard.hidden_triangular(N),
        hard.grcar(N),
        haar(N),
        low_rank(N, N, 3),
        np.zeros((N, N)),
        np.ones((N, N)),
    ]
    return np.array([a, a * huge, a / huge, *poisoned, *others]).astype(dtype)


def diagonal_eigenvalues(t):
    """In the order of the form's rows."""
    t = np.asarray(t, complex)
    w = t.diagonal().copy()
    for i in np.flatnonzero(t.diagonal(-1)):
        w[i : i + 2] = np.linalg.eigvals(t[i : i + 2, i : i + 2])
    return w


def assert_sorted(a, result, predicate):
    t, z, sdim = result
    check_schur(a, t, z).require()
    assert sdim == predicate(np.linalg.eigvals(a)).sum()
    np.testing.assert_array_equal(predicate(diagonal_eigenvalues(t)), np.arange(len(a)) < sdim)


@FACES_METHODS_AND_TYPES
def test_the_contract_holds_on_hard_matrices(method, dtype, face):
    a = hard_batch(dtype)
    with hybrid.options(method=method):
        reduced, plain = face.hessenberg(a, True), face.schur(a)
        t, z, sdim = face.schur(a, sort="lhp")
    check_hessenberg(a, *reduced).require()
    check_schur(a, *plain).require()
    check_schur(a, t, z).require()
    half = (np.linalg.eigvals(a[0]).real < 0).sum()
    assert list(np.asarray(sdim)[:5]) == [half, half, half, 0, 0]


def test_a_real_matrix_has_a_complex_form(face):
    a = hard_batch(np.float32)
    t, z = face.schur(a, "complex")
    assert t.dtype == np.complex64
    check_schur(a, t, z).require()


@pytest.mark.contract
def test_sorting_repeats_its_bits():
    a = gaussian(N, np.complex64)
    with hybrid.options(method="resident"):
        result = hnp.schur(a, sort="rhp")
        assert_same_bits(result, hnp.schur(a, sort="rhp"))
    assert_sorted(a, result, REGIONS["rhp"])


@pytest.mark.parametrize("name", REGIONS)
def test_the_named_regions_are_those_of_scipy(name):
    a = gaussian(N) / 5
    assert_sorted(a, hnp.schur(a, sort=name), REGIONS[name])
    on_the_borders = np.diag(np.resize([0.0, 1.0, -1.0, 2.0], N))
    expected = scipy.linalg.schur(on_the_borders, sort=name)[2]
    assert hnp.schur(on_the_borders, sort=name).sdim == expected


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_threads_share_the_rows_and_columns_outside_the_windows(dtype):
    a = gaussian(150, dtype)  # Two whole strips of the host's update, and a part.
    with hybrid.options(method="panel", host_threads=3, parameters=SMALL_BLOCKS):
        result = hnp.schur(a, sort="lhp")
        assert_same_bits(result, hnp.schur(a, sort="lhp"))
    assert_sorted(a, result, REGIONS["lhp"])


@pytest.mark.parametrize("window", [5, 64])
def test_the_smallest_and_largest_windows(window):
    a = gaussian(150)
    with hybrid.options(method="resident", parameters={"reorder_window": window}):
        assert_sorted(a, hnp.schur(a, sort="lhp"), REGIONS["lhp"])


def test_only_a_complex_form_parts_a_pair():
    a = gaussian(N)
    assert_sorted(a, hnp.schur(a, sort=lambda w: w.imag > 2), lambda w: abs(w.imag) > 2)
    assert_sorted(a, hnp.schur(a, "complex", sort=lambda w: w.imag > 2), lambda w: w.imag > 2)


@pytest.mark.jax
def test_a_predicate_may_be_traced():
    def above(height, output):
        return hybrid.schur(a, output, sort=lambda w: w.imag > height)

    a, heights = gaussian(N), np.array([2.0, 99.0])
    real, complex_ = jax.jit(jax.vmap(lambda h: (above(h, "real"), above(h, "complex"))))(heights)
    for i, height in enumerate(heights):
        assert_sorted(a, [x[i] for x in real], lambda w, h=height: abs(w.imag) > h)
        assert_sorted(a, [x[i] for x in complex_], lambda w, h=height: w.imag > h)


def test_blocks_without_a_stable_swap_give_nan(face):
    a = np.array(
        [
            [4.37488416e-06, 7.31393085e-07, -2.30165341e-03, 1.40950995e-02],
            [-1.25845526e01, 4.37488416e-06, 1.17530396e-02, 5.63771464e-03],
            [0, 0, -4.37488416e-06, 3.72418707e-08],
            [0, 0, -2.47148736e02, -4.37488416e-06],
        ]
    )
    with pytest.raises(np.linalg.LinAlgError, match="could not be separated"):
        scipy.linalg.schur(a, sort="lhp")
    t, z, sdim = face.schur(a, sort="lhp")
    assert np.isnan(t).all() and np.isnan(z).all() and sdim == 0
    assert_sorted(a, face.schur(a, "complex", sort="lhp"), REGIONS["lhp"])


def test_isolated_eigenvalues_are_exact():
    a = np.tril(gaussian(N))
    assert spectral_distance(np.diag(hnp.schur(a).t), np.diag(a)) == 0


@pytest.mark.parametrize("n", [2, 3, 10])
def test_hessenberg_agrees_with_lapack(n, method, dtype):
    a = reducible_batch(n, dtype)
    h, q = map(np.asarray, hnp.hessenberg(a, calc_q=True))
    packed, _, expected_q = zip(*map(lapack_hessenberg, a), strict=True)
    assert not np.diagonal(h, -1, 1, 2).imag.any()
    np.testing.assert_allclose(h, np.triu(packed, -1), atol=1000 * np.finfo(dtype).eps)
    np.testing.assert_allclose(q, expected_q, atol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("kind", [np.complex64, np.complex128])
def test_a_tiny_subdiagonal_entry_becomes_real_and_keeps_its_size(method, kind):
    a, limits = np.triu(gaussian(3, kind)), np.finfo(kind)
    a[1, 0], a[2, 1] = (3 + 4j) * limits.tiny * 16, (3 - 4j) * limits.tiny**0.75
    h, q = hnp.hessenberg(a, calc_q=True)
    check_hessenberg(a, h, q).require()
    below = np.diag(np.asarray(h), -1)
    assert not below.imag.any()
    np.testing.assert_allclose(abs(below), abs(np.diag(a, -1)), rtol=20 * limits.eps)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (1, 1), (2, 2)])
def test_the_smallest_shapes(shape, face):
    a = gaussian(shape)
    with hybrid.options(method="panel"):
        reduced, (t, z, sdim) = face.hessenberg(a, True), face.schur(a, "complex", sort="rhp")
    check_hessenberg(a, *reduced).require()
    check_schur(a, t, z).require()
    np.testing.assert_array_equal(sdim, (np.linalg.eigvals(a).real >= 0).sum(-1), strict=False)


def test_bad_arguments(face):
    with pytest.raises(ValueError, match="square"):
        face.hessenberg(np.ones((2, 3)))
    with pytest.raises(ValueError, match="'real' or 'complex'"):
        face.schur(np.eye(2), "imaginary")
    for sort in ("left", True):
        with pytest.raises(ValueError, match="lhp, rhp, iuc, ouc"):
            face.schur(np.eye(2), sort=sort)
    with pytest.raises(TypeError, match="one boolean"):
        face.schur(np.eye(2), sort=lambda w: w.real)


@pytest.mark.contract
@pytest.mark.parametrize(
    ("dtype", "bulges", "window"), [("float64", 16, 96), ("complex64", 7, 45), ("float64", 1, 8)]
)
def test_chains_of_any_length(dtype, bulges, window):
    a = gaussian(130, dtype)
    chain = {"chain_bulges": bulges, "chase_window": window}
    with hybrid.options(
        method="resident", parameters=chain | {"deflation_window": 40, "shifts": 4 * bulges}
    ):
        check_schur(a, *hnp.schur(a)).require()


@pytest.mark.parametrize(("dtype", "width"), [("float64", 128), ("complex128", 256)])
def test_wide_panels(dtype, width):
    """On a GPU their sums are relayed, and the wider one's factors outgrow shared memory."""
    a = gaussian(400, dtype)
    with hybrid.options(method="resident", parameters={"panel_width": width}):
        check_hessenberg(a, *hnp.hessenberg(a, True)).require()
