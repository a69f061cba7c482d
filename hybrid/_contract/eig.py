"""The contract of eig."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse.csgraph import connected_components

from hybrid._contract import measure
from hybrid._contract.measure import Array, epsilon, frobenius, ratio, scaled_down, worst
from hybrid._contract.report import THRESHOLD, Report

# Where balancing spoils the residual, it may be this many times LAPACK's.
BALANCING_ALLOWANCE = 100.0


def check_eig(
    a: Array,
    w: Array,
    v: Array | None = None,
    *,
    left: Array | None = None,
    balanced: bool = True,
    conventions: bool = True,
    independence: bool = False,
) -> Report:
    """Checks the eigenvalues `w`, right vectors `v` and `left` vectors of the matrices `a`.

    Args:
        balanced: whether the solver balanced, which may excuse a residual.
        conventions: also check the order of pairs and the vectors' phases. Other libraries
            have their own.
        independence: also look for repeated eigenvalues, and check their vectors. It is slower.
    """
    report = Report()
    sides = {side: x for side, x in (("right", v), ("left", left)) if x is not None}
    complex_type = np.promote_types(a.dtype, np.complex64)
    expected = [(w, a.shape[:-1])] + [(x, a.shape) for x in sides.values()]
    well_formed = all(x.shape == shape and x.dtype == complex_type for x, shape in expected)
    if not report.expect(well_formed, "a result has the wrong shape or type") or a.size == 0:
        return report

    finite = measure.expect_nan(report, [a], [w, *sides.values()])
    report.bound("trace", worst(measure.evaluate(_trace, a, w)["trace"], finite))
    if conventions and not np.iscomplexobj(a):
        report.expect(_are_paired(np.asarray(w)[finite]), "eigenvalues are not in conjugate pairs")

    for side, x in sides.items():
        # Left vectors are the right ones of the adjoint.
        problem = (a, w, x) if side == "right" else (a.mT.conj(), w.conj(), x)
        found = measure.evaluate(_vectors, *problem)
        limit = THRESHOLD
        if balanced and worst(found["residual"], finite) > THRESHOLD:
            limit = _allowed_residual(np.asarray(a), side, found["residual"], finite)
            report.spoiled_by_balancing |= limit > THRESHOLD
        report.bound(f"{side} residual", worst(found["residual"], finite), limit)
        report.bound(f"{side} norm", worst(found["norm"], finite))
        if conventions:
            report.expect(
                found["phased"][finite].all(),
                f"a {side} vector's largest component is not real and positive",
            )
            report.expect(
                np.iscomplexobj(a) or measure.evaluate(_pairing, x, w)["paired"][finite].all(),
                f"{side} vectors are not real or in conjugate pairs",
            )
        if independence and not report.violations:
            matrices = zip(*(np.asarray(part)[finite] for part in problem), strict=True)
            dependence = max((_dependence(*one) for one in matrices), default=0.0)
            report.bound(f"{side} dependence", dependence, epsilon(a) ** -0.5)
    return report


def lapack_residual(a: np.ndarray, side: str = "right") -> float:
    """The residual ratio of LAPACK's geev, in the precision of the one matrix `a`."""
    # Some builds of geev do not undo their own scaling.
    a = scaled_down(np, a, measure.exponent(np, a)).astype(a.dtype)
    w, x = scipy.linalg.eig(a, left=side == "left", right=side == "right")
    problem = (a, w, x) if side == "right" else (a.T.conj(), w.conj(), x)
    return float(measure.evaluate(_vectors, *problem)["residual"])


def _trace(xp: Any, a: Array, w: Array) -> dict[str, Array]:
    unit = a.shape[-1] ** 1.5 * epsilon(a)
    power = measure.exponent(xp, a)
    a, w = scaled_down(xp, a, power), scaled_down(xp, w, power[..., 0])
    error = abs(xp.trace(a, axis1=-2, axis2=-1) - w.sum(axis=-1))
    return {"trace": ratio(xp, error, unit * frobenius(xp, a))}


def _vectors(xp: Any, a: Array, w: Array, v: Array) -> dict[str, Array]:
    n, eps = a.shape[-1], epsilon(a)
    # In the results' own precision, as JAX's derivative looks for it.
    largest = xp.take_along_axis(v, xp.argmax(abs(v), axis=-2, keepdims=True), axis=-2)
    power = measure.exponent(xp, a)
    a, w, v = scaled_down(xp, a, power), scaled_down(xp, w[..., None, :], power), measure.widened(v)
    norms = xp.sqrt(measure.squared_moduli(xp, v).sum(axis=-2))
    return {
        "residual": ratio(xp, frobenius(xp, a @ v - v * w), n * eps * frobenius(xp, a)),
        "norm": abs(norms - 1).max(axis=-1) / (n**0.5 * eps),
        "phased": ((largest.imag == 0) & (largest.real > 0)).all(axis=(-2, -1)),
    }


def _are_paired(w: np.ndarray) -> bool:
    first, second = w.imag > 0, w.imag < 0
    in_place = (np.roll(first, 1, axis=-1) == second).all() and not first[..., -1].any()
    return bool(in_place and (w[first] == w[second].conj()).all())


def _pairing(xp: Any, v: Array, w: Array) -> dict[str, Array]:
    imag = w.imag[..., None, :]
    partner = xp.where(imag > 0, xp.roll(v, -1, axis=-1), v)
    return {"paired": ((imag < 0) | (v == partner.conj())).all(axis=(-2, -1))}


def _allowed_residual(a: np.ndarray, side: str, residuals: np.ndarray, finite: np.ndarray) -> float:
    """The bound for the batch's worst residual: the usual one unless each excess is excused."""
    limit = THRESHOLD
    over = finite & (residuals > THRESHOLD)
    for matrix, residual in zip(a[over], residuals[over], strict=True):
        gebal = scipy.linalg.get_lapack_funcs("gebal", [matrix])
        _, low, high, scales, _ = gebal(matrix, scale=1, permute=1)
        if (scales[low : high + 1] == 1).all():
            return THRESHOLD
        allowed = BALANCING_ALLOWANCE * lapack_residual(matrix, side)
        if residual > allowed:
            return max(allowed, THRESHOLD)
        limit = max(limit, allowed)
    return limit


def _dependence(a: np.ndarray, w: np.ndarray, v: np.ndarray) -> float:
    """The largest 1/σ_min of the vectors of a repeated eigenvalue with a full eigenspace."""
    n, eps = len(a), epsilon(a)
    power = measure.exponent(np, a)
    a, w = scaled_down(np, a, power), scaled_down(np, w, power[0])
    noise = n**0.5 * eps * frobenius(np, a)
    _, cluster = connected_components(abs(w[:, None] - w) <= noise, directed=False)
    largest = 1.0
    for members in (cluster == label for label in np.flatnonzero(np.bincount(cluster) > 1)):
        dependence = 1 / max(np.linalg.svdvals(measure.widened(v[:, members]))[-1], eps**2)
        if dependence > eps**-0.5:  # Only then is it worth asking whether it is defective.
            shifted = a - w[members].mean() * np.eye(n)
            if np.linalg.svdvals(shifted)[-members.sum()] <= noise:
                return float(dependence)
        else:
            largest = max(largest, float(dependence))
    return largest
