"""The modes of a photonic crystal slab over a range of wavelengths, as one batch of eigenproblems.

The layer is a square lattice of square rods in air. Rigorous coupled-wave analysis (RCWA) expands
its fields in plane waves, and the eigenvalues are the modes' squared effective indices.
"""

import jax
import jax.numpy as jnp
import numpy as np

import hybrid

PERMITTIVITY = 12.0
ROD_WIDTH = 0.5  # in periods
ROD_CENTRE = (0.1, 0.3)  # Off the origin, as in a stack of shifted layers.


def layer_matrix(wavelength: jax.Array, order: int) -> jax.Array:
    """The operator on (Ex, Ey) at normal incidence, of size 2 (2 order + 1)²."""
    harmonics = np.arange(-order, order + 1)
    gx, gy = (g.ravel() for g in np.meshgrid(harmonics, harmonics))
    dx, dy = gx[:, None] - gx, gy[:, None] - gy
    phase = np.exp(-2j * np.pi * (dx * ROD_CENTRE[0] + dy * ROD_CENTRE[1]))
    rod = ROD_WIDTH**2 * np.sinc(ROD_WIDTH * dx) * np.sinc(ROD_WIDTH * dy) * phase
    permittivity = np.eye(gx.size) + (PERMITTIVITY - 1) * rod

    kx, ky = jnp.diag(wavelength * gx), jnp.diag(wavelength * gy)
    gradient, curl = jnp.vstack([kx, ky]), jnp.vstack([-ky, kx])
    in_plane = np.kron(np.eye(2), permittivity)
    # Maxwell's equations with Ez and H eliminated.
    charge = np.linalg.inv(permittivity) @ gradient.T @ in_plane
    return in_plane - curl @ curl.T - gradient @ charge


def layer_matrices(count: int, order: int) -> jax.Array:
    """For `count` wavelengths from 1.5 to 4 periods."""
    return jax.vmap(lambda w: layer_matrix(w, order))(jnp.linspace(1.5, 4.0, count))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    matrices = layer_matrices(count=16, order=3)
    squared_indices, modes = hybrid.eig(matrices)

    residual = jnp.abs(matrices @ modes - modes * squared_indices[:, None, :]).max()
    print(f"{len(matrices)} layers of order {matrices.shape[-1]}, residual {residual:.1e}")
    for wavelength, values in zip(np.linspace(1.5, 4.0, 16), squared_indices.real, strict=True):
        guided, fundamental = int((values > 0).sum()), float(jnp.sqrt(values.max()))
        print(f"wavelength {wavelength:.2f}: {guided} propagating modes, index {fundamental:.4f}")
