"""The eigenproblem A v = λ B v, and its first-order perturbation for each eigenvalue by itself.

With y the left eigenvector for which yᴴ B v = 1, the eigenvalue moves by dλ = yᴴ (dA − λ dB) v. The
vector moves by the solution of (A − λ B) dv = (λ dB + dλ B − dA) v that keeps it normalised. That
is solved on a generalized Schur form, since infinite eigenvalues often lack a basis of vectors.
Those count as constants, and their columns are zero throughout.
"""

from typing import Any, NamedTuple

from hybrid._algorithms.balancing import normalised
from hybrid._algorithms.dense import (
    adjoint,
    biased_exponents,
    column_dots,
    diagonal_numbers,
    frobenius_norm,
    identities,
    larger_parts,
    row_maxima,
)
from hybrid._algorithms.eig_derivative import keeping_normalised, times
from hybrid._algorithms.front_end import Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.gaps import inverse_gaps, width_of
from hybrid._algorithms.pencil import pencil_form, ratios, solve_stein
from hybrid._algorithms.resolvents import Resolvents
from hybrid._algorithms.ties import without_gradient_at_ties


class _Triangular(NamedTuple):
    """Column j of (A − λⱼ B) x = f is x = right · stein(s, t, diag(points), factors, left f)."""

    s: Array
    t: Array
    points: Array
    factors: Array
    left: Array
    right: Array


class _Constants(NamedTuple):
    """The eigenvalues are a row, and zero where they are not `finite`. yᴴ is dual to B v."""

    finite: Array
    w: Array
    u: Array
    v: Array
    y: Array
    width: Array
    form: _Triangular

    def for_ties(self, xp: FrontEnd) -> Resolvents:
        return Resolvents(xp.where(self.finite, self.w, xp.nan), self.v, self.y, self.width)


@compiled
def pencil_eig(
    xp: FrontEnd,
    a: Array,
    b: Array,
    broadening: ArrayLike,
    *,
    left: bool,
    right: bool,
    balance: bool,
    homogeneous: bool,
) -> list[Array]:
    """The eigenvalues, the left vectors if they are wanted, and likewise the right ones."""
    w, alpha, beta, *vectors = _solved(
        xp, a, b, broadening, left=left, right=right, balance=balance
    )
    return [
        xp.stack([alpha, xp.astype(beta, alpha.dtype)], axis=-2) if homogeneous else w,
        *vectors,
    ]


@differentiable
def _solved(xp: FrontEnd, a: Array, b: Array, broadening: ArrayLike, **flags: bool) -> list[Array]:
    alpha, beta, *vectors = xp.core("generalized_eig", a, b, **flags)
    return [ratios(xp, alpha, beta), alpha, beta, *vectors]


@_solved.define_rule()
def _solved_rule(
    xp: FrontEnd, primals: Any, tangents: Any, *, left: bool, right: bool, balance: bool
) -> tuple[list[Array], list[Array]]:
    (a, b, broadening), (da, db, _) = primals, tangents
    if 0 in a.shape:
        results = _solved(xp, *primals, left=left, right=right, balance=balance)
        return results, [None] * len(results)
    given, alpha, beta, known = _constants(
        xp, xp.stop_gradient(a), xp.stop_gradient(b), broadening, balance=balance
    )
    w, v, _, u = modes = _modes(xp, a, b, known)
    dw, moved = _value_tangent(xp, da, db, modes)
    # Zero, but it moves as the eigenvalues do. beta is held, and alpha follows them.
    shift = (w - known.w)[..., 0, :]
    results = [given + shift, alpha + beta * shift, beta]
    moves = [dw[..., 0, :], beta * dw[..., 0, :], None]
    if left:
        results.append(u)
        moves.append(_unit_tangent(xp, known, u, _left_tangent(xp, a, b, da, db, known, w, dw, u)))
    if right:
        results.append(v)
        moves.append(_right_tangent(xp, a, b, known, modes, dw, moved))
    # The derivatives of a pencil that is not finite are NaN too.
    spoiled = xp.where(xp.isnan(beta), xp.nan, xp.ones_like(beta))
    moves[:2] = [x * spoiled for x in moves[:2]]
    return results, moves


def value_tangent(xp: FrontEnd, a: Array, b: Array, da: Array, db: Array) -> Array:
    """That of the eigenvalues, in the order that they have without balancing."""
    flags = {"left": False, "right": False, "balance": False}
    return _solved_rule(xp, (a, b, 0.0), (da, db, None), **flags)[1][0]


@compiled
def _constants(
    xp: FrontEnd, a: Array, b: Array, broadening: ArrayLike, *, balance: bool
) -> tuple[Array, Array, Array, _Constants]:
    alpha, beta, u, v = xp.core("generalized_eig", a, b, left=True, right=True, balance=balance)
    given = ratios(xp, alpha, beta)
    finite = xp.isfinite(given)[..., None, :]
    w, width = xp.where(finite, given[..., None, :], 0), width_of(xp, broadening, given)
    form = _triangular(xp, a, b, finite, w, width, balance=balance)
    return (
        given,
        alpha,
        beta,
        _Constants(finite, w, u, v, _duals(xp, a, b, finite, w, u, v), width, form),
    )


def _duals(xp: FrontEnd, a: Array, b: Array, finite: Array, w: Array, u: Array, v: Array) -> Array:
    """Within a repeated eigenvalue, left and right vectors do not pair off, and are mixed to."""
    info, images = xp.finfo(v.dtype), times(xp, b, v)
    overlaps = column_dots(xp, u, images)
    # Those of a defective eigenvalue are orthogonal. It has no derivative, and must spoil no other.
    usable = finite & (abs(overlaps) > info.smallest_normal / info.eps)
    own = xp.where(usable, u / xp.conj(xp.where(usable, overlaps, 1)), 0)
    noise = info.eps * frobenius_norm(xp, a) / frobenius_norm(xp, b)
    close = (
        finite
        & finite.mT
        & (abs(w - w.mT) <= info.eps**0.5 * (abs(w) + abs(w.mT)) + w.shape[-1] * noise)
    )
    repeated = xp.any(close & (diagonal_numbers(xp, v) != 0), axis=-1, keepdims=True)

    def by_clusters() -> Array:
        blocks = xp.where(close & repeated, xp.product(adjoint(xp, u), images), 0)
        sizes = row_maxima(xp, blocks)
        paired = sizes > info.smallest_normal / info.eps
        padding = identities(xp, v, *v.shape[-2:]) * xp.where(paired, info.eps * sizes, 1)
        mixed = xp.solve(xp.where(paired, blocks, 0) + padding, xp.where(paired, adjoint(xp, u), 0))
        return xp.where(paired.mT & xp.isfinite(mixed.mT), adjoint(xp, mixed), own)

    return xp.repaired(xp.any(repeated, axis=-2, keepdims=True), by_clusters, own)


def _triangular(
    xp: FrontEnd, a: Array, b: Array, finite: Array, w: Array, width: Array, *, balance: bool
) -> _Triangular:
    rows, columns = _line_exponents(xp, a, b, balance=balance)
    (a, a_power), (b, b_power) = (normalised(xp, x, rows + columns) for x in (a, b))
    s, t, q, z, alpha, beta = pencil_form(xp, a, b, "complex")
    points, width = (
        xp.rescaled(x, b_power - a_power) for x in (w, width * xp.ones_like(xp.real(w)))
    )
    alpha, beta = alpha[..., None], beta[..., None]
    pivots = alpha - beta * points
    # The row of λⱼ itself reads 0 = 0. This form has its own order and its own rounding.
    distances = xp.where(beta > 0, abs(pivots) / (abs(alpha) + beta), xp.inf)
    is_own = distances == xp.min(distances, axis=-2, keepdims=True)
    factors = inverse_gaps(xp, xp.where(is_own | ~finite, 0, pivots), beta * width)
    left, right = xp.rescaled(adjoint(xp, q), rows.mT - a_power), xp.rescaled(z, columns.mT)
    return _Triangular(s, t, xp.where(finite, points, 0), factors, left, right)


def _line_exponents(xp: FrontEnd, a: Array, b: Array, *, balance: bool) -> tuple[Array, Array]:
    """A column and a row of powers of two, which even out the rows and then the columns."""
    sizes = xp.maximum(*(larger_parts(xp, normalised(xp, x)[0]) for x in (a, b)))

    def evening(axis: int) -> Array:
        most = xp.max(sizes, axis=axis, keepdims=True)
        exponents = xp.finfo(a.dtype).maxexp - 1 - biased_exponents(xp, most)
        return xp.where((most > 0) & balance, exponents, 0)

    rows = evening(-1)
    sizes = xp.rescaled(sizes, rows)
    return rows, evening(-2)


@differentiable
def _modes(xp: FrontEnd, a: Array, b: Array, known: _Constants) -> tuple[Array, ...]:
    """The constants w, v, y and u, as functions of the pencil."""
    return known.w, known.v, known.y, known.u


@_modes.define_rule()
def _modes_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Any, Any]:
    (a, b, known), (da, db, _) = primals, tangents
    w, v, y, u = modes = _modes(xp, *primals)
    dw, moved = _value_tangent(xp, da, db, modes)
    dv = _right_tangent(xp, a, b, known, modes, dw, moved)
    dy, du = (_left_tangent(xp, a, b, da, db, known, w, dw, x) for x in (y, u))
    images = times(xp, b, v)
    drift = column_dots(xp, images, dy) + column_dots(xp, times(xp, db, v) + times(xp, b, dv), y)
    return modes, (dw, dv, dy - y * drift, _unit_tangent(xp, known, u, du))


def _value_tangent(xp: FrontEnd, da: Array, db: Array, modes: Any) -> tuple[Array, Array]:
    """dλ, and (dA − λ dB) v."""
    w, v, y, _ = modes
    moved = times(xp, da, v) - times(xp, db, v) * w
    # Whatever a loss makes of an infinite eigenvalue, NaN included, stops here.
    return xp.where(xp.any(y != 0, axis=-2, keepdims=True), column_dots(xp, y, moved), 0), moved


def _right_tangent(
    xp: FrontEnd, a: Array, b: Array, known: _Constants, modes: Any, dw: Array, moved: Array
) -> Array:
    w, v, _, _ = modes
    dv = _solve(xp, a, b, known, w, times(xp, b, v) * dw - moved, transposed=False)
    return _unit_tangent(xp, known, v, dv)


def _left_tangent(
    xp: FrontEnd,
    a: Array,
    b: Array,
    da: Array,
    db: Array,
    known: _Constants,
    w: Array,
    dw: Array,
    u: Array,
) -> Array:
    """Up to a multiple of each vector. Their conjugates are the right vectors of the transpose."""
    x = xp.conj(u)
    f = times(xp, b.mT, x) * dw + times(xp, db.mT, x) * w - times(xp, da.mT, x)
    return xp.conj(_solve(xp, a.mT, b.mT, known, w, f, transposed=True))


def _unit_tangent(xp: FrontEnd, known: _Constants, v: Array, dv: Array) -> Array:
    dv = without_gradient_at_ties(xp, known.for_ties(xp), keeping_normalised(xp, v, dv))
    return xp.where(known.finite, dv, 0)


def _solve(
    xp: FrontEnd, a: Array, b: Array, known: _Constants, w: Array, f: Array, *, transposed: bool
) -> Array:
    """a x − b x Λ = f, where `a` and `b` are the pencil of `known` or its transpose."""
    return xp.linear_solve(
        lambda x: times(xp, a, x) - times(xp, b, x) * w,
        f,
        solve=lambda f: _resolve(xp, known.form, f, transposed=transposed),
        solve_transposed=lambda f: _resolve(xp, known.form, f, transposed=not transposed),
    )


@compiled
def _resolve(xp: FrontEnd, form: _Triangular, f: Array, *, transposed: bool) -> Array:
    into, back = (form.right.mT, form.left.mT) if transposed else (form.left, form.right)
    diagonal = xp.where(diagonal_numbers(xp, form.s) == 0, form.points, 0)
    y = solve_stein(
        xp, form.s, form.t, diagonal, form.factors, xp.product(into, f), transposed=transposed
    )
    # Beside a defective eigenvalue a column may overflow, long after its last digit is lost.
    return xp.product(back, xp.where(xp.isfinite(y) | xp.isnan(f), y, 0))
