"""Two ways to a Riccati equation's solution, neither of which checks what it finds."""

from hybrid._algorithms.dense import adjoint, exponent, frobenius_norm, identities, is_complex
from hybrid._algorithms.front_end import Array, FrontEnd
from hybrid._algorithms.invariant_subspace import highest
from hybrid._algorithms.pencil import pencil_form, ratios, reordered, triangular_pencil
from hybrid._algorithms.riccati_equation import Riccati, hermitian_part

# Step k covers a horizon of 2**k, which is then enough for a pole within 1e-10 of instability.
_MOST_DOUBLINGS = 40


def by_doubling(xp: FrontEnd, equation: Riccati, *, discrete: bool) -> Array:
    """Structure-preserving doubling: LU and products alone, but it needs r⁻¹ and a detectable q.

    Each step squares the pencil of x = h + aᴴ x (1 + g x)⁻¹ a, and h tends to the solution.
    """
    a, b, q, r, s = equation
    n = a.shape[-1]
    weighted = xp.solve(r, xp.concat([adjoint(xp, b), adjoint(xp, s)], axis=-1))
    g, cross = xp.product(b, weighted[..., :n]), weighted[..., n:]
    a, h = a - xp.product(b, cross), q - xp.product(s, cross)
    one = identities(xp, a, n, n)
    if not discrete:
        a, g, h = _cayley_transform(xp, a, g, h)
    # The next change would be about this one's square.
    tolerance = xp.finfo(a.dtype).eps ** 0.75

    def double(going: Array, state: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
        a, g, h = state
        solved = xp.solve(one + xp.product(g, h), xp.concat([a, g], axis=-1))
        moved = xp.product(a, solved)
        change = xp.product(adjoint(xp, a), h, solved[..., :n])
        g, h = g + xp.product(moved[..., n:], adjoint(xp, a)), h + change
        going = frobenius_norm(xp, change) > tolerance * frobenius_norm(xp, h)
        return going, (moved[..., :n], hermitian_part(xp, g), hermitian_part(xp, h))

    return xp.iterate_members(
        _MOST_DOUBLINGS, double, xp.isfinite(frobenius_norm(xp, h)), (a, g, h)
    )[2]


def _cayley_transform(xp: FrontEnd, a: Array, g: Array, h: Array) -> tuple[Array, Array, Array]:
    """The discrete equation with the same solution, whose poles are (λ + shift) / (λ − shift)."""
    n = a.shape[-1]
    one = identities(xp, a, n, n)
    # About the size of the Hamiltonian's eigenvalues. The odd factor keeps it off those of a model
    # with round numbers.
    coupling = xp.sqrt(frobenius_norm(xp, g)) * xp.sqrt(frobenius_norm(xp, h))
    shift = 1.3183 * xp.hypot(frobenius_norm(xp, a), coupling) / frobenius_norm(xp, one)
    inverse = xp.solve(a - shift * one, one)
    reach = xp.product(inverse, g)
    w = 2 * shift * xp.solve(adjoint(xp, a) - shift * one + xp.product(h, reach), one)
    return one + adjoint(xp, w), xp.product(reach, w), xp.product(w, h, inverse)


def by_ordered_qz(xp: FrontEnd, equation: Riccati, *, discrete: bool) -> Array:
    """From the pencil of states, costates and inputs, in which r need not have an inverse."""
    if discrete:  # Its units already suit QZ.
        return _from_pencil(xp, equation, discrete=True)
    a, b, q, r, s = equation
    # With cheap inputs, a cost that outweighs `a` would drown the slow poles. But r must stay well
    # above rounding, or the fast ones count as infinite.
    room = exponent(xp, r) + 3 * xp.finfo(a.dtype).nmant // 4
    excess = xp.minimum(exponent(xp, q) - exponent(xp, a), room)
    excess = xp.where(excess > 0, excess, 0)
    scaled = Riccati(a, b, *(xp.rescaled(x, -excess) for x in (q, r, s)))
    return xp.rescaled(_from_pencil(xp, scaled, discrete=False), excess)


def _from_pencil(xp: FrontEnd, equation: Riccati, *, discrete: bool) -> Array:
    """The columns of (1, x, −k) span the subspace of the pencil's n most stable eigenvalues."""
    a, b, q, r, s = equation
    n = a.shape[-1]
    one, none, no_input = identities(xp, a, n, n), xp.zeros_like(a), xp.zeros_like(b)
    a_h, b_h, s_h, no_row = (adjoint(xp, x) for x in (a, b, s, no_input))

    def blocks(*rows: list[Array]) -> Array:
        return xp.concat([xp.concat(row, axis=-1) for row in rows], axis=-2)

    # The costates' column of each side.
    of_left, of_right = ((one, no_row), (a_h, -b_h)) if discrete else ((-a_h, b_h), (one, no_row))
    left = blocks([a, none, b], [-q, of_left[0], -s], [s_h, of_left[1], r])
    right = blocks(
        [one, none, no_input],
        [none, of_right[0], no_input],
        [no_row, of_right[1], xp.zeros_like(r)],
    )
    form = pencil_form(xp, left, right, "real")
    w = ratios(xp, form.alpha, form.beta)
    scores = xp.where(xp.isfinite(w), -abs(w) if discrete else -xp.real(w), -xp.inf)
    # Rounding may make a pair of a double eigenvalue on the boundary, of which one is wanted.
    z = reordered(xp, triangular_pencil(xp, form), highest(xp, scores, k=n)).z
    x = hermitian_part(xp, xp.solve(z[..., :n, :n].mT, z[..., n : 2 * n, :n].mT).mT)
    return x if is_complex(xp, a) else xp.real(x)
