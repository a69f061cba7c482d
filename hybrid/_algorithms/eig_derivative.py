"""First-order perturbation of A v = λ v, for each eigenvalue by itself.

With y the left eigenvector for which yᴴ v = 1, the eigenvalue moves by dλ = yᴴ dA v. The vector
moves by the solution of (λ − A) dv = (dA − dλ) v that keeps it normalised. Higher derivatives come
from those equations too, so none of a simple eigenvalue involves the vectors of another.
"""

from typing import Any, NamedTuple

from hybrid._algorithms.dense import adjoint, column_dots, is_complex
from hybrid._algorithms.dual_basis import dual_basis
from hybrid._algorithms.front_end import Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.gaps import width_of
from hybrid._algorithms.resolvents import Resolvents, resolve, resolvents
from hybrid._algorithms.ties import without_gradient_at_ties, without_hessian_at_ties


class _Modes(NamedTuple):
    """The eigenvalues as a row, the right vectors, and the adjoint of the dual basis."""

    w: Array
    v: Array
    y: Array


def values_with_tangent(xp: FrontEnd, a: Array, da: Array, *, balance: bool) -> tuple[Array, Array]:
    of_a, _ = _constants(xp, xp.stop_gradient(a), 0.0, balance=balance)
    w, v, y = _modes(xp, a, of_a)
    dw = column_dots(xp, y, times(xp, da, v))
    return w[..., 0, :], without_hessian_at_ties(xp, a, of_a, dw)[..., 0, :]


def vectors_with_tangents(
    xp: FrontEnd, a: Array, da: Array, broadening: ArrayLike, *, left: bool, balance: bool
) -> tuple[list[Array], list[Array]]:
    """The eigenvalues, the left vectors if they are wanted, and the right ones."""
    of_a, u = _constants(xp, xp.stop_gradient(a), broadening, balance=balance)
    results, tangents = pairs_with_tangents(xp, a, da, of_a)
    if left:
        u, du = _left_vectors_rule(xp, (a, of_a, u), (da,))
        results.insert(1, u)
        tangents.insert(1, du)
    return results, tangents


def pairs_with_tangents(
    xp: FrontEnd, a: Array, da: Array, of_a: Resolvents
) -> tuple[list[Array], list[Array]]:
    """The eigenvalues and the right vectors, which `of_a` already holds."""
    w, v, _ = modes = _modes(xp, a, of_a)
    dw, dv = _right_tangents(xp, a, da, of_a, modes)
    return [w[..., 0, :], v], [without_hessian_at_ties(xp, a, of_a, dw)[..., 0, :], dv]


def diagonalisation(
    xp: FrontEnd, a: Array, w: Array, v: Array, inverse: Array
) -> tuple[Array, Array, Array]:
    """The constants in a = v diag(w) inverse, as functions of `a`. v must be well conditioned."""
    w, v, y = _modes(xp, a, Resolvents(w[..., None, :], v, inverse, width_of(xp, 0.0, w)))
    return w[..., 0, :], v, adjoint(xp, y)


@compiled
def _constants(
    xp: FrontEnd, a: Array, broadening: ArrayLike, *, balance: bool
) -> tuple[Resolvents, Array]:
    w, u, v = xp.core("eig", a, left=True, right=True, balance=balance)
    width = width_of(xp, broadening, w)
    return resolvents(xp, a, w, v, dual_basis(xp, w, u, v), width, balance=balance), u


@differentiable
def _modes(xp: FrontEnd, a: Array, of_a: Resolvents) -> _Modes:
    """The constants, as functions of `a`."""
    return _Modes(of_a.eigenvalues, of_a.v, adjoint(xp, of_a.duals))


@_modes.define_rule(skips_zeros=True)
def _modes_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[_Modes, _Modes]:
    (a, of_a), da = primals, tangents[0]
    w, v, y = modes = _modes(xp, *primals)
    dw, dv = _right_tangents(xp, a, da, of_a, modes)
    dy = _left_tangent(xp, a, da, of_a, w, dw, y)
    return modes, _Modes(dw, dv, dy - y * (column_dots(xp, v, dy) + column_dots(xp, dv, y)))


@differentiable
def _left_vectors(xp: FrontEnd, a: Array, of_a: Resolvents, u: Array) -> Array:
    return u


@_left_vectors.define_rule(skips_zeros=True)
def _left_vectors_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (a, of_a, _), da = primals, tangents[0]
    (w, v, y), u = _modes(xp, a, of_a), _left_vectors(xp, *primals)
    du = _left_tangent(xp, a, da, of_a, w, column_dots(xp, y, times(xp, da, v)), u)
    return u, without_gradient_at_ties(xp, of_a, keeping_normalised(xp, u, du))


def times(xp: FrontEnd, a: Array, x: Array) -> Array:
    return xp.product(xp.astype(a, x.dtype), x)


def _right_tangents(
    xp: FrontEnd, a: Array, da: Array, of_a: Resolvents, modes: _Modes
) -> tuple[Array, Array]:
    """Those of the eigenvalues and of the right vectors."""
    w, v, y = modes
    moved = times(xp, da, v)
    dw = column_dots(xp, y, moved)
    dv = keeping_normalised(xp, v, _solve(xp, a, of_a, w, moved - v * dw, transposed=False))
    return dw, without_gradient_at_ties(xp, of_a, dv)


def _left_tangent(
    xp: FrontEnd, a: Array, da: Array, of_a: Resolvents, w: Array, dw: Array, u: Array
) -> Array:
    """Up to a multiple of each vector. Their conjugates are the right vectors of the transpose."""
    x = xp.conj(u)
    return xp.conj(_solve(xp, a.mT, of_a, w, times(xp, da.mT, x) - x * dw, transposed=True))


def _solve(
    xp: FrontEnd, a: Array, of_a: Resolvents, w: Array, r: Array, *, transposed: bool
) -> Array:
    """x Λ − a x = r, where `a` is the matrix of `of_a` or its transpose."""
    return xp.linear_solve(
        lambda x: x * w - times(xp, a, x),
        r,
        solve=lambda r: resolve(xp, of_a, r, transposed=transposed),
        solve_transposed=lambda r: resolve(xp, of_a, r, transposed=not transposed),
    )


def keeping_normalised(xp: FrontEnd, v: Array, dv: Array) -> Array:
    """Takes out each column's growth in norm, and the turn of its largest component."""
    growth = xp.real(column_dots(xp, v, dv))
    if not is_complex(xp, v):
        return dv - v * growth
    peak = xp.argmax(xp.abs(v), axis=-2, keepdims=True)
    is_largest = xp.positions(v.shape, -2) == xp.astype(peak, xp.int32)

    def at_largest(x: Array) -> Array:
        return xp.sum(xp.where(is_largest, x, 0), axis=-2, keepdims=True)

    turn = at_largest(xp.imag(dv)) / at_largest(xp.real(v))
    return dv - v * xp.complex(growth, turn)
