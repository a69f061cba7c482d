"""Pencils with known eigenvalues, random families of hard ones, and the routes that they take."""

import numpy as np
import scipy.linalg
from scipy.optimize import linear_sum_assignment

from tests.support.matrices import gaussian, haar

INF = np.inf
# Blocks as small for these pencils as the defaults are for those that fill a device.
_SMALL_BLOCKS = {"vector_tile": 10, "reorder_window": 7, "reflector_block": 8, "panel_width": 8}
ROUTES = {
    "fused": {"method": "resident", "parameters": {"fused_size": 128}},
    "resident": {"method": "resident", "parameters": {"fused_size": 0} | _SMALL_BLOCKS},
    "panel": {"method": "panel", "parameters": {"fused_size": 0}},
    "lapack": {"method": "lapack"},
}


def hidden(a, b, seed=0):
    """The same pencil in random orthogonal bases."""
    q, z = haar(len(a), seed=seed), haar(len(a), seed=seed + 100)
    return q @ a @ z, q @ b @ z


def worst_error(found, known):
    """Relative, under the best matching of the finite `known` to some of `found`."""
    known = np.asarray(known, complex)
    known = known[np.isfinite(known), None]
    errors = abs(np.where(np.isfinite(found), found, 1e37) - known) / np.where(
        known == 0, 1, abs(known)
    )
    return errors[linear_sum_assignment(errors)].max(initial=0)


def _roots_of_unity(n):
    return np.exp(2j * np.pi * np.arange(n) / n)


def _cycle(n):
    return np.roll(np.eye(n), 1, axis=0)


def _chain(finite, index):
    """Rounding alone would make these infinite eigenvalues as small as ε^(−1/index)."""
    a = np.diag([*range(1, finite + 1), *[1.0] * index])
    b = scipy.linalg.block_diag(np.eye(finite), np.eye(index, k=1))
    return *hidden(a, b), [*range(1, finite + 1), *[INF] * index]


def _constrained(n=20, constraints=6):
    """A saddle point problem has twice as many infinite eigenvalues as b's nullity."""
    root, c = gaussian((n, n)), gaussian((constraints, n), seed=1)
    stiffness, zero = root @ root.T + n * np.eye(n), np.zeros((constraints, constraints))
    free = scipy.linalg.null_space(c)
    known = [*np.linalg.eigvalsh(free.T @ stiffness @ free), *[INF] * (2 * constraints)]
    return np.block([[stiffness, c.T], [c, zero]]), scipy.linalg.block_diag(np.eye(n), zero), known


def _triangular(n=40):
    """b's condition number is beyond 1/ε, but permutations reveal every eigenvalue."""
    a, b = np.triu(gaussian((2, n, n)))
    rows, columns = (np.random.default_rng(seed).permutation(n) for seed in (0, 1))
    return a[rows][:, columns], b[rows][:, columns], np.diag(a) / np.diag(b)


def _in_mixed_units(n=14, columns=True):
    a, b = hidden(np.diag(np.arange(1.0, n + 1)), np.eye(n))
    left, right = 2.0 ** np.random.default_rng(8).integers(-15, 16, (2, n))
    scales = np.outer(left, right if columns else np.ones(n))
    return a * scales, b * scales, np.arange(1, n + 1)


def _chain_in_mixed_units(n=20):
    """A sparse pencil's rows and columns have the right norms long before it is balanced."""
    stiffness = 3 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    known = 3 - 2 * np.cos(np.pi * np.arange(1, n + 1) / (n + 1))
    scales = np.outer(*2.0 ** np.random.default_rng(1).integers(-20, 21, (2, n)))
    return stiffness * scales, (np.eye(n) + stiffness) * scales, known / (1 + known)


def orr_sommerfeld(n, reynolds=1e4):
    """Plane Poiseuille flow at wavenumber one, on n Chebyshev points, with rows for the walls."""
    x = np.cos(np.pi * np.arange(n) / (n - 1))
    weights = (-1.0) ** np.arange(n) * np.r_[2, np.ones(n - 2), 2]
    d = np.outer(weights, 1 / weights) / (x[:, None] - x + np.eye(n))
    d -= np.diag(d.sum(1))
    b = d @ d - np.eye(n) + 0j
    a = (1 - x**2)[:, None] * b + 2 * np.eye(n) + 1j * (b @ b) / reynolds
    walls = [0, 1, n - 2, n - 1]
    a[walls], b[walls] = [np.eye(n)[0], d[0], d[-1], np.eye(n)[-1]], 0
    return a, b


# Each gives a, b and all eigenvalues.
KNOWN = {
    "order_one": lambda: (np.array([[3.0]]), np.array([[-2.0]]), [-1.5]),
    "b_zero": lambda: (gaussian((9, 9)), np.zeros((9, 9)), [INF] * 9),
    "a_zero": lambda: (np.zeros((9, 9)), gaussian((9, 9)), [0] * 9),
    "pair_and_infinite": lambda: (
        np.array([[0, -1, 0], [1, 0, 0], [0, 0, 3.0]]),
        np.diag([1, 1, 0.0]),
        [1j, -1j, INF],
    ),
    # Ordinary shifts make no progress on these two.
    "reversal": lambda: (
        np.eye(3)[::-1],
        np.array([[2, 0, 0], [0, 0, 1], [0, 1, 0.0]]),
        0.5 ** (1 / 3) * _roots_of_unity(3),
    ),
    "cycle_in_b": lambda: (np.eye(48), _cycle(48), _roots_of_unity(48)),
    "nearly_double": lambda: (np.array([[1, 1e-9], [1e-9, 1]]), np.eye(2), [1 - 1e-9, 1 + 1e-9]),
    "repeated": lambda: (*hidden(np.diag([2.0] * 5 + [3] * 4), np.eye(9)), [2] * 5 + [3] * 4),
    "index_six": lambda: _chain(6, 6),
    "index_thirty": lambda: _chain(1, 30),
    "constrained": _constrained,
    "permuted_triangle": _triangular,
    "rows_in_mixed_units": lambda: _in_mixed_units(columns=False),
    "mixed_units": _in_mixed_units,
    "mixed_units_in_a_chain": _chain_in_mixed_units,
}


def _with_singular_values(values, dtype, seed):
    n = len(values)
    return (haar(n, dtype, seed=seed + 1) * values @ haar(n, dtype, seed=seed + 2)).astype(dtype)


def random_pencil(family, n, dtype, seed):
    a, b = gaussian((2, n, n), np.dtype(dtype), seed)
    eps, random = np.finfo(dtype).eps, np.random.default_rng(seed)
    fall = np.logspace(0, np.log10(eps) * random.uniform(0.3, 1.2), n)
    half = np.arange(n) < n // 2
    sparse = np.where(random.random((2, n, n)) < 2.5 / n, [a, b], 0)
    scales = 2.0 ** random.integers(-12, 13, (2, n, n))
    a, b = {
        "gaussian": lambda: (a, b),
        "ill_conditioned_b": lambda: (a, _with_singular_values(fall, dtype, seed)),
        "both_ill_conditioned": lambda: (
            _with_singular_values(fall, dtype, seed + 5),
            _with_singular_values(fall, dtype, seed),
        ),
        "singular_b": lambda: (a, _with_singular_values(1.0 * half, dtype, seed)),
        "graded": lambda: (a * fall[::-1, None], b * fall),
        "hidden_triangles": lambda: hidden(np.triu(a), np.triu(b), seed),
        "common_null_space": lambda: hidden(a * ~half, b * ~half, seed),
        "sparse": lambda: sparse,
        "wild_entries": lambda: sparse * scales + np.eye(n) * [a, b],
    }[family]()
    return a.astype(dtype), b.astype(dtype)


FAMILIES = [
    "gaussian",
    "ill_conditioned_b",
    "both_ill_conditioned",
    "singular_b",
    "graded",
    "hidden_triangles",
    "common_null_space",
    "sparse",
    "wild_entries",
]
