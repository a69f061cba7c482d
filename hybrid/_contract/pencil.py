"""The contract of the generalized eig, qz, ordqz and polyeig. Operands have one batch shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hybrid._contract import measure
from hybrid._contract.measure import Array, epsilon, frobenius, ratio, scaled_down, worst
from hybrid._contract.report import Report


def check_qz(a: Array, b: Array, s: Array, t: Array, q: Array, z: Array) -> Report:
    """Checks a = q s zᴴ and b = q t zᴴ, for a real or a complex form."""
    report, results = Report(), [s, t, q, z]
    dtypes = (a.dtype, np.promote_types(a.dtype, np.complex64))
    well_formed = all(x.shape == a.shape and x.dtype == s.dtype for x in results)
    if (
        not report.expect(well_formed and s.dtype in dtypes, "a result has the wrong shape or type")
        or a.size == 0
    ):
        return report
    finite = measure.expect_nan(report, [a, b], results)
    for name, values in measure.evaluate(_equivalence, a, b, *results).items():
        report.bound(name, worst(values, finite))

    s, t = np.asarray(s)[finite], np.asarray(t)[finite]
    below = np.tril(s, -1 if np.iscomplexobj(s) else -2).any() or np.tril(t, -1).any()
    report.expect(not below, "an entry below the form is not zero")
    pair, beta = np.diagonal(s, -1, -2, -1) != 0, np.diagonal(t, 0, -2, -1)
    report.expect((beta == abs(beta.real)).all(), "t's diagonal is negative or not real")
    report.expect(not np.diagonal(t, 1, -2, -1)[pair].any(), "a 2×2 block of t is not diagonal")
    report.expect(not (pair[..., 1:] & pair[..., :-1]).any(), "2×2 blocks overlap")
    return report


def check_generalized_eig(
    a: Array, b: Array, values: Array, right: Array, left: Array | None = None
) -> Report:
    """Checks each vector by itself. `values` are homogeneous, of shape (..., 2, n)."""
    report = Report()
    vectors = {"residual": right} | ({} if left is None else {"left residual": left})
    shapes = values.shape == (*a.shape[:-2], 2, a.shape[-1]) and all(
        x.shape == a.shape for x in vectors.values()
    )
    dtypes = {x.dtype for x in (values, *vectors.values())} == {
        np.promote_types(a.dtype, np.complex64)
    }
    if not report.expect(shapes and dtypes, "a result has the wrong shape or type") or a.size == 0:
        return report
    finite = measure.expect_nan(report, [a, b], [values, *vectors.values()])
    for name, x in vectors.items():
        problem = (
            (a, b, values) if name == "residual" else (a.mT.conj(), b.mT.conj(), values.conj())
        )
        found = measure.evaluate(_eigenpairs, *problem, x)
        report.bound(name, worst(found["residual"], finite))
        report.bound(name.replace("residual", "length"), worst(found["length"], finite))
    return report


def check_polyeig(coefficients: Sequence[Array], w: Array, v: Array) -> Report:
    """Checks each eigenpair's backward error in the coefficients."""
    report, first = Report(), coefficients[0]
    order = first.shape[-1] * (len(coefficients) - 1)
    shapes = (w.shape, v.shape) == ((*first.shape[:-2], order), (*first.shape[:-1], order))
    if not report.expect(shapes, "a result has the wrong shape") or first.size == 0:
        return report
    finite = measure.expect_nan(report, coefficients, [w, v])
    terms = [measure.widened(np.asarray(x)) for x in coefficients]
    w, v = measure.widened(np.asarray(w))[..., None, :], measure.widened(np.asarray(v))
    with np.errstate(all="ignore"):
        large = abs(w) > 1
        alpha, beta = np.where(large, 1, w), np.where(np.isinf(w), 0, np.where(large, 1 / w, 1))
        weights = [alpha**i * beta ** (len(terms) - 1 - i) for i in range(len(terms))]
        residuals = sum(x @ v * weight for x, weight in zip(terms, weights, strict=True))
        sizes = sum(
            frobenius(np, x)[..., None] * abs(weight[..., 0, :])
            for x, weight in zip(terms, weights, strict=True)
        )
        errors = ratio(np, np.linalg.norm(residuals, axis=-2), order * epsilon(first) * sizes)
    report.bound("residual", worst(errors.max(-1), finite))
    report.bound("length", worst(_length_error(np, v) / (order * epsilon(first)), finite))
    return report


def _equivalence(
    xp: Any, a: Array, b: Array, s: Array, t: Array, q: Array, z: Array
) -> dict[str, Array]:
    unit, q, z = a.shape[-1] * epsilon(a), measure.widened(q), measure.widened(z)

    def residual(matrix: Array, form: Array) -> Array:
        power = measure.exponent(xp, matrix)
        matrix, form = scaled_down(xp, matrix, power), scaled_down(xp, form, power)
        return ratio(
            xp, frobenius(xp, matrix - q @ form @ z.mT.conj()), unit * frobenius(xp, matrix)
        )

    return {
        "a's residual": residual(a, s),
        "b's residual": residual(b, t),
        "orthogonality": xp.maximum(measure.departure(xp, q), measure.departure(xp, z)) / unit,
    }


def _eigenpairs(xp: Any, a: Array, b: Array, values: Array, v: Array) -> dict[str, Array]:
    unit, v = a.shape[-1] * epsilon(a), measure.widened(v)
    a_power, b_power = measure.exponent(xp, a), measure.exponent(xp, b)
    a, alpha = scaled_down(xp, a, a_power), scaled_down(xp, values[..., :1, :], a_power)
    b, beta = scaled_down(xp, b, b_power), scaled_down(xp, values[..., 1:, :], b_power)
    larger = xp.maximum(abs(alpha), abs(beta))
    alpha, beta = (x / xp.where(larger > 0, larger, 1) for x in (alpha, beta))
    errors = xp.linalg.norm(a @ v * beta - b @ v * alpha, axis=-2, keepdims=True)
    sizes = (
        abs(beta) * frobenius(xp, a)[..., None, None]
        + abs(alpha) * frobenius(xp, b)[..., None, None]
    )
    return {
        "residual": ratio(xp, errors, unit * sizes).max(axis=(-2, -1)),
        "length": _length_error(xp, v) / unit,
    }


def _length_error(xp: Any, v: Array) -> Array:
    return abs(xp.linalg.norm(v, axis=-2) - 1).max(axis=-1)
