"""Test matrices. All are deterministic, and in double precision unless they take a dtype."""

import numpy as np
from hypothesis import strategies as st

from hybrid._cli.workloads import gaussian


def haar(n, dtype=np.float64, seed=0):
    """A random orthogonal or unitary matrix."""
    q, r = np.linalg.qr(gaussian(n, np.promote_types(dtype, np.float64), seed))
    return (q * np.sign(np.diag(r))).astype(dtype)


def rotated(a, seed=7):
    """A dense matrix that is unitarily similar to `a`."""
    q = haar(len(a), a.dtype, seed)
    return q @ a @ q.T.conj()


def low_rank(m, n, rank, dtype=np.float64):
    return gaussian((m, rank), dtype, seed=1) @ gaussian((rank, n), dtype, seed=2)


def grading(n, decades):
    return np.logspace(0, -decades, n)


def kahan(n, c=0.285):
    rows = np.sqrt(1 - c * c) ** np.arange(n)
    return rows[:, None] * (np.eye(n) - c * np.triu(np.ones((n, n)), 1))


def jordan(n, eigenvalue=1.0, corner=0.0):
    a = eigenvalue * np.eye(n) + np.eye(n, k=1)
    a[-1, 0] += corner
    return a


@st.composite
def structured(draw, shape):
    """Draws sparse products of small integers, of any rank, with graded factors."""
    rng, (m, n) = np.random.default_rng(draw(st.integers(0, 2**32))), shape
    rank, density = draw(st.integers(1, min(shape))), draw(st.sampled_from([0.1, 0.5, 1]))
    left, right = (
        rng.integers(-2, 3, s) * (rng.random(s) < density) for s in ((m, rank), (rank, n))
    )
    rows, inner, columns = (
        rng.permutation(grading(k, draw(st.sampled_from([0, 3, 20, 100])))) for k in (m, rank, n)
    )
    return (rows[:, None] * left * inner) @ right * columns * 1e100


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def error_of(found, expected):
    """The largest error, relative to the largest entry."""
    return abs(np.asarray(found) - expected).max() / abs(np.asarray(expected)).max()
