"""Designs a grating that steers light into its first diffraction order, by gradient descent.

The layer's Fourier modes are those of RCWA, for TM light; its faces' reflections are left out.
The design starts uniform, where the modes come in equal pairs and eig's vectors have no derivative.
"""

import jax
import jax.numpy as jnp
import numpy as np

import hybrid

ORDERS = np.arange(-10, 11)
PIXELS = 64
PERIOD = 4.0  # in wavelengths, like the thickness

Design = dict[str, jax.Array]


def wavenumber(eigenvalue: jax.Array) -> jax.Array:
    """A square root with its cut rotated to the negative imaginary axis.

    Evanescent modes lie on the usual cut, where rounding would choose their signs.
    """
    return jnp.exp(0.25j * jnp.pi) * jnp.sqrt(-1j * eigenvalue)


def convolution(profile: jax.Array) -> jax.Array:
    return jnp.fft.fft(profile)[np.subtract.outer(ORDERS, ORDERS)] / PIXELS


def transmitted(design: Design) -> jax.Array:
    """Each order's amplitude behind the layer, for light at normal incidence."""
    permittivity = 1 + 3 * jax.nn.sigmoid(design["pixels"])
    kx = np.diag(ORDERS / PERIOD)
    curl = np.eye(len(ORDERS)) - kx @ jnp.linalg.solve(convolution(permittivity), kx)
    layer = jnp.linalg.solve(convolution(1 / permittivity), curl)
    depth = 2 * jnp.pi * design["thickness"]
    propagator = hybrid.matrix_function(layer, lambda w: jnp.exp(1j * depth * wavenumber(w)))
    return propagator @ (ORDERS == 0)


def mismatch(design: Design) -> jax.Array:
    error = transmitted(design) - (ORDERS == 1)
    return jnp.vdot(error, error).real


@jax.jit
def improve(design: Design) -> tuple[Design, jax.Array]:
    loss, gradient = jax.value_and_grad(mismatch)(design)
    rates = {"pixels": 5.0, "thickness": 0.002}
    return {name: design[name] - rates[name] * gradient[name] for name in design}, loss


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    design = {"pixels": jnp.zeros(PIXELS), "thickness": jnp.array(1.3, float)}
    for step in range(201):
        design, loss = improve(design)
        if step % 40 == 0:
            print(f"step {step:3}: mismatch {loss:.3f}, thickness {design['thickness']:.3f}")
