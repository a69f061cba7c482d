"""Algebraic Riccati equations: doubling, Newton's method, and a check of the closed loop.

Only the members that fail it take ordered QZ. The derivative is one Lyapunov equation, on the Schur
form that the check has left.
"""

from typing import Any

from hybrid._algorithms.dense import (
    adjoint,
    biased_exponents,
    frobenius_norm,
    identities,
    nan_unless,
    of_one_batch,
)
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.inputs import as_matrices, check_batches, integers_promoted, listed_shapes
from hybrid._algorithms.riccati_equation import LoopForm, Riccati, hermitian_part, lyapunov_map
from hybrid._algorithms.riccati_newton import Checked, refined
from hybrid._algorithms.riccati_starts import by_doubling, by_ordered_qz
from hybrid._core import arguments


def solve_continuous_are(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike | None = None,
    s: ArrayLike | None = None,
    balanced: bool = True,
) -> A:
    """The stabilising solution of aᴴ x e + eᴴ x a − (eᴴ x b + s) r⁻¹ (bᴴ x e + sᴴ) + q = 0.

    Args:
        a: matrices of shape (..., n, n). The batch dimensions of all arguments broadcast.
        b: matrices of shape (..., n, m).
        q: matrices of shape (..., n, n), whose Hermitian part counts.
        r: nonsingular matrices of shape (..., m, m), whose Hermitian part counts.
        e: nonsingular matrices of shape (..., n, n). By default the identity.
        s: matrices of shape (..., n, m). By default zero.
        balanced: first even out the units of the states.

    Returns:
        The Hermitian x, which is real if all arguments are. It has been checked to stabilise, or to
        leave poles on the imaginary axis only within rounding. Otherwise it is NaN.
    """
    return _entry(xp, "solve_continuous_are", [a, b, q, r], e, s, balanced, discrete=False)


def solve_discrete_are(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: ArrayLike | None = None,
    s: ArrayLike | None = None,
    balanced: bool = True,
) -> A:
    """The stabilising solution of aᴴ x a − eᴴ x e − (aᴴ x b + s) k + q = 0.

    The gain k is (r + bᴴ x b)⁻¹ (bᴴ x a + sᴴ). The arguments are those of `solve_continuous_are`,
    but `r` may be singular, as `a` may.

    Returns:
        The Hermitian x, which is real if all arguments are. It has been checked to stabilise, or to
        leave poles on the unit circle only within rounding. Otherwise it is NaN.
    """
    return _entry(xp, "solve_discrete_are", [a, b, q, r], e, s, balanced, discrete=True)


def _entry(
    xp: FrontEnd,
    function: str,
    given: list[ArrayLike],
    e: ArrayLike,
    s: ArrayLike,
    balanced: bool,
    *,
    discrete: bool,
) -> Array:
    balanced = arguments.flag("balanced", balanced)
    named = dict(zip("abqres", [*given, e, s], strict=True))
    names = [name for name in named if name not in "es" or named[name] is not None]
    operands = [
        as_matrices(xp, function, x)
        for x in integers_promoted(xp, function, *map(named.get, names))
    ]
    n, m = operands[1].shape[-2:]
    shapes = f"{listed_shapes(operands)} for {', '.join(names)}"
    wanted = {"b": (n, m), "r": (m, m), "s": (n, m)}
    if any(
        tuple(x.shape[-2:]) != wanted.get(name, (n, n))
        for name, x in zip(names, operands, strict=True)
    ):
        raise ValueError(
            f"{function} needs a, q and e of n × n, b and s of n × m, and r of m × m, {shapes}"
        )
    check_batches(xp, function, shapes, *operands)
    return _solve(
        xp, *xp.placed_alike(*operands), names="".join(names), balanced=balanced, discrete=discrete
    )


@compiled
def _solve(xp: FrontEnd, *operands: Array, names: str, balanced: bool, discrete: bool) -> Array:
    given = dict(zip(names, of_one_batch(xp, *operands), strict=True))
    a, b, q, r = (given[name] for name in "abqr")
    if 0 in a.shape:
        return q
    s = given.get("s", xp.zeros_like(b))
    if b.shape[-1] == 0:  # One idle input is the same as none.
        b = s = xp.zeros_like(a[..., :1])
        r = identities(xp, a, 1, 1)
    if "e" in given:  # eᴴ x e solves the equation of e⁻¹ a and e⁻¹ b.
        inverse = xp.solve(given["e"], identities(xp, a, *a.shape[-2:]))
        a, b = xp.product(inverse, a), xp.product(inverse, b)
    equation = Riccati(a, b, hermitian_part(xp, q), hermitian_part(xp, r), s)

    states, inputs = _units(xp, xp.stop_gradient(equation), balanced=balanced, discrete=discrete)
    shifts = (
        states.mT - states,
        inputs.mT - states,
        states + states.mT,
        inputs + inputs.mT,
        states + inputs.mT,
    )
    equation = Riccati(*map(xp.rescaled, equation, shifts))
    found = _find(xp, xp.stop_gradient(equation), discrete=discrete)
    x = xp.rescaled(_solution(xp, equation, found, discrete=discrete), -shifts[2])
    if "e" in given:
        x = hermitian_part(xp, xp.product(adjoint(xp, inverse), x, inverse))
    return x


def _units(
    xp: FrontEnd, equation: Riccati, *, balanced: bool, discrete: bool
) -> tuple[Array, Array]:
    """As columns: the powers of two in which states and inputs are to be measured."""
    a, b, q, r, _ = (abs(x) for x in equation)
    n, bias = a.shape[-1], xp.finfo(a.dtype).maxexp - 1

    def level(x: Array) -> Array:
        return xp.where(x > 0, biased_exponents(xp, x) - bias, 0)

    # b r⁻¹ bᴴ is about this, if r has an inverse.
    weights = xp.linalg.diagonal(r)[..., None, :]
    reach = b / xp.sqrt(xp.where(weights > 0, weights, 1))
    g = xp.product(reach, reach.mT)
    # One unit for all states makes the Hamiltonian's two couplings equal, or one like a.
    of_a, of_g, of_q = (frobenius_norm(xp, x) for x in (a, g, q))
    both = (of_g > 0) & (of_q > 0)
    common = xp.where(
        both,
        (level(of_g) - level(of_q)) // 4,
        xp.where(of_g > 0, level(of_g) - level(of_a), level(of_a) - level(of_q)) // 2,
    )
    if discrete:  # x is at least about q, and QZ finds it best if it is about one.
        common = xp.where(of_q > 0, xp.minimum(common, -level(of_q) // 2), common)
    states = common + xp.zeros_like(a[..., :1], dtype=xp.int32)
    if balanced:
        g, q = xp.rescaled(g, -2 * common), xp.rescaled(q, 2 * common)
        rows = [xp.concat(row, axis=-1) for row in ([a, g], [q, a.mT])]
        exponents = xp.core("balance", xp.concat(rows, axis=-2))[0][..., None]
        # A state and its costate must have reciprocal units.
        states = states + (exponents[..., :n, :] - exponents[..., n:, :]) // 2
    column = xp.max(xp.rescaled(b, -states), axis=-2, keepdims=True)
    return states, -level(xp.maximum(column, xp.sqrt(weights))).mT


def _find(xp: FrontEnd, equation: Riccati, *, discrete: bool) -> Checked:
    """Two attempts, as a loop so that what they share is compiled once."""
    doubled = by_doubling(xp, equation, discrete=discrete)
    finite = xp.isfinite(sum(frobenius_norm(xp, x) for x in equation))

    def attempt(going: Array, state: tuple[Array, Checked]) -> tuple[Array, tuple[Array, Checked]]:
        is_second, before = state

        def by_qz() -> Array:
            # The core does no work on the NaN that the other members get.
            own = Riccati(*(xp.where(going, x, xp.nan) for x in equation))
            return by_ordered_qz(xp, own, discrete=discrete)

        start = xp.repaired(going & is_second, by_qz, xp.where(going, doubled, xp.nan))
        found = refined(xp, equation, start, discrete=discrete)
        found = xp.merged(found.holds | ~before.holds, found, before)
        return ~(found.holds & found.is_clear), (going, found)

    never = finite & ~finite
    nothing = Checked(doubled, LoopForm(doubled, doubled), never, never)
    return xp.iterate_members(2, attempt, finite, (never, nothing))[1]


@differentiable
def _solution(xp: FrontEnd, equation: Riccati, found: Checked, *, discrete: bool) -> Array:
    """x, as a function of the equation."""
    return nan_unless(xp, found.holds, found.x)


@_solution.define_rule()
def _solution_rule(
    xp: FrontEnd, primals: Any, tangents: Any, *, discrete: bool
) -> tuple[Array, Array]:
    (equation, found), moves = primals, tangents[0]
    x = _solution(xp, *primals, discrete=discrete)
    k = equation.gain(xp, x, discrete=discrete)
    loop = equation.closed_loop(xp, k)
    pushed = xp.product(x, moves.closed_loop(xp, k))
    moved = 2 * (xp.product(adjoint(xp, loop), pushed) if discrete else pushed) + moves.cost(xp, k)
    dx = xp.linear_solve(
        lambda dx: lyapunov_map(xp, loop, dx, discrete=discrete),
        -moved,
        solve=lambda f: found.form.solve(xp, f, discrete=discrete),
        solve_transposed=lambda f: found.form.solve(xp, f, discrete=discrete, transposed=True),
    )
    return x, hermitian_part(xp, dx)
