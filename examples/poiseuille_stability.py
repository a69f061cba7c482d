"""Traces the neutral stability curve of plane Poiseuille flow, and plots it.

A wave exp(iα(x − ct)) on the flow U = 1 − y² obeys the Orr–Sommerfeld equation, a v = c b v. The
rows that hold the walls' conditions are zero in b, so four eigenvalues are infinite. The wave is
neutral where the largest Im c is zero. Each step goes along that curve, at right angles to the
gradient, and Newton's method returns to it along the gradient.
"""

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import hybrid

POINTS = 65
# A point of the plane is (log Re, STRETCH · α), in which the curve has no sharp bend.
STRETCH = 5.0

y = np.cos(np.pi * np.arange(POINTS) / (POINTS - 1))
weights = (-1.0) ** np.arange(POINTS) * np.r_[2, np.ones(POINTS - 2), 2]
d = np.outer(weights, 1 / weights) / (y[:, None] - y + np.eye(POINTS))
d -= np.diag(d.sum(1))
one = np.eye(POINTS)
walls = np.array([0, 1, POINTS - 2, POINTS - 1])


def growth(point: jax.Array) -> jax.Array:
    """Im c of the least stable wave."""
    reynolds, alpha = jnp.exp(point[0]), point[1] / STRETCH
    b = d @ d - alpha**2 * one
    a = (1 - y**2)[:, None] * b + 2 * one + 1j * (b @ b) / (alpha * reynolds)
    a = a.at[walls].set(np.array([one[0], d[0], d[-1], one[-1]], complex))
    c = hybrid.eigvals(a, b.at[walls].set(0))
    # No wave of the flow is faster than its centre. Those of the grid are.
    return jnp.where(abs(c) < 2, c.imag, -jnp.inf).max()


with_gradient = jax.jit(jax.value_and_grad(growth))


def onto_curve(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The neutral point nearby, and the curve's unit tangent there."""
    for _ in range(4):
        value, gradient = map(np.asarray, with_gradient(point))
        point = point - value * gradient / (gradient @ gradient)
    return point, np.array([-gradient[1], gradient[0]]) / np.linalg.norm(gradient)


def branch(start: np.ndarray, step: float) -> list[np.ndarray]:
    points, (point, tangent) = [], onto_curve(start)
    while point[0] < np.log(5e4):
        points.append(point)
        point, tangent = onto_curve(point + step * tangent)
    return points


def nose(point: np.ndarray) -> np.ndarray:
    """Where the Reynolds number is least: the secant method on the tangent's first component."""
    (point, tangent), step = onto_curve(point), 0.01
    while abs(step) > 1e-5:
        last = tangent
        point, tangent = onto_curve(point + step * tangent)
        step *= tangent[0] / (last[0] - tangent[0])
    return point


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    critical = nose(np.array([np.log(6000), STRETCH]))
    curve = np.array(branch(critical, -0.15)[:0:-1] + branch(critical, 0.15))
    reynolds, alpha = np.exp(critical[0]), critical[1] / STRETCH
    print(f"critical Reynolds number {reynolds:.2f} at wavenumber {alpha:.5f}")

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.fill(np.exp(curve[:, 0]), curve[:, 1] / STRETCH, alpha=0.2, label="unstable")
    axes.plot(np.exp(curve[:, 0]), curve[:, 1] / STRETCH, ".-", label="neutral")
    axes.plot(reynolds, alpha, "o", label=f"Re = {reynolds:.0f}")
    axes.set(xscale="log", xlabel="Reynolds number", ylabel="wavenumber α")
    axes.legend()
    figure.savefig("poiseuille_stability.png")
    print(f"{len(curve)} points of the curve are in poiseuille_stability.png")
