"""A pencil's invariant subspaces, from a sorted generalized Schur form.

The basis X of A X = B X R moves at right angles to itself. Projected on the other left Schur
vectors, that is one triangular equation between R and the form's trailing blocks.
"""

from typing import Any

from hybrid._algorithms.balancing import normalised
from hybrid._algorithms.dense import adjoint, as_complex, is_complex, nan_unless
from hybrid._algorithms.front_end import Array, FrontEnd, compiled, differentiable
from hybrid._algorithms.pencil import PencilForm, ratios, reordered, solve_stein, triangular_pencil
from hybrid._algorithms.pencil_eig import value_tangent

# Eigenvalues are apart if they differ by more than this many roundings of their diagonal entries.
_ROUNDINGS = 4


@compiled
def deflating_subspace(
    xp: FrontEnd, a: Array, b: Array, form: PencilForm, chosen: Array, scored: Array, *, k: int
) -> tuple[Array, Array, Array]:
    """The basis, the reduced matrix and all eigenvalues. `scored` is false where a score is NaN."""
    good = scored & ~(chosen & (form.beta == 0))
    if not is_complex(xp, a):
        good = good & ((xp.imag(form.alpha) <= 0) | (chosen == xp.roll(chosen, -1, axis=-1)))
    good = good[..., None, :]
    s, t, q, z, alpha, beta = reordered(xp, form, chosen)
    alpha, beta = (nan_unless(xp, good, x[..., None, :])[..., 0, :] for x in (alpha, beta))
    s, t, q, z = (nan_unless(xp, good, x) for x in (s, t, q, z))
    form = PencilForm(s, t, q, z, alpha, beta)
    if 0 in a.shape:
        return form.z[..., :k], form.s[..., :k, :k], ratios(xp, alpha, beta)
    return *_leading(xp, a, b, form, k=k), _eigenvalues(xp, a, b, form)


def _divided(xp: FrontEnd, t: Array, f: Array, *, transposed: bool = False) -> Array:
    """t⁻¹ f or t⁻ᵀ f, for an upper triangular t."""
    if 0 in f.shape:
        return f
    (t, t_power), (f, f_power) = normalised(xp, t), normalised(xp, f)
    factors = xp.ones_like(f) / xp.linalg.diagonal(t)[..., None]
    zeros = xp.zeros_like(t)
    return xp.rescaled(
        solve_stein(xp, t, zeros, zeros, factors, f, transposed=transposed), f_power - t_power
    )


@differentiable
def _leading(xp: FrontEnd, a: Array, b: Array, form: PencilForm, *, k: int) -> tuple[Array, Array]:
    """The basis and the reduced matrix, as functions of the pencil."""
    return form.z[..., :k], _divided(xp, form.t[..., :k, :k], form.s[..., :k, :k])


@_leading.define_rule()
def _leading_rule(xp: FrontEnd, primals: Any, tangents: Any, *, k: int) -> tuple[Any, Any]:
    (a, b, form), (da, db, _) = primals, tangents
    x, r = _leading(xp, *primals, k=k)
    if k == 0:
        return (x, r), (None, None)
    # This changes only higher derivatives, for which the rest must stay at right angles to x.
    rest = form.z[..., k:] - xp.product(x, xp.product(adjoint(xp, x), form.z[..., k:]))

    def apply(unknowns: Array) -> Array:
        """They are dR, and below it dX in the basis `rest`."""
        dx = xp.product(rest, unknowns[..., k:, :])
        return xp.product(a, dx) - xp.product(
            b, xp.product(dx, r) + xp.product(x, unknowns[..., :k, :])
        )

    fixed_r, split = xp.stop_gradient(r), triangular_pencil(xp, form)
    unknowns = xp.linear_solve(
        apply,
        xp.product(db, x, r) - xp.product(da, x),
        solve=lambda f: _solve(xp, form, split, fixed_r, f),
        solve_transposed=lambda g: _solve_transposed(xp, form, split, fixed_r, g),
    )
    return (x, r), (xp.product(rest, unknowns[..., k:, :]), unknowns[..., :k, :])


@compiled
def _solve(xp: FrontEnd, form: PencilForm, split: PencilForm, r: Array, f: Array) -> Array:
    k, f = r.shape[-1], xp.product(adjoint(xp, form.q), f)
    y = _solve_trailing(xp, form, split, f[..., k:, :], transposed=False)
    coupled = xp.product(form.s[..., :k, k:], y) - xp.product(form.t[..., :k, k:], y, r)
    return xp.concat([_divided(xp, form.t[..., :k, :k], coupled - f[..., :k, :]), y], axis=-2)


@compiled
def _solve_transposed(
    xp: FrontEnd, form: PencilForm, split: PencilForm, r: Array, g: Array
) -> Array:
    k = r.shape[-1]
    top = _divided(xp, form.t[..., :k, :k], g[..., :k, :], transposed=True)
    coupled = xp.product(form.s[..., :k, k:].mT, top) - xp.product(
        form.t[..., :k, k:].mT, top, r.mT
    )
    bottom = _solve_trailing(xp, form, split, g[..., k:, :] + coupled, transposed=True)
    return xp.product(xp.conj(form.q), xp.concat([-top, bottom], axis=-2))


def _solve_trailing(
    xp: FrontEnd, form: PencilForm, split: PencilForm, f: Array, *, transposed: bool
) -> Array:
    """s₂₂ y − t₂₂ y R = f on `form`, or its transpose, by way of the triangular form `split`."""
    if 0 in f.shape:
        return f
    k = f.shape[-1]
    (s, s_power), (t, _) = normalised(xp, split.s), normalised(xp, split.t)
    r = _divided(xp, t[..., :k, :k], s[..., :k, :k])
    points = xp.linalg.diagonal(r)[..., None, :]
    alpha, beta = (xp.linalg.diagonal(x)[..., k:, None] for x in (s, t))
    pivots = alpha - beta * points
    apart = abs(pivots) > _ROUNDINGS * xp.finfo(s.dtype).eps * (abs(alpha) + abs(beta * points))
    factors = nan_unless(xp, apart, 1 / pivots)

    def change(new: Array, old: Array) -> Array:
        return xp.product(adjoint(xp, new), xp.astype(old, new.dtype))

    g, f_power = normalised(xp, as_complex(xp, f))
    if is_complex(xp, f):
        y = solve_stein(xp, s[..., k:, k:], t[..., k:, k:], r, factors, g, transposed=transposed)
        return xp.rescaled(y, f_power - s_power)
    into, back = (
        change(split.q[..., k:], form.q[..., k:]),
        adjoint(xp, change(split.z[..., k:], form.z[..., k:])),
    )
    across = change(split.z[..., :k], form.z[..., :k])
    if transposed:
        into, back, across = back.mT, into.mT, xp.conj(across)
    g = xp.product(into, g, adjoint(xp, across))
    y = solve_stein(xp, s[..., k:, k:], t[..., k:, k:], r, factors, g, transposed=transposed)
    return xp.rescaled(xp.real(xp.product(back, y, across)), f_power - s_power)


@differentiable
def _eigenvalues(xp: FrontEnd, a: Array, b: Array, form: PencilForm) -> Array:
    return ratios(xp, form.alpha, form.beta)


@_eigenvalues.define_rule()
def _eigenvalues_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """They are those of qᴴ (a − λ b) z for a fixed q and z. eig keeps a triangle's order."""
    (a, b, form), w = primals, _eigenvalues(xp, *primals)
    split = triangular_pencil(xp, form)

    def transformed(x: Array) -> Array:
        return xp.product(adjoint(xp, split.q), as_complex(xp, x), split.z)

    # With their exact zeros, but as functions of the pencil.
    s, t = (own + transformed(x - xp.stop_gradient(x)) for own, x in ((split.s, a), (split.t, b)))
    dw = value_tangent(xp, s, t, *map(transformed, tangents[:2]))
    if is_complex(xp, a):
        return w, dw
    return w, xp.where(xp.imag(split.alpha) * xp.sign(xp.imag(form.alpha)) < 0, xp.conj(dw), dw)
