"""The contract of pivoted QR."""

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

    finite = measure.finite_matrices(a)
    if not finite.all():
        upper = np.asarray(r)[~finite][:, *np.triu_indices(k, m=n)]
        all_nan = np.isnan(upper).all() and np.isnan(np.asarray(q)[~finite]).all()
        report.expect(all_nan, "a matrix with NaN or Inf has results other than NaN")
    found = measure.evaluate(_factors, a, q, r, p)
    report.expect(found.pop("triangular")[finite].all(), "r is not upper triangular")
    for name, values in found.items():
        report.bound(name, worst(values, finite))
    return report


def _factors(xp: Any, a: Array, q: Array, r: Array, p: Array) -> dict[str, Array]:
    size, eps = max(a.shape[-2:]), measure.epsilon(a)
    triangular = (xp.tril(r, -1) == 0).all(axis=(-2, -1))
    power = measure.exponent(xp, a)
    a, r = measure.scaled_down(xp, a, power), measure.scaled_down(xp, r, power)
    q = measure.widened(q)
    error = xp.take_along_axis(a, p[..., None, :], axis=-1) - q @ r
    identity = xp.eye(q.shape[-1])
    return {
        "triangular": triangular,
        "residual": ratio(xp, frobenius(xp, error), size * eps * frobenius(xp, a)),
        "orthogonality": frobenius(xp, q.mT.conj() @ q - identity) / (size * eps),
        "dominance": _dominance(xp, abs(r[..., : min(a.shape[-2:]), :]), eps),
    }


def _dominance(xp: Any, r: Array, eps: float) -> Array:
    """How far ‖R[k:, j]‖ passes |r_kk|, in units of √ε |r_kk| and the two columns' noise."""
    # Columns may differ by more than a square can span.
    largest = r.max(axis=-2, keepdims=True)
    squares = (r / xp.where(largest > 0, largest, 1)) ** 2
    tails = xp.sqrt(xp.flip(xp.cumsum(xp.flip(squares, -2), axis=-2), -2)) * largest
    pivots = xp.diagonal(r, axis1=-2, axis2=-1)[..., None]
    norms = tails[..., :1, :]
    noise = eps * (norms + norms[..., : r.shape[-2]].mT)
    return ratio(xp, xp.maximum(tails - pivots, 0), eps**0.5 * pivots + noise).max(axis=(-2, -1))
