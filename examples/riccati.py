"""Learns the weights of a batch of regulators from their gains, by gradient descent.

Each plant is a chain of masses and springs, pushed at one end. An expert regulates it with weights
on the states that we do not know, and we see only the gain. The gradient goes through the Riccati
equation, whose solution gives the gain for our present guess.
"""

import jax
import jax.numpy as jnp
import numpy as np

import hybrid

MASSES, PLANTS = 3, 16


def plant(stiffness: float) -> np.ndarray:
    """The states are positions, and then velocities."""
    springs = stiffness * (2 * np.eye(MASSES) - np.eye(MASSES, k=1) - np.eye(MASSES, k=-1))
    return np.block([[0 * springs, np.eye(MASSES)], [-springs, 0 * springs]])


def gains(a: jax.Array, log_weights: jax.Array) -> jax.Array:
    """Each plant weighs its positions by one number, and its velocities by another."""
    q = jnp.exp(log_weights).repeat(MASSES, axis=-1)[..., None] * np.eye(2 * MASSES)
    b = np.eye(2 * MASSES)[:, -1:]
    return b.T @ hybrid.solve_continuous_are(a, b, q, np.eye(1))


@jax.jit
@jax.value_and_grad
def mismatch(log_weights: jax.Array, a: jax.Array, observed: jax.Array) -> jax.Array:
    misses = ((gains(a, log_weights) - observed) ** 2).sum((1, 2))
    return (misses / (observed**2).sum((1, 2))).sum()


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    random = np.random.default_rng(0)
    a = np.array([plant(stiffness) for stiffness in random.uniform(0.5, 2, PLANTS)])
    hidden = random.uniform(-1, 1, (PLANTS, 2))
    observed = gains(a, hidden)

    guess, velocity, losses = np.zeros_like(hidden), 0.0, []
    for _ in range(300):
        loss, gradient = mismatch(guess, a, observed)
        velocity = 0.9 * velocity - 2 * np.asarray(gradient)
        guess = guess + velocity
        losses.append(loss)
    print(f"first mismatch {losses[0]:.1e}, last mismatch {losses[-1]:.1e}")
    print(f"largest error in a weight's logarithm {abs(guess - hidden).max():.1e}")
