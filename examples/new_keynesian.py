"""Solves a small New Keynesian model for a batch of parameter draws, and differentiates it.

The model is b E[x(t + 1)] = a x(t) for x = (cost shock, output gap, inflation, interest rate). The
central bank's rule has no expectation in it, so b is singular. The bounded solution stays in the
subspace of the one stable eigenvalue, which gives every variable's response to the shock.
"""

import jax
import jax.numpy as jnp
import numpy as np

import hybrid

DISCOUNT = 0.99


def pencil(persistence: jax.Array, slope: jax.Array, reaction: jax.Array) -> jax.Array:
    shock, gap, inflation, rate = jnp.eye(4)
    equations = [  # this period, and the next
        (persistence * shock, shock),
        (gap + rate, gap + inflation),
        (inflation - slope * gap - shock, DISCOUNT * inflation),
        (rate - reaction * inflation, 0 * rate),
    ]
    return jnp.array(equations).swapaxes(0, 1)


def inflation_response(*parameters: jax.Array) -> jax.Array:
    """To a shock of one. It is NaN unless exactly one eigenvalue is stable, as uniqueness needs."""
    a, b = pencil(*parameters)
    basis, _, eigenvalues = hybrid.invariant_subspace(a, 1, b=b, which="SM")
    unique = (abs(eigenvalues) < 1).sum() == 1
    return jnp.where(unique, basis[2, 0] / basis[0, 0], jnp.nan)


def by_hand(persistence: jax.Array, slope: jax.Array, reaction: jax.Array) -> jax.Array:
    """This model is small enough for the method of undetermined coefficients."""
    return 1 / (1 - DISCOUNT * persistence + slope * (reaction - persistence) / (1 - persistence))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    draws = np.random.default_rng(0).uniform([0.3, 0.05, 0.8], [0.9, 0.3, 2.5], (1000, 3)).T
    (response, slopes), (expected, expected_slopes) = (
        jax.tree.map(np.asarray, jax.jit(jax.vmap(jax.value_and_grad(f, 2)))(*draws))
        for f in (inflation_response, by_hand)
    )
    unique = np.isfinite(response)
    print(f"draws with a unique solution: {unique.sum()}")
    print(f"draws in which the bank reacts more than one for one: {(draws[2] > 1).sum()}")
    print(f"mean response of inflation {response[unique].mean():.3f}")
    print(f"its mean slope in the bank's reaction {slopes[unique].mean():.3f}")
    error = max(abs(response - expected)[unique].max(), abs(slopes - expected_slopes)[unique].max())
    print(f"largest error {error:.1e}")
