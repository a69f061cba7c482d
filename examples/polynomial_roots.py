"""The roots of many polynomials at once, as the eigenvalues of their companion matrices."""

import jax
import jax.numpy as jnp

import hybrid


@jax.jit
@jax.vmap
def roots(coefficients: jax.Array) -> jax.Array:
    """Each row holds a polynomial's coefficients, the highest power first."""
    degree = len(coefficients) - 1
    companion = jnp.eye(degree, k=-1).at[0].set(-coefficients[1:] / coefficients[0])
    return hybrid.eigvals(companion)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    polynomials = jax.random.normal(jax.random.key(0), (50_000, 6))
    found = roots(polynomials)

    evaluate = jax.vmap(jnp.polyval)
    error = abs(evaluate(polynomials, found)) / evaluate(abs(polynomials), abs(found))
    print(f"{len(found)} quintics, largest backward error {error.max():.1e}")
    print(f"real roots on average: {(found.imag == 0).sum(axis=1).mean():.3f}")
