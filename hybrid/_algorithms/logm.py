"""Logarithms and powers, by inverse scaling and squaring on a balanced Schur triangle.

log t = 2ˢ log(1 + x), where 1 + x is the 2ˢ-th root of t, and x is small enough for a series. The
derivative solves the equation that defines each root, u du + du u = d(u²), and then the series'.
"""

import math
from typing import Any, NamedTuple

from hybrid._algorithms.balancing import balanced_schur, normalised
from hybrid._algorithms.dense import (
    adjoint,
    as_complex,
    diagonal_numbers,
    exponent,
    frobenius_norm,
    identities,
    is_complex,
    largest,
    nan_unless,
    of_one_batch,
)
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.inputs import as_matrices, check_batches

# The series takes an x whose fourth and fifth powers grow no faster than this number's. Its 25
# terms then leave less than 2⁻⁵⁴ of the first.
_RADIUS, _POWERS, _GROUPS = 0.25, 5, 5
# Each root halves the logarithm, so this is enough for entries that span the range.
_MOST_ROOTS = 256
# exp takes this many terms for an argument that is halved this often, which is exact up to 2¹⁴.
_EXP_TERMS, _HALVINGS = 7, 20
# Rounding the entries moves the determinant by this many √n·ε times its sensitivity at most.
_ROUNDINGS = 4


class _Triangle(NamedTuple):
    """The matrix is 2**(shifts + power) ∘ (z (offset + t) zᴴ). `on_cut` marks eigenvalues of t."""

    t: Array
    offset: Array
    z: Array
    shifts: Array
    power: Array
    on_cut: Array


class _Root(NamedTuple):
    """A triangle's 2**taken-th root is 1 + x."""

    x: Array
    taken: Array


def logm(xp: FrontEnd[A], a: ArrayLike) -> A:
    """The principal logarithm of square matrices, of shape (..., n, n).

    Unlike `matrix_function(a, log)`, it needs no eigenvectors, so `a` may be defective. It is
    balanced first, so its rows and columns may have very different units.

    Returns:
        A complex x with exp(x) = a, whose eigenvalues have imaginary parts up to π in size. An
        eigenvalue that is negative within rounding gets +π; without one, a real matrix gets
        imaginary parts of zero. NaN or Inf gives NaN, as does a matrix that is singular within the
        rounding of its entries.
    """
    return _logm(xp, as_matrices(xp, "logm", a, square=True))


def fractional_matrix_power(xp: FrontEnd[A], a: ArrayLike, t: ArrayLike) -> A:
    """The principal power exp(t · logm(a)) of square matrices, with derivatives in both.

    Args:
        a: matrices of shape (..., n, n).
        t: a real number, or an array of them that broadcasts with the batch dimensions.

    Returns:
        A complex power. It is NaN where `logm` is, unless t is a whole Python number that is not
        negative: a whole power takes products alone, of `a` or its inverse. For the root of a
        singular matrix, use `sqrtm`.
    """
    function = "fractional_matrix_power"
    a = as_matrices(xp, function, a, square=True)
    if isinstance(t, int | float) and float(t).is_integer():
        return _whole_power(xp, a, count=int(t))
    t = xp.as_array(function, t)
    if is_complex(xp, t):
        raise TypeError(f"{function} needs a real t, got {t.dtype}")
    t = xp.astype(t, xp.finfo(a.dtype).dtype)[..., None, None]
    check_batches(xp, function, f"got {tuple(a.shape)} and t of {tuple(t.shape[:-2])}", a, t)
    return _power(xp, *xp.placed_alike(a, t))


@compiled
def _whole_power(xp: FrontEnd, a: Array, *, count: int) -> Array:
    power = identities(xp, a, *a.shape[-2:])
    if count < 0 and 0 not in a.shape:
        inverse, is_regular = _inverted(xp, a)
        a = nan_unless(xp, is_regular, inverse)
    for bit in f"{abs(count):b}":
        power = xp.product(power, power, a) if bit == "1" else xp.product(power, power)
    return nan_unless(xp, xp.isfinite(a), as_complex(xp, power))


@compiled
def _power(xp: FrontEnd, a: Array, t: Array) -> Array:
    if 0 in (*a.shape, *t.shape):
        return of_one_batch(xp, as_complex(xp, a), t)[0]
    logarithm, form, inside = _logarithm(xp, a)
    # Far from normal, the squarings keep their digits only on the triangle. This term is zero or
    # NaN, and brings the tangent there.
    moved = xp.rescaled(logarithm - xp.stop_gradient(logarithm), -form.shifts)
    inside, t = of_one_batch(xp, inside + xp.product(adjoint(xp, form.z), moved, form.z), t)
    x, one = t * inside, identities(xp, inside, *a.shape[-2:])
    # Without the eigenvalues' mean, some eigenvalue of the exponential is at least one.
    mean = xp.stop_gradient(
        xp.real(xp.sum(x * one, axis=(-2, -1), keepdims=True) / frobenius_norm(xp, one) ** 2)
    )
    change = _restored(xp, form, _exp_minus_one(xp, x - mean * one)[0])
    power = (one + change) * xp.exp(mean)
    # The imaginary parts that a real logarithm leaves are rounding errors.
    is_real = xp.all(xp.imag(logarithm) == 0, axis=(-2, -1), keepdims=True)
    power = xp.where(is_real, power - 1j * xp.stop_gradient(xp.imag(power)), power)
    return nan_unless(xp, xp.isfinite(power), power)


def _exp_minus_one(xp: FrontEnd, x: Array, dx: Array | None = None) -> tuple[Array, Array | None]:
    """It and its tangent. In this form the squarings lose nothing, so their number can be fixed."""
    x, dx = x * 2.0**-_HALVINGS, None if dx is None else dx * 2.0**-_HALVINGS
    f, df = x / _EXP_TERMS, None if dx is None else dx / _EXP_TERMS
    for k in range(_EXP_TERMS - 1, 0, -1):
        if dx is not None:
            df = (dx + xp.product(dx, f) + xp.product(x, df)) / k
        f = (x + xp.product(x, f)) / k
    for _ in range(_HALVINGS):
        if df is not None:
            df = 2 * df + xp.product(df, f) + xp.product(f, df)
        f = 2 * f + xp.product(f, f)
    return f, df


@compiled
def _logm(xp: FrontEnd, a: Array) -> Array:
    return as_complex(xp, a) if 0 in a.shape else _logarithm(xp, a)[0]


def _logarithm(xp: FrontEnd, a: Array) -> tuple[Array, _Triangle, Array]:
    """It, and as constants the form of `a` and the logarithm in that form's basis."""
    fixed = xp.stop_gradient(a)
    form = _triangle(xp, fixed)
    w = xp.linalg.diagonal(form.t)[..., None, :]
    logs = _scalar_logs(xp, w, form)
    x, roots = root = _take_roots(xp, form)
    inside = xp.where(diagonal_numbers(xp, x) == 0, logs, xp.rescaled(_series(xp, x)[0], roots))
    found = _restored(xp, form, inside)
    if not is_complex(xp, a):
        # Eigenvalues off the cut come in pairs, whose angles cancel.
        on_cut = xp.sum(xp.imag(logs), axis=-1, keepdims=True) > 1
        found = xp.where(on_cut, found, as_complex(xp, xp.real(found)))
    _, is_regular = _inverted(xp, fixed)
    # Pivoting may spoil the inverse of a permuted triangle, but its eigenvalues are exact.
    is_exact = xp.all((form.z == 0) | (abs(form.z) == 1), axis=(-2, -1), keepdims=True)
    good = (is_regular | is_exact) & xp.isfinite(found) & (roots < _MOST_ROOTS)
    return _with_derivative(xp, a, nan_unless(xp, good, found), form, root), form, inside


def _restored(xp: FrontEnd, form: _Triangle, x: Array) -> Array:
    """A function of the triangle, in the matrix's own basis and units."""
    return xp.rescaled(xp.product(form.z, x, adjoint(xp, form.z)), form.shifts)


def _one_norm(xp: FrontEnd, x: Array) -> Array:
    return largest(xp, xp.sum(abs(x), axis=-2, keepdims=True), 0)


def _triangle(xp: FrontEnd, a: Array) -> _Triangle:
    one = identities(xp, a, *a.shape[-2:])
    # Near the identity, a Schur form of the matrix itself would lose its logarithm to rounding.
    is_near = _one_norm(xp, a - one) <= _RADIUS
    form, balanced = balanced_schur(xp, xp.where(is_near, a - one, a), "complex")
    (on_cut,) = xp.core("on_cut", form.t, form.z, as_complex(xp, balanced))
    # Eigenvalues that lie around one need the fewest roots.
    sizes = abs(form.eigenvalues(xp))
    middle = (exponent(xp, largest(xp, sizes, 0)) + exponent(xp, -largest(xp, -sizes, 0))) // 2
    power = xp.where(is_near, 0, form.power + middle)
    return _Triangle(
        xp.rescaled(form.t, form.power - power),
        xp.astype(is_near, sizes.dtype),
        form.z,
        form.exponents - form.exponents.mT,
        power,
        xp.where(is_near[..., 0], 0, on_cut),
    )


def _inverted(xp: FrontEnd, a: Array) -> tuple[Array, Array]:
    """a⁻¹, and whether rounding the entries leaves the determinant off zero, in any units."""
    one, power = identities(xp, a, *a.shape[-2:]), exponent(xp, a)
    a = xp.times_power_of_two(a, -power)
    inverse = xp.solve(a, one)
    sensitivity = frobenius_norm(xp, xp.stop_gradient(inverse * a.mT))
    is_regular = _ROUNDINGS * xp.finfo(a.dtype).eps * frobenius_norm(xp, one) * sensitivity < 1
    return xp.times_power_of_two(inverse, -power), is_regular


def _scalar_logs(xp: FrontEnd, w: Array, form: _Triangle) -> Array:
    x, y = xp.real(w), xp.imag(w)
    # The power goes back in where it can, as its logarithm might cancel that of the rest.
    whole = xp.rescaled(abs(w), form.power)
    in_range = xp.isfinite(whole) & (whole >= xp.finfo(w.dtype).smallest_normal)
    far = xp.where(
        in_range, xp.log(whole), xp.log(abs(w)) + xp.astype(form.power, x.dtype) * math.log(2)
    )
    angles = xp.atan2(xp.where(y == 0, 0, y), x + form.offset)
    angles = xp.where((form.on_cut[..., None, :] != 0) & (angles < 0), angles + 2 * math.pi, angles)
    return xp.complex(xp.where(form.offset > 0, xp.log1p(x * (2 + x) + y * y) / 2, far), angles)


def _next_root(xp: FrontEnd, form: _Triangle, u: Array, taken: Array) -> Array:
    on_cut = xp.where(taken[..., 0] == 0, form.on_cut, 0)
    return xp.core("sided_sqrt", u, on_cut, regular=True)[0]


def _is_large(xp: FrontEnd, x: Array) -> Array:
    """Whether the triangle x is finite, and too large for the series."""

    def powers_are_small() -> Array:
        square = xp.product(x, x)
        fourth = xp.product(square, square)
        return (_one_norm(xp, fourth) <= _RADIUS**4) & (
            _one_norm(xp, xp.product(fourth, x)) <= _RADIUS**5
        )

    # The powers of a large eigenvalue are large, which spares the products.
    may_be_small = xp.all(abs(xp.linalg.diagonal(x)[..., None]) <= _RADIUS, axis=-2, keepdims=True)
    small = xp.repaired(may_be_small, powers_are_small, may_be_small)
    return ~small & xp.all(xp.isfinite(x), axis=(-2, -1), keepdims=True)


def _take_roots(xp: FrontEnd, form: _Triangle) -> _Root:
    one = identities(xp, form.t, *form.t.shape[-2:])

    def take_root(going: Array, state: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        u = _next_root(xp, form, *state)
        return _is_large(xp, u - one), (u, state[1] + 1)

    # A zero on the diagonal would stay one for ever.
    is_near, regular = (
        form.offset > 0,
        xp.all(xp.linalg.diagonal(form.t)[..., None] != 0, axis=-2, keepdims=True),
    )
    going = ~is_near & regular & _is_large(xp, form.t - one)
    u, taken = xp.iterate_members(
        _MOST_ROOTS, take_root, going, (form.t, xp.zeros_like(form.power))
    )
    return _Root(xp.where(is_near, u, u - one), taken)


def _tangent_of_root(xp: FrontEnd, form: _Triangle, count: Array, dt: Array) -> Array:
    """It takes the roots again, since their number has no useful bound for keeping them."""

    def take_root(going: Array, state: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
        u, taken, du = state
        u = _next_root(xp, form, u, taken)
        (du,) = xp.core("triangular_sylvester", *of_one_batch(xp, du, u, u))
        return taken + 1 < count, (u, taken + 1, du)

    start = (form.t, xp.zeros_like(count), dt)
    return xp.iterate_members(_MOST_ROOTS, take_root, count > 0, start)[2]


def _series(xp: FrontEnd, x: Array, dx: Array | None = None) -> tuple[Array, Array | None]:
    """log(1 + x) and its tangent, in groups of terms that share their powers."""
    powers, moves = [x], [dx]
    for _ in range(_POWERS - 1):
        moves.append(None if dx is None else xp.product(moves[-1], x) + xp.product(powers[-1], dx))
        powers.append(xp.product(powers[-1], x))

    def group(number: int, terms: list[Array]) -> Array:
        return sum(term * (-((-1) ** k) / k) for k, term in enumerate(terms, number * _POWERS + 1))

    f, df = group(_GROUPS - 1, powers), None if dx is None else group(_GROUPS - 1, moves)
    for number in range(_GROUPS - 2, -1, -1):
        if dx is not None:
            df = group(number, moves) + xp.product(moves[-1], f) + xp.product(powers[-1], df)
        f = group(number, powers) + xp.product(powers[-1], f)
    return f, df


@differentiable
def _with_derivative(xp: FrontEnd, a: Array, x: Array, form: _Triangle, root: _Root) -> Array:
    """x, as the logarithm of `a`."""
    return x


@_with_derivative.define_rule()
def _logarithm_rule(xp: FrontEnd, primals: Any, tangents: Any) -> tuple[Array, Array]:
    x, (form, root) = _with_derivative(xp, *primals), primals[2:]
    scale = xp.astype(form.power, form.offset.dtype) * math.log(2)

    def of_exponential(dx: Array) -> Array:
        """Only higher derivatives use it."""
        shifted = x - scale * identities(xp, x, *x.shape[-2:])
        return xp.rescaled(_exp_minus_one(xp, shifted, dx)[1], form.power)

    dx = xp.linear_solve(
        of_exponential,
        as_complex(xp, tangents[0]),
        solve=lambda da: _tangent(xp, form, root, da),
        # A function of the transpose is the transpose of the function.
        solve_transposed=lambda g: _tangent(xp, form, root, g.mT).mT,
    )
    return x, dx * nan_unless(xp, ~xp.isnan(x), xp.ones_like(form.offset))


@compiled
def _tangent(xp: FrontEnd, form: _Triangle, root: _Root, da: Array) -> Array:
    da, power = normalised(xp, da, -form.shifts - form.power)
    dx = _tangent_of_root(xp, form, root.taken, xp.product(adjoint(xp, form.z), da, form.z))
    moved = xp.product(form.z, _series(xp, root.x, dx)[1], adjoint(xp, form.z))
    return xp.rescaled(moved, form.shifts + power + root.taken)
