"""Matrices that the suites name."""

import jax.numpy as jnp
import numpy as np

from hybrid._cli.workloads import gaussian


def ill_conditioned(n: int, decades: float) -> np.ndarray:
    """Random singular vectors, and singular values that fall evenly from 1 to 10**-decades."""
    u, v = (jnp.linalg.qr(gaussian(n, seed=seed))[0] for seed in (1, 2))
    return np.asarray((u * np.logspace(0, -decades, n)[None]) @ v.T)
