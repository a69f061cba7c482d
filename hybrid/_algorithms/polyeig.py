"""Polynomial eigenproblems, by a companion pencil in the variable μ = λ / scale.

A pencil's small backward error is one in the coefficients too only for eigenvalues with |μ| near
one, unless the norms allow a single scale for all. So each eigenvalue's backward error
is measured. While the worst is large, the pencil is solved again: at the scales where the norms
expect eigenvalues, and then at that of the worst one.
"""

import functools
from typing import NamedTuple

from hybrid._algorithms.dense import as_complex, frobenius_norm, identities, nan_unless
from hybrid._algorithms.eig import EigResult
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled
from hybrid._algorithms.pencil import as_pencil
from hybrid._algorithms.pencil_eig import pencil_eig

# A backward error of this many ε for each row of the pencil needs no further solve.
_SETTLED = 4
# Beside the first solve, there are at most this many for each degree.
_SOLVES_PER_DEGREE = 2
# Two solves may each give one of two eigenvalues only if their moduli differ by this factor.
_APART = 1.01


class _Solution(NamedTuple):
    """The eigenvalues and their backward errors are rows, in order of modulus."""

    w: Array
    v: Array
    errors: Array


def polyeig(xp: FrontEnd[A], a: ArrayLike, /, *higher: ArrayLike) -> EigResult[A]:
    """Solves (a0 + λ a1 + ... + λᵈ ad) v = 0.

    The backward error is small in each coefficient, however their norms differ. Finite simple
    eigenvalues and their vectors have derivatives.

    Args:
        a: the matrices a0, of shape (..., n, n).
        *higher: a1, a2 and so on, of which the last may be singular. All batch dimensions
            broadcast.

    Returns:
        n·d complex `eigenvalues` in order of modulus, with inf for infinite ones, and
        `eigenvectors` of n × n·d, normalised as `eig`'s are. NaN or Inf in a coefficient gives NaN.
    """
    if not higher:
        raise ValueError("polyeig needs at least two coefficients, got 1")
    return _polyeig(xp, *as_pencil(xp, "polyeig", a, *higher))


@compiled
def _polyeig(xp: FrontEnd, *coefficients: Array) -> EigResult:
    degree, first = len(coefficients) - 1, as_complex(xp, coefficients[0])
    blank = xp.zeros_like(xp.concat([first] * degree, axis=-1))
    if 0 in first.shape:
        return EigResult(xp.sum(blank, axis=-2), blank)
    # Logarithms to base two, as powers of the scale may be out of range.
    levels = [xp.log2(frobenius_norm(xp, xp.stop_gradient(x))) for x in coefficients]
    scales = _scales(xp, levels)
    least, most = (f(scales, axis=-1, keepdims=True) for f in (xp.min, xp.max))
    settled = _SETTLED * blank.shape[-1] * xp.finfo(first.dtype).eps

    def solve_again(step: Array, best: _Solution) -> _Solution:
        worst = xp.max(best.errors, axis=-1, keepdims=True)
        wanted = (step == 0) | ((worst > settled) & (least < most))
        if not xp.is_traced(wanted) and not xp.any(wanted, axis=None):
            return best
        moduli = xp.where(best.errors == worst, abs(xp.stop_gradient(best.w)), 0)
        level = xp.clip(xp.log2(xp.max(moduli, axis=-1, keepdims=True)), least, most)
        planned = xp.where(xp.positions(scales.shape, -1) == step, scales, 0)
        level = xp.where(step <= degree, xp.sum(planned, axis=-1, keepdims=True), level)
        found = _solve(xp, coefficients, levels, level, wanted)
        return _Solution(
            *(
                xp.where((step == 0) | _is_better(xp, found, best, settled), *both)
                for both in zip(found, best, strict=True)
            )
        )

    row = blank[..., :1, :]
    w, v, _ = xp.iterate(
        1 + _SOLVES_PER_DEGREE * degree * (degree > 1),
        solve_again,
        _Solution(row, blank, xp.real(row)),
    )
    return EigResult(w[..., 0, :], _unit_columns(xp, v))


def _scales(xp: FrontEnd, levels: list[Array]) -> Array:
    """As a row of logarithms: the scale that evens the outer terms, and the tropical roots.

    Those are where the largest term changes, and n eigenvalues tend to lie near each.
    """
    degree = len(levels) - 1

    def crossing(i: int, j: int) -> Array:
        return xp.where(levels[i] == -xp.inf, -xp.inf, (levels[i] - levels[j]) / (j - i))

    def root(k: int) -> Array:
        ahead = range(k + 1, degree + 1)
        firsts = (
            functools.reduce(xp.minimum, (crossing(i, j) for j in ahead)) for i in range(k + 1)
        )
        return functools.reduce(xp.maximum, firsts)

    scales = xp.concat([crossing(0, degree), *map(root, range(degree))], axis=-1)
    # Outer coefficients of zero leave some without a value.
    exists = xp.isfinite(scales)
    total = xp.sum(xp.where(exists, scales, 0), axis=-1, keepdims=True)
    count = xp.sum(xp.astype(exists, scales.dtype), axis=-1, keepdims=True)
    return xp.where(exists, scales, total / xp.maximum(count, 1))


def _solve(
    xp: FrontEnd, coefficients: tuple[Array, ...], levels: list[Array], level: Array, wanted: Array
) -> _Solution:
    """At the scale 2**level. The core does no work on the NaN that other members get."""
    n, degree = coefficients[0].shape[-1], len(coefficients) - 1
    power = xp.astype(xp.round(xp.where(xp.isnan(level), 0, level)), xp.int32)
    term_levels = xp.concat(
        [x + i * xp.astype(power, x.dtype) for i, x in enumerate(levels)], axis=-1
    )
    top = xp.max(term_levels, axis=-1, keepdims=True)
    # The largest term gets the norm of the pencil's identities.
    shift = xp.astype(xp.round(xp.where(xp.isfinite(top), -top, 0)), xp.int32) + _half_log(xp, n)
    terms = [xp.rescaled(x, shift + i * power) for i, x in enumerate(coefficients)]

    one = identities(xp, terms[0], n, n)
    zero = xp.zeros_like(one)

    def block_row(place: int, block: Array) -> Array:
        return xp.concat([block if j == place else zero for j in range(degree)], axis=-1)

    # Its vectors are (μᵈ⁻¹ v, ..., μ v, v).
    a = xp.concat(
        [-xp.concat(terms[-2::-1], axis=-1), *(block_row(i, one) for i in range(degree - 1))],
        axis=-2,
    )
    b = xp.concat([block_row(i, one if i else terms[-1]) for i in range(degree)], axis=-2)
    mu, x = pencil_eig(
        xp,
        xp.where(wanted, a, xp.nan),
        xp.where(wanted, b, xp.nan),
        0.0,
        left=False,
        right=True,
        balance=True,
        homogeneous=False,
    )
    order = xp.argsort(abs(xp.stop_gradient(mu)), axis=-1, stable=True)
    mu, x = xp.take_columns(mu[..., None, :], order), xp.take_columns(x, order)
    v = xp.where(abs(xp.stop_gradient(mu)) > 1, x[..., :n, :], x[..., -n:, :])
    errors = _backward_errors(xp, *xp.stop_gradient((terms, mu, v)))
    w = xp.complex(xp.rescaled(xp.real(mu), power), xp.rescaled(xp.imag(mu), power))
    return _Solution(w, v, errors)


def _half_log(xp: FrontEnd, n: int) -> int:
    return 0 if xp.is_traced(n) else n.bit_length() // 2


def _backward_errors(xp: FrontEnd, terms: list[Array], mu: Array, v: Array) -> Array:
    """‖P(μ) v‖ / (‖v‖ Σ |μ|ⁱ ‖termᵢ‖), by Horner's rule in μ or in 1/μ."""
    large = abs(mu) > 1
    x = xp.where(xp.isinf(mu), 0, xp.where(large, 1 / mu, mu))
    images = [xp.product(as_complex(xp, term), v) for term in terms]
    norms = [frobenius_norm(xp, term) for term in terms]
    residual, size = xp.zeros_like(v), xp.zeros_like(xp.real(mu))
    for i in range(len(terms)):
        residual = residual * x + xp.where(large, images[i], images[-1 - i])
        size = size * abs(x) + xp.where(large, norms[i], norms[-1 - i])
    found = xp.linalg.vector_norm(residual / xp.where(size > 0, size, 1), axis=-2, keepdims=True)
    errors = found / xp.linalg.vector_norm(v, axis=-2, keepdims=True)
    # A coefficient that this scale has made negligible may leave an eigenvalue indeterminate.
    return xp.where(xp.isnan(errors), 1, errors)


def _is_better(xp: FrontEnd, new: _Solution, old: _Solution, settled: Array) -> Array:
    """As a row. Eigenvalues of like modulus go together, as their order may differ."""
    new_moduli, old_moduli = (abs(xp.stop_gradient(x.w)) for x in (new, old))
    upper, lower = xp.maximum(new_moduli, old_moduli), xp.minimum(new_moduli, old_moduli)
    # Across a gap in one solve, a wrong modulus of the other's decides nothing.
    doubtful = xp.maximum(new.errors, old.errors) > settled**0.5
    trusted = xp.where(new.errors < old.errors, new_moduli, old_moduli)
    upper, lower = xp.where(doubtful, trusted, upper), xp.where(doubtful, trusted, lower)
    starts = lower > _APART * xp.roll(upper, 1, axis=-1)
    groups = xp.cumulative_sum(xp.astype(starts, xp.int32), axis=-1)
    new_worst, old_worst = (
        xp.max(xp.where(groups == groups.mT, x.errors.mT, 0), axis=-2, keepdims=True)
        for x in (new, old)
    )
    return (old_worst > settled) & (new_worst < old_worst)


def _unit_columns(xp: FrontEnd, v: Array) -> Array:
    """Of unit length, with a largest component that is real and positive."""
    peak = xp.argmax(abs(xp.stop_gradient(v)), axis=-2, keepdims=True)
    is_largest = xp.positions(v.shape, -2) == xp.astype(peak, xp.int32)
    largest = xp.sum(xp.where(is_largest, v, 0), axis=-2, keepdims=True)
    v = xp.where(is_largest, 1, v / xp.where(largest == 0, 1, largest))
    squares = xp.sum(xp.real(v) ** 2 + xp.imag(v) ** 2, axis=-2, keepdims=True)
    return nan_unless(xp, ~xp.isnan(largest), v / xp.sqrt(squares))
