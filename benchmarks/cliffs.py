"""Finds where one more row slows a batch of eig most: python -m benchmarks.cliffs."""

import argparse
import sys
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

import hybrid
from hybrid._cli.workloads import compiled, format_seconds, gaussian, timed_runs

SMALLEST = 8


def best_time(a: np.ndarray) -> float:
    """The results are not checked: that would take far longer, at hundreds of orders."""
    run = compiled(hybrid.eig, jnp.asarray(a))
    return min(took for took, _ in timed_runs(run, 0, least=2))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.cliffs", description=__doc__)
    parser.add_argument("--batch", type=int, default=1024, help="default: %(default)s")
    parser.add_argument("--largest", type=int, default=128, help="order; default: %(default)s")
    given = parser.parse_args(argv)
    if given.batch < 1 or given.largest <= SMALLEST:
        parser.error(f"the batch must be at least 1, and the largest order over {SMALLEST}")
    jax.config.update("jax_enable_x64", True)
    for dtype in ("float64", "complex128"):
        a = gaussian((given.batch, given.largest, given.largest), dtype)
        times = np.array([best_time(a[:, :n, :n]) for n in range(SMALLEST, given.largest + 1)])
        growth = times[1:] / times[:-1]
        worst = int(growth.argmax())
        print(
            f"{dtype}: order {SMALLEST + worst + 1} takes {growth[worst]:.2f} times as long as the "
            f"one before, {format_seconds(times[worst + 1])}"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
