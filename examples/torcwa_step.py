"""Times one step of a photonic design by torcwa, which knows nothing of hybrid.

    pip install torcwa
    python examples/torcwa_step.py

The step is the mean power that a patterned slab reflects over a band, and its gradient.
"""

import argparse
import time

import torch
import torcwa

import hybrid.torch

PIXELS = 64
PERIOD, THICKNESS, PERMITTIVITY = 1.0, 0.3, 6.0


def reflectance(density: torch.Tensor, wavelength: float, order: int) -> torch.Tensor:
    slab = torcwa.rcwa(
        1 / wavelength,
        [order, order],
        [PERIOD, PERIOD],
        dtype=torch.complex128,
        device=density.device,
    )
    slab.set_incident_angle(0.0, 0.0)
    slab.add_layer(THICKNESS, 1 + (PERMITTIVITY - 1) * density)
    slab.solve_global_smatrix()
    amplitudes = (
        slab.S_parameters([0, 0], port="reflection", polarization=x) for x in ("xx", "yx")
    )
    return sum(abs(x) ** 2 for x in amplitudes).sum()


def step(density: torch.Tensor, wavelengths: list[float], order: int) -> tuple[float, torch.Tensor]:
    value = sum(reflectance(density, x, order) for x in wavelengths) / len(wavelengths)
    (gradient,) = torch.autograd.grad(value, density)
    return value.item(), gradient


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Times one step of a photonic design by torcwa.")
    parser.add_argument("--wavelengths", type=int, default=4)
    parser.add_argument("--order", type=int, default=10, help="the highest Fourier order")
    arguments = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    wavelengths = torch.linspace(1.2, 1.6, arguments.wavelengths).tolist()
    torch.manual_seed(0)
    density = torch.rand(PIXELS, PIXELS, dtype=torch.float64).to(device).requires_grad_()
    print(f"{len(wavelengths)} matrices of order {2 * (2 * arguments.order + 1) ** 2}, on {device}")
    for solver in ("PyTorch", "hybrid"):
        if solver == "hybrid":
            hybrid.torch.install("all")
        step(density, wavelengths[:1], arguments.order)[1].cpu()
        start = time.perf_counter()
        value, gradient = step(density, wavelengths, arguments.order)
        size = gradient.norm().item()  # This waits for the device.
        elapsed = 1e3 * (time.perf_counter() - start)
        print(f"{solver}: reflectance {value:.12f}, gradient {size:.12f}, {elapsed:.0f} ms")
    hybrid.torch.uninstall()
