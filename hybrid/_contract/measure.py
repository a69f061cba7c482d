"""What the checks share. A measure takes `xp`, which is NumPy or jax.numpy, and arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hybrid._contract.report import Report

Array = Any
Measure = Callable[..., dict[str, Array]]

# From here on a GPU repays the time to compile a measure.
_DEVICE_SIZE = 1500


def evaluate(measure: Measure, a: Array, *results: Array) -> dict[str, np.ndarray]:
    """Each of the measure's values, for each matrix of the batch."""
    if _on_device(a):
        # In double precision, products are never rounded to TF32.
        with jax.enable_x64(True), jax.numpy_rank_promotion("allow"):
            values = _compiled(measure)(a, *results)
    else:
        with np.errstate(all="ignore"):
            values = measure(np, *map(np.asarray, (a, *results)))
    return {name: np.asarray(value) for name, value in values.items()}


def _on_device(a: Array) -> bool:
    return min(a.shape[-2:]) >= _DEVICE_SIZE and jax.default_backend() != "cpu"


@functools.cache
def _compiled(measure: Measure) -> Measure:
    return jax.jit(functools.partial(measure, jnp))


def expect_nan(report: Report, operands: Sequence[Array], results: Sequence[Array]) -> np.ndarray:
    """Returns which members of the batch have finite operands. The others must give NaN."""
    finite = np.all([evaluate(_finite, x)["finite"] for x in operands], axis=0)
    if not finite.all():
        all_nan = all(np.isnan(np.asarray(x)[~finite]).all() for x in results)
        report.expect(all_nan, "a matrix with NaN or Inf has results other than NaN")
    return finite


def _finite(xp: Any, a: Array) -> dict[str, Array]:
    return {"finite": xp.isfinite(a).all(axis=(-2, -1))}


def worst(values: np.ndarray, among: np.ndarray) -> float:
    """The largest of the values where `among` is true; NaN if any of them is."""
    return float(np.max(values, where=among, initial=0.0))


def epsilon(a: Array) -> float:
    return float(np.finfo(a.dtype).eps)


def widened(x: Array) -> Array:
    return x.astype(np.promote_types(x.dtype, np.float64))


def exponent(xp: Any, a: Array) -> Array:
    """The binary exponent of each matrix's largest part, of shape (..., 1, 1)."""
    parts = xp.maximum(abs(a.real), abs(a.imag)) if xp.iscomplexobj(a) else abs(a)
    return xp.frexp(widened(parts.max(axis=(-2, -1), keepdims=True)))[1]


def scaled_down(xp: Any, x: Array, power: Array) -> Array:
    """x / 2**power in double precision, where squares of entries near 2**power are safe."""
    half = power // 2  # 2**power itself may be out of range.
    return widened(x) * xp.ldexp(np.float64(1), -half) * xp.ldexp(np.float64(1), half - power)


def frobenius(xp: Any, x: Array) -> Array:
    return xp.sqrt(xp.sum(squared_moduli(xp, x), axis=(-2, -1)))


def departure(xp: Any, q: Array) -> Array:
    """‖QᴴQ − I‖"""
    return frobenius(xp, q.mT.conj() @ q - xp.eye(q.shape[-1]))


def squared_moduli(xp: Any, x: Array) -> Array:
    return x.real**2 + x.imag**2 if xp.iscomplexobj(x) else x**2


def ratio(xp: Any, error: Array, unit: Array) -> Array:
    """error / unit, where no error at all meets even a bound of zero."""
    return xp.where(error == 0, 0.0, error / unit)
