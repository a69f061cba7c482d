"""Matrices that the suites name, and `SVD_CASES` for `python -m benchmarks.accuracy`."""

import functools

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hybrid._cli.workloads import gaussian


def ill_conditioned(n: int, decades: float) -> np.ndarray:
    """Random singular vectors, and singular values that fall evenly from 1 to 10**-decades."""
    u, v = (jnp.linalg.qr(gaussian(n, seed=seed))[0] for seed in (1, 2))
    return np.asarray((u * np.logspace(0, -decades, n)[None]) @ v.T)


def orthogonal(n: int) -> np.ndarray:
    return np.asarray(jnp.linalg.qr(gaussian(n))[0])


def cyclic_shift(n: int) -> np.ndarray:
    return np.roll(np.eye(n), 1, axis=0)


def coupled_swaps(n: int, coupling: float) -> np.ndarray:
    """2×2 swaps, weakly joined in a ring: two tight clusters of eigenvalues."""
    links = coupling * cyclic_shift(n) * (np.arange(n) % 2)[None]
    return np.kron(np.eye(n // 2), [[0, 1], [1, 0]]) + links


def kerr_lindbladian(levels: int) -> np.ndarray:
    """The generator of a driven, lossy Kerr cavity's density matrix, of order levels²."""
    lower, one = np.diag(np.arange(1, levels) ** 0.5, 1), np.eye(levels)
    photons = lower.T @ lower
    energy = 0.15 * photons @ (photons - one) - photons + 1.5 * (lower + lower.T)
    drift = -1j * energy - photons / 2
    return np.kron(drift, one) + np.kron(one, drift.conj()) + np.kron(lower, lower)


def with_singular_values(
    shape: tuple[int, int], values: ArrayLike, dtype: DTypeLike = np.float64
) -> np.ndarray:
    values, wide = np.asarray(values), np.promote_types(dtype, np.float64)
    u, v = (np.linalg.qr(gaussian((n, len(values)), wide, i))[0] for i, n in enumerate(shape, 1))
    return ((u * values) @ v.T).astype(dtype)


def close_spectra(k: int, dtype: str | np.dtype) -> dict[str, np.ndarray]:
    """k singular values that deflate, or only just fail to, in divide and conquer."""
    eps, i = float(np.finfo(dtype).eps), np.arange(k)
    return {
        "equal": np.ones(k),
        "three_values": 1.0 + i % 3,
        "pairs": 1.0 + i // 2,
        "repeated_and_zero": 1.0 * (i % 2),
        "cluster_at_rounding": 1 + eps * i,
        "cluster_above_rounding": 1 + 100 * eps * i,
        "wide_cluster": 1 + eps**0.5 * i / k,
        "close_pairs": 1 + i // 2 + 10 * k * eps * (i % 2),
        "cluster_near_zero": np.where(i == 0, 1, 10 * eps * (1 + i / k)),
        "converging": 1 + 0.5**i,
    }


def glued_bidiagonal(k: int, glue: float, block: int = 7) -> np.ndarray:
    """Copies of one bidiagonal block, weakly joined: each of its values becomes a tight cluster."""
    i = np.arange(k)
    return np.diag(1.0 + abs(i % block - block // 2)) + np.diag(np.where(i[1:] % block, 1, glue), 1)


SVD_CASES = {
    f"{name}_{m}x{n}_{dtype}": functools.partial(with_singular_values, (m, n), values, dtype)
    for m, n, dtype in [
        (64, 64, "float32"),
        (100, 120, "complex128"),
        (700, 300, "complex64"),
        (1100, 1100, "float64"),
    ]
    for name, values in close_spectra(min(m, n), dtype).items()
} | {f"glued_{x:.0e}": functools.partial(glued_bidiagonal, 1100, x) for x in (1e-4, 1e-8, 1e-14)}
