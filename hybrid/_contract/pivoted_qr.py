"""The contract of pivoted QR, and of what is built on it."""

from typing import Any

import numpy as np

from hybrid._contract import measure
from hybrid._contract.measure import Array, frobenius, ratio, worst
from hybrid._contract.report import Report


def check_pivoted_qr(a: Array, q: Array, r: Array, p: Array) -> Report:
    """Checks that a[:, p] = q @ r, economic or full, and that each pivot dominates."""
    report = Report()
    *batch, m, n = a.shape
    k = q.shape[-1]
    well_formed = (
        k in (min(m, n), m)
        and (q.shape, r.shape, p.shape) == ((*batch, m, k), (*batch, k, n), (*batch, n))
        and q.dtype == r.dtype == a.dtype
    )
    if not report.expect(well_formed, "a result has the wrong shape or type"):
        return report
    is_permutation = (np.sort(np.asarray(p), axis=-1) == np.arange(n)).all()
    if not report.expect(is_permutation, "p is not a permutation") or a.size == 0:
        return report

    finite = measure.expect_nan(report, [a], [q, np.asarray(r)[..., *np.triu_indices(k, m=n)]])
    found = measure.evaluate(_factors, a, q, r, p)
    report.expect(found.pop("triangular")[finite].all(), "r is not upper triangular")
    for name, values in found.items():
        report.bound(name, worst(values, finite))
    return report


def check_triangular_factor(a: Array, r: Array, p: Array, *, pivoted: bool = True) -> Report:
    """For a finite matrix and no q: checks that r has the Gram matrix of a[:, p]."""
    found = measure.evaluate(_triangular_factor, a, r, p)
    return _bounded(found if pivoted else {"residual": found["residual"]})


def check_truncated_qr(a: Array, q: Array, r: Array, p: Array) -> Report:
    """For a finite matrix, and at least one step, all of which were kept."""
    return _bounded(measure.evaluate(_truncated_factors, a, q, r, p))


def check_lstsq(a: Array, b: Array, x: Array) -> Report:
    """Checks the normal equations, for matrices b and x and input of moderate size."""
    return _bounded(measure.evaluate(_normal_equations, a, b, x))


def _bounded(found: dict[str, np.ndarray]) -> Report:
    report = Report()
    for name, values in found.items():
        report.bound(name, float(np.max(values)))
    return report


def _pivoted_and_scaled(xp: Any, a: Array, r: Array, p: Array) -> tuple[Array, Array]:
    power = measure.exponent(xp, a)
    a = xp.take_along_axis(a, p[..., None, :], axis=-1)
    return measure.scaled_down(xp, a, power), measure.scaled_down(xp, r, power)


def _triangular_factor(xp: Any, a: Array, r: Array, p: Array) -> dict[str, Array]:
    size, eps = max(a.shape[-2:]), measure.epsilon(a)
    a, r = _pivoted_and_scaled(xp, a, xp.triu(r), p)
    error = frobenius(xp, a.mT.conj() @ a - r.mT.conj() @ r)
    return {
        "residual": ratio(xp, error, size * eps * frobenius(xp, a) ** 2),
        "dominance": _dominance(xp, abs(r), eps),
    }


def _truncated_factors(xp: Any, a: Array, q: Array, r: Array, p: Array) -> dict[str, Array]:
    size, eps, k = max(a.shape[-2:]), measure.epsilon(a), q.shape[-1]
    (a, r), q = _pivoted_and_scaled(xp, a, xp.triu(r), p), measure.widened(q)
    rest = a - q @ r
    error = frobenius(xp, rest[..., :k]) + frobenius(xp, q.mT.conj() @ rest)
    left_out = xp.sqrt(xp.sum(measure.squared_moduli(xp, rest), axis=-2, keepdims=True))
    return {
        "residual": ratio(xp, error, size * eps * frobenius(xp, a)),
        "orthogonality": measure.departure(xp, q) / (size * eps),
        "dominance": _dominance(xp, xp.concatenate([abs(r), left_out], axis=-2), eps, k),
    }


def _normal_equations(xp: Any, a: Array, b: Array, x: Array) -> dict[str, Array]:
    unit = max(a.shape[-2:]) * measure.epsilon(a)
    a, b, x = map(measure.widened, (a, b, x))
    scale = frobenius(xp, a) * (frobenius(xp, a) * frobenius(xp, x) + frobenius(xp, b))
    return {"residual": ratio(xp, frobenius(xp, a.mT.conj() @ (b - a @ x)), unit * scale)}


def _factors(xp: Any, a: Array, q: Array, r: Array, p: Array) -> dict[str, Array]:
    size, eps = max(a.shape[-2:]), measure.epsilon(a)
    triangular = (xp.tril(r, -1) == 0).all(axis=(-2, -1))
    (a, r), q = _pivoted_and_scaled(xp, a, r, p), measure.widened(q)
    return {
        "triangular": triangular,
        "residual": ratio(xp, frobenius(xp, a - q @ r), size * eps * frobenius(xp, a)),
        "orthogonality": measure.departure(xp, q) / (size * eps),
        "dominance": _dominance(xp, abs(r[..., : min(a.shape[-2:]), :]), eps),
    }


def _dominance(xp: Any, r: Array, eps: float, steps: int | None = None) -> Array:
    """How far ‖R[k:, j]‖ passes |r_kk|, in units of √ε |r_kk| and the two columns' noise."""
    # Columns may differ by more than a square can span.
    largest = r.max(axis=-2, keepdims=True)
    squares = (r / xp.where(largest > 0, largest, 1)) ** 2
    tails = xp.sqrt(xp.flip(xp.cumsum(xp.flip(squares, -2), axis=-2), -2)) * largest
    tails = tails[..., :steps, :]
    pivots = xp.diagonal(r, axis1=-2, axis2=-1)[..., :steps, None]
    norms = tails[..., :1, :]
    noise = eps * (norms + norms[..., : tails.shape[-2]].mT)
    return ratio(xp, xp.maximum(tails - pivots, 0), eps**0.5 * pivots + noise).max(axis=(-2, -1))
