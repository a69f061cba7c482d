"""Solves the Riccati equation aᵀ x + x a − x b bᵀ x + q = 0 by an ordered Schur form."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

import hybrid


@jax.jit
def solve_riccati(a: jax.Array, b: jax.Array, q: jax.Array) -> jax.Array:
    """The solution that makes a − b bᵀ x stable, or NaN if there is none."""
    n = len(a)
    hamiltonian = jnp.block([[a, -b @ b.T], [-q, -a.T]])
    _, z, stable = hybrid.schur(hamiltonian, sort="lhp")
    # The columns of [I; x] span the stable invariant subspace, as z's first n do.
    x = jnp.linalg.solve(z[:n, :n].T, z[n:, :n].T)
    return jnp.where(stable == n, (x + x.T) / 2, jnp.nan)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    rng, n = np.random.default_rng(0), 100
    a, b, q = rng.standard_normal((n, n)) / n**0.5, rng.standard_normal((n, 20)), np.eye(n)
    x = np.asarray(solve_riccati(a, b, q))
    expected = scipy.linalg.solve_continuous_are(a, b, q, np.eye(20))
    difference = np.linalg.norm(x - expected) / np.linalg.norm(expected)
    print(f"relative difference from SciPy: {difference:.1e}")
    print(f"slowest closed-loop decay rate: {-np.linalg.eigvals(a - b @ b.T @ x).real.max():.3f}")
