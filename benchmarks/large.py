"""Finds the eigenvalues of a float32 matrix with more than 2³¹ entries, and checks their sums."""

import argparse
import dataclasses
import functools
import math
import sys
import time
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

import hybrid

MOST_STRIP_ROWS = 512
LIMIT = 20


def _strips(n: int) -> tuple[int, jax.Array]:
    """The height and first rows of strips, which keep every temporary array small."""
    height = max(rows for rows in range(1, MOST_STRIP_ROWS + 1) if n % rows == 0)
    return height, jnp.arange(0, n, height)


@functools.partial(jax.jit, static_argnums=(0, 1))
def make_matrix(n: int, active: int) -> jax.Array:
    """Gaussian, and upper triangular in all but the last `active` columns."""
    height, firsts = _strips(n)

    def strip(first: jax.Array) -> jax.Array:
        x = jax.random.normal(jax.random.fold_in(jax.random.key(0), first), (height, n), "float32")
        i, j = first + jnp.arange(height)[:, None], jnp.arange(n)[None, :]
        return jnp.where((i > j) & (j < n - active), 0, x)

    return jax.lax.map(strip, firsts).reshape(n, n)


@dataclasses.dataclass
class Sums:
    """Over a matrix, in double precision."""

    trace: float
    trace_of_square: float
    squared_norm: float

    @classmethod
    def of(cls, a: jax.Array) -> "Sums":
        return cls(*np.asarray(_sums_of_strips(a)).sum(axis=0))

    def ratios(self, eigenvalues: np.ndarray) -> list[float]:
        """The errors of Σλ and Σλ², over n·ε·ρ and n·ε·ρ² for ρ = ‖A‖/√n.

        ρ is about a Gaussian matrix's spectral radius. At n = 46400 the limit is then a ninth of
        what one outer eigenvalue adds.
        """
        w, n = eigenvalues.astype(np.complex128), len(eigenvalues)
        radius, unit = math.sqrt(self.squared_norm / n), n * float(np.finfo(np.float32).eps)
        return [
            abs(w.sum() - self.trace) / (unit * radius),
            abs((w * w).sum() - self.trace_of_square) / (unit * radius**2),
        ]


@jax.jit
def _sums_of_strips(a: jax.Array) -> jax.Array:
    height, firsts = _strips(len(a))

    def sums(first: jax.Array) -> jax.Array:
        rows, cols = (jax.lax.dynamic_slice_in_dim(a, first, height, axis) for axis in (0, 1))
        rows, cols = rows.astype("float64"), cols.astype("float64")
        trace = jnp.trace(jax.lax.dynamic_slice_in_dim(rows, first, height, 1))
        return jnp.stack([trace, (rows * cols.T).sum(), (rows * rows).sum()])

    return jax.lax.map(sums, firsts)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.large", description=__doc__)
    parser.add_argument("--size", type=int, default=46400, help="the matrix's order")
    parser.add_argument("--active", type=int, help="make all but this many last columns triangular")
    given = parser.parse_args(argv)
    jax.config.update("jax_enable_x64", True)
    n = given.size

    a = make_matrix(n, given.active or n)
    sums = Sums.of(a)
    print(f"{n}×{n} float32, {a.size:,} entries, on {a.device.device_kind}", flush=True)
    start = time.perf_counter()
    w = np.asarray(hybrid.eigvals(a))
    print(f"eigvals took {time.perf_counter() - start:.1f} s")
    ratios = sums.ratios(w)
    for power, trace in enumerate((sums.trace, sums.trace_of_square), 1):
        total = (w.astype(np.complex128) ** power).sum().real
        print(f"trace of A^{power} {trace:.4f}, sum {total:.4f}, ratio {ratios[power - 1]:.2f}")
    print(f"spectral radius {abs(w).max():.2f}; the ratios' limit is {LIMIT}")
    return int(not all(ratio <= LIMIT for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
