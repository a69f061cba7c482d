"""What the solvers of a pencil a − λ b share."""

from typing import NamedTuple

from hybrid._algorithms.dense import as_complex, is_complex, mapped_like, of_one_batch
from hybrid._algorithms.front_end import Array, ArrayLike, FrontEnd, compiled
from hybrid._algorithms.inputs import as_square_operands


class PencilForm(NamedTuple):
    """a = q s zᴴ and b = q t zᴴ, with the eigenvalues alpha / beta. beta is real."""

    s: Array
    t: Array
    q: Array
    z: Array
    alpha: Array
    beta: Array


def as_pencil(xp: FrontEnd, function: str, *given: ArrayLike) -> list[Array]:
    """Checks square matrices of one order, and gives them one type and one batch shape."""
    return of_one_batch(xp, *as_square_operands(xp, function, *given))


def ratios(xp: FrontEnd, alpha: Array, beta: Array) -> Array:
    """alpha / beta for a real beta: inf where only beta is zero, and NaN where both are."""
    infinite = (beta == 0) & (alpha != 0)
    divisor = xp.where(infinite, 1, beta)
    quotient = xp.complex(xp.real(alpha) / divisor, xp.imag(alpha) / divisor)
    return xp.where(infinite, xp.inf, quotient)


def pencil_form(xp: FrontEnd, a: Array, b: Array, output: str) -> PencilForm:
    form = PencilForm(*xp.core("qz", a, b))
    return triangular_pencil(xp, form) if output == "complex" else form


def triangular_pencil(xp: FrontEnd, form: PencilForm) -> PencilForm:
    """The complex form, from a real or a complex one. A pair may come in either order."""
    if is_complex(xp, form.s):
        return form
    s, t, q, z = (as_complex(xp, x) for x in form[:4])
    split = PencilForm(s, t, q, z, form.alpha, form.beta)
    return reordered(xp, split, form.beta < 0)  # None, but mapped like the form.


@compiled
def reordered(xp: FrontEnd, form: PencilForm, chosen: Array) -> PencilForm:
    """With the chosen eigenvalues first. A conjugate pair is chosen if either of the two is."""
    matrices = mapped_like(xp, chosen, *form[:4])
    return PencilForm(*xp.core("reorder_qz", *matrices, xp.astype(chosen, xp.int32)))


def solve_stein(
    xp: FrontEnd,
    s: Array,
    t: Array,
    r: Array,
    factors: Array,
    f: Array,
    *,
    transposed: bool = False,
) -> Array:
    """s y − t y r = f for upper triangular s, t and r, or that equation for their transposes.

    `factors[i, j]` stands for 1 / (s[i, i] − t[i, i] r[j, j]).
    """
    if not transposed:
        # A tangent may lack the batch axes that `vmap` and `shard_map` give the others.
        return xp.core("triangular_stein", *of_one_batch(xp, f, factors, s, t, r))[0]

    def flip(x: Array) -> Array:
        return xp.flip(x, axis=(-2, -1))

    # Reversed, the transposes are upper triangular again.
    return flip(solve_stein(xp, flip(s.mT), flip(t.mT), flip(r.mT), flip(factors), flip(f)))
