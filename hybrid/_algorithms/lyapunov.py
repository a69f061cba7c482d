"""Lyapunov equations, continuous and discrete: one Schur form serves the matrix and its adjoint.

Derivatives come from the equation itself, and reuse that form.
"""

from hybrid._algorithms.balancing import BalancedSchur, balanced_schur, normalised
from hybrid._algorithms.dense import (
    adjoint,
    frobenius_norm,
    identities,
    is_complex,
    nan_unless,
    of_one_batch,
    with_rank,
)
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled
from hybrid._algorithms.inputs import as_square_operands
from hybrid._algorithms.schur import eigenvalues_of, schur_form
from hybrid._algorithms.sylvester import (
    LARGEST_CORRECTION,
    RESIDUAL_LIMIT,
    for_right_side,
    rounding_of,
    solve_if_apart,
)

_METHODS = (None, "direct", "bilinear")
# Where a product of two eigenvalues is this near one, the discrete solution is refined.
_SMALL_GAP = 2**-7
_MOST_REFINEMENTS = 4


def solve_continuous_lyapunov(xp: FrontEnd[A], a: ArrayLike, q: ArrayLike) -> A:
    """Solves a @ x + x @ aᴴ = q. Neither need `a` be stable, nor `q` Hermitian.

    `a` is balanced first, so the states may have very different units.

    Args:
        a: matrices of shape (..., n, n).
        q: the same. The batch dimensions of the two broadcast.

    Returns:
        x, which is real if both are. NaN or Inf in either gives NaN. So do two eigenvalues of `a`
        that mirror each other in the imaginary axis within rounding, or one that lies on it.
    """
    return _continuous(xp, *as_square_operands(xp, "solve_continuous_lyapunov", a, q))


def solve_discrete_lyapunov(
    xp: FrontEnd[A], a: ArrayLike, q: ArrayLike, method: str | None = None
) -> A:
    """Solves a @ x @ aᴴ − x + q = 0. Neither need `a` be stable, nor `q` Hermitian.

    `a` is balanced first, so the states may have very different units.

    Args:
        a: matrices of shape (..., n, n).
        q: the same. The batch dimensions of the two broadcast.
        method: SciPy's "direct" and "bilinear" are accepted, and change nothing. The equation is
            always solved on the Schur triangle.

    Returns:
        x, which is real if both are. NaN or Inf in either gives NaN. So do two eigenvalues of `a`
        that mirror each other in the unit circle within rounding, or one that lies on it.
    """
    if (method.lower() if isinstance(method, str) else method) not in _METHODS:
        raise ValueError(f"method must be None, 'direct' or 'bilinear', got {method!r}")
    return _discrete(xp, *as_square_operands(xp, "solve_discrete_lyapunov", a, q))


def adjoint_form(xp: FrontEnd, t: Array, z: Array) -> tuple[Array, Array]:
    """The Schur form of (z t zᴴ)ᴴ. Reversed, tᴴ is upper triangular again."""
    return xp.flip(adjoint(xp, t), axis=(-2, -1)), xp.flip(z, axis=-1)


def _of_adjoint(xp: FrontEnd, form: BalancedSchur) -> BalancedSchur:
    t, z = adjoint_form(xp, form.t, form.z)
    return form._replace(t=t, z=z, exponents=-form.exponents)


def _of_one_rank(xp: FrontEnd, a: Array, q: Array) -> tuple[Array, Array]:
    rank, dtype = max(a.ndim, q.ndim), xp.result_type(a, q)
    return for_right_side(xp, with_rank(a, rank), dtype), xp.astype(with_rank(q, rank), dtype)


@compiled
def _continuous(xp: FrontEnd, a: Array, q: Array) -> Array:
    a, q = _of_one_rank(xp, a, q)
    form, balanced = balanced_schur(xp, a, "complex" if is_complex(xp, q) else "real")
    other = _of_adjoint(xp, form)
    rounding = rounding_of(xp, balanced, form.t, form.z)
    return solve_if_apart(
        xp, a, adjoint(xp, a), q, (form, other), (rounding, xp.flip(rounding, axis=-1))
    )


def stein_on_form(xp: FrontEnd, t: Array, z: Array, f: Array) -> Array:
    """x − m x mᴴ = f, where m = z t zᴴ is a Schur form in the type of f."""
    r, reversed_z = adjoint_form(xp, t, z)
    g = xp.product(adjoint(xp, z), f, reversed_z)
    (y,) = xp.core("discrete_sylvester", *of_one_batch(xp, g, t, r))
    return xp.product(z, y, adjoint(xp, reversed_z))


@compiled
def _discrete(xp: FrontEnd, a: Array, q: Array) -> Array:
    a, q = _of_one_rank(xp, a, q)
    if 0 in (*a.shape, *q.shape):
        return of_one_batch(xp, a, q)[1]
    form, balanced = balanced_schur(xp, a, "complex" if is_complex(xp, q) else "real")
    t = xp.rescaled(form.t, form.power)
    w = eigenvalues_of(xp, t)[..., None, :]
    moves = abs(w).mT * xp.rescaled(rounding_of(xp, balanced, form.t, form.z), form.power)
    gaps = abs(1 - w.mT * xp.conj(w))
    apart = gaps > moves + moves.mT
    has_small_gap = xp.any(gaps < _SMALL_GAP, axis=(-2, -1), keepdims=True)

    a, q = of_one_batch(xp, a, q)
    fixed, form = xp.stop_gradient(a), form._replace(t=t, power=xp.zeros_like(form.power))
    x = xp.linear_solve(
        lambda x: x - xp.product(a, x, adjoint(xp, a)),
        q,
        solve=lambda f: _solve_discrete(xp, fixed, form, has_small_gap, f),
        # Conjugated, the transpose is the equation of aᴴ.
        solve_transposed=lambda f: xp.conj(
            _solve_discrete(
                xp, adjoint(xp, fixed), _of_adjoint(xp, form), has_small_gap, xp.conj(f)
            )
        ),
    )
    # A factor, so that derivatives are NaN too.
    return x * nan_unless(xp, apart, xp.ones_like(form.power, dtype=xp.finfo(q.dtype).dtype))


def _solve_balanced(
    xp: FrontEnd, a: Array, form: BalancedSchur, has_small_gap: Array, f: Array
) -> Array:
    """A small gap magnifies the Schur form's errors, which are several times a residual's."""

    def refine(going: Array, state: tuple[Array]) -> tuple[Array, tuple[Array]]:
        (x,), m = state, xp.rescaled(a, -form.shifts())
        # A finely sampled system is near the identity, and in this form its terms do not cancel.
        change = m - identities(xp, m, *m.shape[-2:])
        residual = f + xp.product(change, x, adjoint(xp, m)) + xp.product(x, adjoint(xp, change))
        correction = stein_on_form(xp, form.t, form.z, residual)
        share = frobenius_norm(xp, correction) / frobenius_norm(xp, x)
        helps = share <= LARGEST_CORRECTION
        going = helps & (share > xp.finfo(f.dtype).eps ** 0.5)
        return going, (xp.where(helps, x + correction, x),)

    x = stein_on_form(xp, form.t, form.z, f)
    going = has_small_gap & xp.isfinite(frobenius_norm(xp, x))
    return xp.iterate_members(_MOST_REFINEMENTS, refine, going, (x,))[0]


def _solve_discrete(
    xp: FrontEnd, a: Array, form: BalancedSchur, has_small_gap: Array, f: Array
) -> Array:
    """Undoing the balancing may magnify errors, depending on f. So each solution is checked.

    The equation is not homogeneous in `a`, so the form's power must be zero.
    """
    shifts = form.exponents + form.exponents.mT
    g, power = normalised(xp, f, -shifts)
    x = xp.rescaled(_solve_balanced(xp, a, form, has_small_gap, g), shifts + power)
    residual = f - x + xp.product(a, x, adjoint(xp, a))
    limit = RESIDUAL_LIMIT * a.shape[-1] * float(xp.finfo(f.dtype).eps)
    size = frobenius_norm(xp, x) * (1 + frobenius_norm(xp, a) ** 2) + frobenius_norm(xp, f)
    suspect = form.is_scaled(xp) & (frobenius_norm(xp, residual) > limit * size)

    def corrected() -> Array:
        # The core does no work on the NaN that the other members get.
        plain = schur_form(xp, xp.where(suspect, a, xp.nan), "real")
        anew, correction = (stein_on_form(xp, *plain, each) for each in (f, residual))
        # A correction is wrong only in proportion to itself, so a small one loses nothing.
        is_small = frobenius_norm(xp, correction) <= LARGEST_CORRECTION * frobenius_norm(xp, anew)
        return xp.where(is_small, x + correction, anew)

    x = xp.repaired(suspect, corrected, x)
    return nan_unless(xp, xp.isfinite(x), x)
