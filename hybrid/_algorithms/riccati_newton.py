"""Newton's method on a Riccati equation, and the check of what it leaves."""

from typing import Any, NamedTuple

from hybrid._algorithms.dense import adjoint, as_complex, column_dots, frobenius_norm, identities
from hybrid._algorithms.front_end import Array, FrontEnd
from hybrid._algorithms.riccati_equation import LoopForm, Riccati, hermitian_part
from hybrid._algorithms.schur import eigenvalues_of

# It needs one step from a good start, and a few from a poor one.
_MOST_STEPS = 12
# A solution's residual is at most this many n·ε of the equation's terms.
_RESIDUAL_LIMIT = 20
# Rounding moves a double pole on the boundary by about √ε. This many times that counts as on it.
_BOUNDARY_WIDTHS = 4
# Within this many, a correction from a residual of mere rounding errors does more harm than good.
_NEAR_BOUNDARY = 100
# On the boundary each correction is half the last. One under this share of it is not mere noise.
_FAST_CONVERGENCE = 1 / 16
# Powers of ε. After a correction this small, the last loop's form will do for a derivative.
_SMALL_CORRECTION = 2 / 3
# Rounding x may change the closed loop by this much.
_LOOP_NOISE = 1 / 4
# Near the boundary, the residual must be this small beside the cost too.
_COST_NOISE = 1 / 3
# Rounding x may also change the loop by this share of its poles' distance from the boundary.
_SHARE_OF_MARGIN = 1 / 4
# A pole that the inputs reach may be unstable by this many times what rounding does to it.
_PARTINGS = 100
# A pole that no input reaches must be stable by this many times its own rounding error.
_POLE_NOISE = 10


class Checked(NamedTuple):
    x: Array
    form: LoopForm
    # Whether x solves the equation, and its loop is stable, or on the boundary within rounding.
    holds: Array
    # Whether the loop is clear of that boundary.
    is_clear: Array


def refined(xp: FrontEnd, equation: Riccati, start: Array, *, discrete: bool) -> Checked:
    """Steps until a correction is small, or no smaller than the last."""
    eps = xp.finfo(start.dtype).eps

    def step(going: Array, state: Any) -> tuple[Array, Any]:
        x, _, _, last = state
        k = equation.gain(xp, x, discrete=discrete)
        # The core does no work on the NaN of members that have stopped.
        form = LoopForm.of(xp, xp.where(going, equation.closed_loop(xp, k), xp.nan))
        residual = equation.residual(xp, x, k, discrete=discrete)
        correction = hermitian_part(xp, form.solve(xp, -residual, discrete=discrete))
        size, margin = (
            frobenius_norm(xp, correction),
            _margin(xp, equation, form, discrete=discrete),
        )
        # On the boundary the Lyapunov map is singular, and would magnify mere rounding errors.
        rounding = eps * equation.size_of_terms(xp, x, k, discrete=discrete)
        converges = xp.isfinite(last) & (size < _FAST_CONVERGENCE * last)
        is_noise = (frobenius_norm(xp, residual) <= rounding) & ~converges
        helps = (size < last) & (margin > -1) & ~(is_noise & (margin < _NEAR_BOUNDARY))
        going = helps & ~is_noise & (size > eps**_SMALL_CORRECTION * frobenius_norm(xp, x))
        return going, (xp.where(helps, x + correction, x), *form, size)

    norm = frobenius_norm(xp, start)
    first = (start, start, start, norm + xp.inf)
    x, t, z, _ = xp.iterate_members(_MOST_STEPS, step, xp.isfinite(norm), first)
    return _check(xp, equation, x, LoopForm(t, z), discrete=discrete)


def _loop_size(xp: FrontEnd, a: Array, loop: Array, *, discrete: bool) -> Array:
    """What a pole's distance from the boundary is measured against."""
    if discrete:
        return 1.0
    one = identities(xp, a, *a.shape[-2:])
    return (frobenius_norm(xp, a) + frobenius_norm(xp, loop)) / frobenius_norm(xp, one)


def _margins(xp: FrontEnd, poles: Array, *, discrete: bool) -> Array:
    """How far each pole lies inside the region of stability."""
    return 1 - abs(poles) if discrete else -xp.real(poles)


def _margin(xp: FrontEnd, equation: Riccati, form: LoopForm, *, discrete: bool) -> Array:
    """How far inside the boundary the least stable pole lies, in units of √ε."""
    poles = eigenvalues_of(xp, form.t)[..., None, :]
    least = xp.min(_margins(xp, poles, discrete=discrete), axis=-1, keepdims=True)
    width = xp.finfo(least.dtype).eps ** 0.5 * _loop_size(xp, equation.a, form.t, discrete=discrete)
    return xp.where(least == 0, 0, least / width)


def _check(xp: FrontEnd, equation: Riccati, x: Array, form: LoopForm, *, discrete: bool) -> Checked:
    eps, n = xp.finfo(x.dtype).eps, x.shape[-1]
    weight, pull = equation.gain_terms(xp, x, discrete=discrete)
    solved = xp.solve(weight, xp.concat([pull, adjoint(xp, equation.b)], axis=-1))
    k, spread = solved[..., :n], solved[..., n:]
    residual = frobenius_norm(xp, equation.residual(xp, x, k, discrete=discrete))
    rounding = eps * equation.size_of_terms(xp, x, k, discrete=discrete)

    # Rounding gives an input a hold on a mode that has none. x is then so large that its own
    # rounding errors decide the closed loop or, for a mode on the boundary, hide its cost.
    noise = eps * frobenius_norm(xp, xp.product(abs(equation.b), abs(spread), abs(x)))
    margin = _margin(xp, equation, form, discrete=discrete)
    blur = noise / _loop_size(xp, equation.a, form.t, discrete=discrete)
    has_loop = (blur <= eps**_LOOP_NOISE) | (blur <= _SHARE_OF_MARGIN * margin * eps**0.5)
    sees_cost = residual + rounding <= eps**_COST_NOISE * frobenius_norm(
        xp, equation.size_of_cost(xp, k)
    )
    solves, is_clear = (residual <= _RESIDUAL_LIMIT * n * rounding) & has_loop, margin > 1
    doubtful = solves & ~is_clear & (margin >= -_BOUNDARY_WIDTHS) & sees_cost

    def pole_by_pole() -> Array:
        own = xp.where(doubtful, k, xp.nan)
        return _has_sound_poles(xp, equation, x, own, spread, noise, discrete=discrete)

    return Checked(x, form, xp.repaired(doubtful, pole_by_pole, solves & is_clear), is_clear)


def _has_sound_poles(
    xp: FrontEnd,
    equation: Riccati,
    x: Array,
    k: Array,
    spread: Array,
    noise: Array,
    *,
    discrete: bool,
) -> Array:
    """Whether each pole is stable, or one that the inputs reach and rounding puts on the boundary.

    A large gain swells the loop's norm, beside which even a plainly unstable pole is rounding. So
    the measure here is the size of the poles themselves.
    """
    a, b, eps = equation.a, equation.b, xp.finfo(k.dtype).eps
    w, u, v = xp.core("eig", equation.closed_loop(xp, k), left=True, right=True, balance=True)
    w = w[..., None, :]
    margins = _margins(xp, w, discrete=discrete)
    size = _loop_size(xp, a, w, discrete=discrete)
    width = eps**0.5 * size

    reach = abs(xp.product(adjoint(xp, as_complex(xp, b)), u))
    by_rounding = eps**0.5 * xp.product(abs(b).mT, abs(u))
    is_reached = xp.sum(reach - by_rounding, axis=-2, keepdims=True) > 0
    # What rounding the loop's entries does to a pole. First order overrates it for a defective one.
    moved = column_dots(xp, abs(u), xp.product(equation.size_of_loop(xp, k), abs(v)))
    overlap = abs(column_dots(xp, u, v))
    is_stable = (margins > width) | (margins * overlap > _POLE_NOISE * eps * moved)
    # A pole on the boundary meets its mirror image there. Rounding parts them by the root of the
    # inputs' hold on its mode times the error of that mode's cost. Other poles have no say.
    hold = column_dots(xp, reach, abs(xp.product(as_complex(xp, spread), u)))
    terms = equation.size_of_cost(xp, k) + (abs(x) if discrete else xp.product(abs(x), abs(a)))
    parted = xp.sqrt(eps * hold * column_dots(xp, abs(v), xp.product(terms, abs(v))))
    is_on_boundary = (margins >= -_BOUNDARY_WIDTHS * width) & (
        margins * overlap >= -_PARTINGS * parted
    )
    is_sound = is_stable | (is_reached & is_on_boundary)
    return xp.all(is_sound, axis=-1, keepdims=True) & (noise <= eps**_LOOP_NOISE * size)
