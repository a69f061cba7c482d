"""Tridiagonal matrices whose entries determine even their smallest eigenvalues to many digits."""

import numpy as np
import scipy.linalg

# How many of its decades an envelope has lost at x, from 0 to 1, if it turns at `turn`.
SHAPES = {
    "falling": lambda x, turn: x,
    "rising": lambda x, turn: 1 - x,
    "peaked": lambda x, turn: np.maximum(1 - x / turn, (x - turn) / (1 - turn)),
    "bell": lambda x, turn: (1 - x / turn) ** 2,
    "lopsided": lambda x, turn: np.interp(x, [0, turn, 1], [0.25, 0, 1]),
    "valley": lambda x, turn: np.minimum(x / turn, 0.9 * (1 - x) / (1 - turn) + 0.1),
}


def envelope(shape, n, decades, turn=0.5):
    return 10.0 ** (-decades * SHAPES[shape](np.linspace(0, 1, n), turn))


def tridiagonal(below, diagonal, above):
    return np.diag(below, -1) + np.diag(diagonal) + np.diag(above, 1)


def springs(sizes, coupling=0.45):
    """Positive definite, and well-conditioned once its diagonal is scaled to ones."""
    between = coupling * np.sqrt(sizes[1:]) * np.sqrt(sizes[:-1])
    return tridiagonal(between, sizes, between)


def diffusion(sizes):
    """The second difference on a mesh that is fine where `sizes` are large."""
    inverse_steps = np.sqrt(np.r_[sizes, sizes[-1]])
    left, right = inverse_steps[:-1], inverse_steps[1:]
    return tridiagonal(-left[1:], left + right, -right[:-1]) * (2 / (1 / left + 1 / right))[:, None]


def reactions(sizes, ratio=10):
    """A leaking chain whose forward rates are `ratio` times the backward ones: far from normal."""
    forward, backward = sizes[:-1], sizes[:-1] / ratio
    return tridiagonal(forward, -1.001 * (np.r_[forward, 0] + np.r_[0, backward]), backward)


def scattered(sizes, rng):
    """Indefinite and not symmetric, with random entries under the envelope."""
    a = springs(sizes * rng.uniform(0.5, 2, len(sizes)), rng.uniform(0.05, 0.45, len(sizes) - 1))
    skew = rng.uniform(0.5, 2, len(sizes) - 1)
    signs = rng.choice([-1, 1], len(sizes))
    return tridiagonal(np.diag(a, -1) * skew, np.diag(a) * signs, np.diag(a, 1) / skew)


def hopping_under_bell(n, dtype):
    """Its tails underflow, and so does a bulge that starts there."""
    reach = np.sqrt(-np.log(float(np.finfo(dtype).tiny)) * 1.03)
    hopping = np.exp(-(np.linspace(-reach, reach, n - 1) ** 2))
    return in_type(tridiagonal(hopping, np.zeros(n), hopping), dtype)


def in_type(a, dtype):
    """For a complex type, a unitarily similar matrix with phases off its diagonal."""
    if np.dtype(dtype).kind == "c":
        angles = np.arange(len(a)) ** 1.5
        a = a * np.exp(1j * (angles[:, None] - angles))
    return a.astype(dtype)


def by_bisection(a):
    a = a.astype(complex)
    couplings = np.sqrt(abs(np.diag(a, 1))) * np.sqrt(abs(np.diag(a, -1)))
    return scipy.linalg.eigvalsh_tridiagonal(
        np.diag(a).real, couplings, lapack_driver="stebz", tol=1e-300
    )


def relative_error(eigenvalues, expected):
    return abs(np.sort_complex(np.asarray(eigenvalues, complex)) / expected - 1).max()
