"""Invariant subspaces, from a sorted Schur form.

The basis Q of A Q = Q R moves at right angles to itself. Projected on the other Schur vectors,
that is one Sylvester equation between the form's two diagonal blocks.
"""

import functools
from collections.abc import Callable
from typing import Any, Generic, NamedTuple

from hybrid._algorithms.deflating_subspace import deflating_subspace
from hybrid._algorithms.dense import adjoint, exponent, is_complex, nan_unless
from hybrid._algorithms.eig_derivative import values_with_tangent
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.inputs import as_matrices
from hybrid._algorithms.pencil import as_pencil, pencil_form, ratios
from hybrid._algorithms.schur import eigenvalues_of, schur_form, sorted_form, triangular
from hybrid._algorithms.sylvester import rounding_of
from hybrid._core import arguments


class InvariantSubspaceResult(NamedTuple, Generic[A]):
    basis: A
    reduced: A
    eigenvalues: A


Score = Callable[[Any], ArrayLike]
_SCORES: dict[str, Score] = {
    "LM": abs,
    "SM": lambda w: -abs(w),
    "LR": lambda w: w.real,
    "SR": lambda w: -w.real,
}


def invariant_subspace(
    xp: FrontEnd[A], a: ArrayLike, k: int, *, b: ArrayLike | None = None, which: str | Score = "LM"
) -> InvariantSubspaceResult[A]:
    """The subspace that belongs to k eigenvalues of square matrices: a @ basis = basis @ reduced.

    With `b`, it is that of a pencil: a @ basis = b @ basis @ reduced.

    The derivative is right for any loss that does not depend on the choice of basis, if the k
    eigenvalues are apart from the others. Either group may be repeated or defective.

    Args:
        a: matrices of shape (..., n, n).
        k: the subspace's dimension, from 0 to n. Static under `jit`.
        b: matrices of that order, which may be singular. The batch dimensions broadcast. Infinite
            eigenvalues come first by "LM", and last by any other choice.
        which: the eigenvalues of largest or smallest modulus ("LM", "SM") or real part ("LR",
            "SR"), or those that a function scores highest. It maps one complex eigenvalue to a
            real number, and JAX must be able to trace it.

    Returns:
        An orthonormal `basis` of n × k and `reduced` of k × k, which are real for real input, and
        all n complex `eigenvalues`, the chosen ones first. They are NaN if the choice parts a real
        matrix's conjugate pair or takes an infinite eigenvalue, if a score is NaN, or if a matrix
        holds NaN or Inf.
    """
    score = _SCORES.get(which) if isinstance(which, str) else which
    if not callable(score):
        raise ValueError(f"which must be a function or one of {', '.join(_SCORES)}, got {which!r}")

    def scores_of(w: Array) -> Array:
        if isinstance(which, str):
            return score(w)
        return xp.stop_gradient(xp.each(functools.partial(_ask, xp, score), w, xp.float64))

    if b is None:
        a = as_matrices(xp, "invariant_subspace", a, square=True)
        k = arguments.integer("k", k, 0, a.shape[-1])
        t, z = schur_form(xp, xp.stop_gradient(a), "real")
        return _subspace(xp, a, t, z, scores_of(eigenvalues_of(xp, t)), k=k)

    a, b = as_pencil(xp, "invariant_subspace", a, b)
    k = arguments.integer("k", k, 0, a.shape[-1])
    form = pencil_form(xp, xp.stop_gradient(a), xp.stop_gradient(b), "real")
    w = ratios(xp, form.alpha, form.beta)
    scores = xp.where(xp.isinf(w), xp.inf if which == "LM" else -xp.inf, scores_of(w))
    chosen, scored = highest(xp, scores, k=k), ~(xp.isnan(scores) | xp.isnan(w))
    return InvariantSubspaceResult(*deflating_subspace(xp, a, b, form, chosen, scored, k=k))


def _ask(xp: FrontEnd, score: Score, eigenvalue: Array) -> Array:
    answer = xp.asarray(score(eigenvalue))
    if answer.shape != () or is_complex(xp, answer):
        raise TypeError(
            f"which must return one real number, got {answer.dtype}{list(answer.shape)}"
        )
    return answer


@compiled
def highest(xp: FrontEnd, scores: Array, *, k: int) -> Array:
    """Whether each is among the k highest."""
    own, other = scores[..., :, None], scores[..., None, :]
    shape = (*scores.shape, scores.shape[-1])
    # A tie goes to the earlier one, which keeps the two of a pair together.
    earlier = xp.positions(shape, -1) < xp.positions(shape, -2)
    return xp.sum((other > own) | ((other == own) & earlier), axis=-1, dtype=xp.int32) < k


@compiled
def _subspace(
    xp: FrontEnd, a: Array, t: Array, z: Array, scores: Array, *, k: int
) -> InvariantSubspaceResult:
    t, z, count = sorted_form(xp, t, z, highest(xp, scores, k=k))
    # The sort takes a pair whole, and so counts more than k if the choice has parted one.
    good = (count[..., None, None] == k) & ~xp.isnan(scores[..., None])
    t, z = nan_unless(xp, good, t), nan_unless(xp, good, z)
    w = nan_unless(xp, good & ~xp.isnan(t), eigenvalues_of(xp, t)[..., None, :])[..., 0, :]
    if 0 in a.shape:
        return InvariantSubspaceResult(z[..., :k], t[..., :k, :k], w)
    basis, reduced = _leading(xp, a, t, z, k=k)
    return InvariantSubspaceResult(basis, reduced, _eigenvalues(xp, a, t, z, w))


@differentiable
def _leading(xp: FrontEnd, a: Array, t: Array, z: Array, *, k: int) -> tuple[Array, Array]:
    """The basis and the reduced matrix, as functions of `a`."""
    return z[..., :k], t[..., :k, :k]


@_leading.define_rule(skips_zeros=True)
def _leading_rule(xp: FrontEnd, primals: Any, tangents: Any, *, k: int) -> tuple[Any, Any]:
    a, t, z = primals
    q, r = _leading(xp, a, t, z, k=k)
    moved = xp.product(tangents[0], q)
    if k in (0, a.shape[-1]):
        return (q, r), (None, xp.product(adjoint(xp, q), moved))
    # This changes only higher derivatives, for which the rest must stay at right angles to q.
    rest = z[..., k:] - xp.product(q, xp.product(adjoint(xp, q), z[..., k:]))

    def apply(x: Array) -> Array:
        dq = xp.product(rest, x)
        return xp.product(adjoint(xp, rest), xp.product(dq, r) - xp.product(a, dq))

    # The core's solver needs matrices of about one.
    power = exponent(xp, t)
    t, unit_a = (xp.times_power_of_two(x, -power) for x in (t, xp.stop_gradient(a)))
    chosen, others = t[..., :k, :k], t[..., k:, k:]
    x = xp.linear_solve(
        apply,
        xp.product(adjoint(xp, rest), moved),
        solve=lambda f: _solve(xp, -others, chosen, power, f),
        solve_transposed=lambda f: _solve(xp, chosen, -others, power, f.mT).mT,
    )
    w, rounding = eigenvalues_of(xp, t)[..., None, :], rounding_of(xp, unit_a, t, z)
    apart = abs(w[..., :k] - w[..., k:].mT) > rounding[..., :k] + rounding[..., k:].mT
    dq = xp.product(rest, x * nan_unless(xp, apart, xp.ones_like(power, dtype=x.dtype)))
    return (q, r), (dq, xp.product(adjoint(xp, q), moved + xp.product(a, dq)))


@compiled
def _solve(xp: FrontEnd, a: Array, b: Array, power: Array, f: Array) -> Array:
    """(a x + x b) 2**power = f, where a and b are Schur forms."""
    f_power = exponent(xp, f)
    (x,) = xp.core("triangular_sylvester", xp.times_power_of_two(f, -f_power), a, b)
    return xp.rescaled(x, f_power - power)


@differentiable
def _eigenvalues(xp: FrontEnd, a: Array, t: Array, z: Array, w: Array) -> Array:
    return w


@_eigenvalues.define_rule(skips_zeros=True)
def _eigenvalues_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """They are those of zᴴ a z for a fixed z. Without balancing, eig keeps a triangle's order."""
    a = primals[0]
    t, z = triangular(xp, *primals[1:3])
    dt = xp.product(adjoint(xp, z), tangents[0], z)
    _, dw = values_with_tangent(xp, _transformed(xp, a, t, z), dt, balance=False)
    return _eigenvalues(xp, *primals), dw


@differentiable
def _transformed(xp: FrontEnd, a: Array, t: Array, z: Array) -> Array:
    """zᴴ a z, with its exact zeros."""
    return t


@_transformed.define_rule(skips_zeros=True)
def _transformed_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Array, Array]:
    z = primals[2]
    return _transformed(xp, *primals), xp.product(adjoint(xp, z), tangents[0], z)
