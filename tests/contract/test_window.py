"""The host's QR iteration and early deflation, with each instruction set.

The matrices are Hessenberg and are not balanced, so that they reach that code as they are.
"""

import hashlib

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_eig
from tests.support.eig import N
from tests.support.eig_matrices import cyclic, grcar, ring_of_swaps
from tests.support.matrices import gaussian, grading
from tests.support.processes import run_python

DTYPES = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
# A window that spans several vectors and ends inside one, at every vector width.
WINDOWS = {"deflation_window": 19, "shifts": 12}


def hessenberg(n, dtype, seed=0):
    return np.triu(gaussian(n, np.promote_types(dtype, np.float64), seed), -1)


def decades(dtype):
    return int(-np.log10(np.finfo(dtype).tiny))


def solve(matrices, dtype):
    a = np.array(matrices).astype(dtype)
    w, v = hnp.eig(a, balance=False)
    check_eig(a, w, v, balanced=False).require()
    return np.asarray(w)


def relative_error(found, expected):
    return (abs(found[:, None] - expected).min(axis=0) / abs(expected)).max()


def hard_windows(dtype):
    h = hessenberg(N, dtype)
    steep = grading(N, decades(dtype) + 5)
    clustered = np.eye(N) + 10 * np.finfo(dtype).eps * h
    close_pairs = np.kron(np.eye(N), [[1, 1], [-1e-9, 1]])[:N, :N] + np.triu(h, 2)
    ring = ring_of_swaps(N, 1e-9)
    return [h, h * steep, h * steep[::-1], clustered, close_pairs + 1e-7 * np.eye(N, k=-1),
            np.round(h), cyclic(N), grcar(N), ring]  # fmt: skip


def long_rows():
    """Large enough that sweeps defer rows' updates. One splits, and one is graded."""
    n = 139
    h, split = hessenberg(n, float), hessenberg(n, float, seed=1)
    split[[37, 64, 101], [36, 63, 100]] = 0
    return [h, split, h * grading(n, 12), cyclic(n)]


def solve_hard_windows():
    """Checks the contract, and prints a digest of the results."""
    digest = hashlib.sha256()
    for method in ("lapack", "panel"):
        with hybrid.options(method=method, parameters=WINDOWS):
            for dtype in DTYPES:
                digest.update(solve(hard_windows(dtype), dtype).tobytes())
    with hybrid.options(method="lapack"):
        for dtype in DTYPES[:2]:
            digest.update(solve(long_rows(), dtype).tobytes())
    print(digest.hexdigest())


def test_every_instruction_set_meets_the_contract():
    has_avx2 = cpu_features.get("AVX2") and cpu_features.get("FMA3")
    names = ["baseline", "avx512"] + ["avx2"] * bool(cpu_features.get("AVX512F"))
    code = f"import {__name__} as tests; tests.solve_hard_windows()"
    digests = [run_python("-c", code, HYBRID_SIMD=name).stdout for name in names]
    # "avx512" is capped at what the CPU has. Fused multiply-adds show in the last bits.
    assert (digests[0] != digests[1]) == bool(has_avx2)


def test_unknown_instruction_set_is_reported():
    code = "import hybrid.numpy, numpy; print(hybrid.numpy.eigvals(numpy.ones((40, 40))))"
    done = run_python("-c", code, status=1, HYBRID_SIMD="mmx", HYBRID_METHOD="lapack")
    assert "HYBRID_SIMD must be baseline, avx2 or avx512, not 'mmx'" in done.stderr


def test_entries_of_every_size_converge(dtype):
    # Some of these have bulges that underflow, whatever the shift.
    rng = np.random.default_rng(0)
    sizes = 10.0 ** (-decades(dtype) * rng.random((2000, 8, 8)))
    with hybrid.options(method="lapack"):
        solve(np.triu(gaussian(sizes.shape, dtype), -1) * sizes, dtype)


@pytest.mark.parametrize("method", ["lapack", "panel"])
def test_tiny_trailing_block_keeps_its_eigenvalues(method, dtype):
    block = hessenberg(12, dtype, seed=1).astype(dtype)
    scale = 2.0 ** (-2 * decades(dtype))  # its square underflows
    a = hessenberg(N, dtype)
    a[-12:] = 0
    a[-12:, -12:] = scale * block
    with hybrid.options(method=method, parameters=WINDOWS):
        w = solve(a, dtype)
    expected = np.linalg.eigvals(block.astype(complex))
    assert relative_error(w.astype(complex) / scale, expected) <= 100 * np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("upwards", [False, True])
def test_graded_matrices_keep_their_small_eigenvalues(upwards, dtype):
    steps = grading(24, 10)
    graded = [
        (hessenberg(24, dtype, seed) * np.outer(steps, steps)).astype(dtype) for seed in range(15)
    ]
    with hybrid.options(method="lapack"):
        found = solve([a[::-1, ::-1].T if upwards else a for a in graded], dtype)
    expected = np.linalg.eigvals(np.array(graded, complex))
    # The eigenvalues span twenty decades, so a normwise error would leave most with no digit.
    assert np.median(list(map(relative_error, found, expected))) <= 1e-3
