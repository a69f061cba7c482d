"""Sylvester equations: balanced Schur forms make them triangular.

Derivatives come from the equation itself, and reuse the solve's Schur forms.
"""

from hybrid._algorithms.balancing import BalancedSchur, balanced_schur, normalised
from hybrid._algorithms.dense import adjoint, frobenius_norm, is_complex, nan_unless, with_rank
from hybrid._algorithms.front_end import A, Array, ArrayLike, DType, FrontEnd, compiled
from hybrid._algorithms.inputs import as_matrices, check_batches, integers_promoted
from hybrid._algorithms.schur import triangular

# A balanced solution stands if its residual is within this many nε. The contract allows 20.
RESIDUAL_LIMIT = 5
# A correction improves a solution only if it is at most this share of it; else it would cancel.
LARGEST_CORRECTION = 0.5
# The QR iteration moves an eigenvalue by up to this many √n times what one rounding does.
_ROUNDINGS = 6


def solve_sylvester(xp: FrontEnd[A], a: ArrayLike, b: ArrayLike, q: ArrayLike) -> A:
    """Solves a @ x + x @ b = q. The solution is unique if a and −b share no eigenvalue.

    `a` and `b` are balanced first, so their rows and columns may have very different units.

    Args:
        a: matrices of shape (..., m, m).
        b: matrices of shape (..., n, n).
        q: matrices of shape (..., m, n). The batch dimensions of all three broadcast.

    Returns:
        x, which is real if all three are. NaN or Inf in any of them gives NaN. So does an
        eigenvalue that a and −b share within rounding; if it is ill-conditioned, x may be huge
        instead.
    """
    a, b, q = integers_promoted(xp, "solve_sylvester", a, b, q)
    a, b = (as_matrices(xp, "solve_sylvester", x, square=True) for x in (a, b))
    q = as_matrices(xp, "solve_sylvester", q)
    shapes = f"got {a.shape}, {b.shape} and {q.shape}"
    if q.shape[-2:] != (a.shape[-1], b.shape[-1]):
        raise ValueError(
            f"solve_sylvester needs shapes (..., m, m), (..., n, n) and (..., m, n), {shapes}"
        )
    check_batches(xp, "solve_sylvester", shapes, a, b, q)
    return _solve_sylvester(xp, *xp.placed_alike(a, b, q))


@compiled
def _solve_sylvester(xp: FrontEnd, a: Array, b: Array, q: Array) -> Array:
    dtype = xp.result_type(a, b, q)
    rank = len(xp.broadcast_shapes(a.shape[:-2], b.shape[:-2], q.shape[:-2])) + 2
    a, b, q = (with_rank(x, rank) for x in (a, b, q))
    q = xp.astype(q, dtype)
    a, b = (for_right_side(xp, x, dtype) for x in (a, b))
    output = "complex" if is_complex(xp, q) else "real"
    (of_a, balanced_a), (of_b, balanced_b) = (balanced_schur(xp, x, output) for x in (a, b))
    rounding_a = rounding_of(xp, balanced_a, of_a.t, of_a.z)
    rounding_b = rounding_of(xp, balanced_b, of_b.t, of_b.z)
    return solve_if_apart(xp, a, b, q, (of_a, of_b), (rounding_a, rounding_b))


def for_right_side(xp: FrontEnd, a: Array, dtype: DType) -> Array:
    """In the precision of `dtype`. A real matrix stays real, for the faster Schur form."""
    return xp.astype(a, xp.result_type(a.dtype, xp.finfo(dtype).dtype))


def solve_if_apart(
    xp: FrontEnd,
    a: Array,
    b: Array,
    q: Array,
    forms: tuple[BalancedSchur, BalancedSchur],
    roundings: tuple[Array, Array],
) -> Array:
    """NaN if a and −b share an eigenvalue within their roundings. The operands have one rank."""
    of_a, of_b = forms
    apart = _are_apart(xp, of_a, of_b, *roundings)
    # Adding this broadcasts batch dimensions together with their sharding.
    zero = sum(
        xp.sum(xp.zeros_like(x, dtype=xp.int8), axis=(-2, -1), keepdims=True) for x in (a, b, q)
    )

    def spread(*arrays: Array) -> list[Array]:
        return [x + xp.astype(zero, x.dtype) for x in arrays]

    a, b, q = spread(a, b, q)
    of_a, of_b = BalancedSchur(*spread(*of_a)), BalancedSchur(*spread(*of_b))
    x = solve_with_forms(xp, a, b, q, of_a, of_b)
    # A factor, so that derivatives are NaN too.
    return x * nan_unless(xp, apart, xp.ones_like(zero, dtype=xp.finfo(q.dtype).dtype))


def rounding_of(xp: FrontEnd, a: Array, t: Array, z: Array) -> Array:
    """As a row: how far rounding moves each eigenvalue of `a`, if that is well conditioned.

    Only the entries that its Schur vector meets count, so a small one may have a small error.
    """
    weights = abs(triangular(xp, t, z)[1]) ** 2
    met = xp.sum(weights * xp.product(abs(a) ** 2, weights), axis=-2, keepdims=True)
    spread = a.shape[-1] * met / xp.sum(weights**2, axis=-2, keepdims=True)
    return _ROUNDINGS * xp.finfo(a.dtype).eps * xp.sqrt(spread)


def _are_apart(
    xp: FrontEnd, of_a: BalancedSchur, of_b: BalancedSchur, rounding_a: Array, rounding_b: Array
) -> Array:
    """For each eigenvalue of a and each of −b, whether rounding leaves them distinct."""
    power = xp.maximum(of_a.power, of_b.power)

    def sums(from_a: Array, from_b: Array) -> Array:
        return xp.rescaled(from_a.mT, of_a.power - power) + xp.rescaled(from_b, of_b.power - power)

    gaps = abs(sums(of_a.eigenvalues(xp), of_b.eigenvalues(xp)))
    return gaps > sums(rounding_a, rounding_b)


def solve_with_forms(
    xp: FrontEnd, a: Array, b: Array, q: Array, of_a: BalancedSchur, of_b: BalancedSchur
) -> Array:
    """The solution, with derivatives of any order. All operands have one batch shape."""
    left, right = xp.stop_gradient((a, b))
    return xp.linear_solve(
        lambda x: xp.product(a, x) + xp.product(x, b),
        q,
        solve=lambda c: _solve(xp, left, right, c, of_a, of_b),
        # aᵀ x + x bᵀ = c is the transpose of b xᵀ + xᵀ a = cᵀ.
        solve_transposed=lambda c: _solve(xp, right, left, c.mT, of_b, of_a).mT,
    )


def _solve(
    xp: FrontEnd, a: Array, b: Array, q: Array, of_a: BalancedSchur, of_b: BalancedSchur
) -> Array:
    """Undoing the balancing may magnify errors, depending on q. So each solution is checked."""
    power, shifts = xp.maximum(of_a.power, of_b.power), of_a.exponents - of_b.exponents.mT
    r, s = (xp.rescaled(form.t, form.power - power) for form in (of_a, of_b))
    f, f_power = normalised(xp, q, -shifts)
    (y,) = xp.core("triangular_sylvester", xp.product(adjoint(xp, of_a.z), f, of_b.z), r, s)
    balanced, shifts = xp.product(of_a.z, y, adjoint(xp, of_b.z)), shifts + f_power - power
    x, x_power = normalised(xp, balanced, shifts)

    # In these units, x and the balanced matrices are about one.
    a, b, c = xp.rescaled(a, -power), xp.rescaled(b, -power), xp.rescaled(q, -power - x_power)
    residual = c - xp.product(a, x) - xp.product(x, b)
    limit = RESIDUAL_LIMIT * max(q.shape[-2:]) * float(xp.finfo(q.dtype).eps)
    size, found = frobenius_norm(xp, x), frobenius_norm(xp, residual)

    def allowed(left: Array, right: Array) -> Array:
        return limit * (
            (frobenius_norm(xp, left) + frobenius_norm(xp, right)) * size + frobenius_norm(xp, c)
        )

    # Beside the norms of a badly scaled a and b, the residual of a wrong x would look small.
    suspect = (of_a.is_scaled(xp) | of_b.is_scaled(xp)) & ~(found <= allowed(r, s))
    q, q_power = normalised(xp, q)
    operands = (xp.astype(each, y.dtype) for each in (q, residual, a, b))
    wanted = xp.astype(suspect[..., 0, 0], xp.int32)
    anew, correction = xp.core("unbalanced_sylvester", *operands, wanted)

    # A correction is wrong only in proportion to itself, so a small one keeps what balancing won.
    # One that is no more than rounding would only blur the small entries of x.
    change = frobenius_norm(xp, correction)
    improves = (change > limit * size) & xp.isfinite(change + frobenius_norm(xp, anew))
    stands = ~suspect | (xp.isfinite(size) & ~(found > allowed(a, b)) & ~improves)
    corrects = change <= LARGEST_CORRECTION * size
    x = xp.rescaled(
        xp.where(stands, balanced, xp.where(corrects, x + correction, anew)),
        xp.where(stands, shifts, xp.where(corrects, x_power, q_power - power)),
    )
    return nan_unless(xp, xp.isfinite(x), x)
