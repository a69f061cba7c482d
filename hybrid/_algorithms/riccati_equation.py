"""An algebraic Riccati equation, continuous or discrete, and what its solvers ask of it.

With the gain k, the closed loop c = a − b k, and cost = q − s k − kᴴ sᴴ + kᴴ r k, it reads
cᴴ x + x c + cost = 0 or cᴴ x c − x + cost = 0. The left side is stationary in k, so neither an
error in k nor its derivative has a say to first order.
"""

from typing import NamedTuple

from hybrid._algorithms.dense import adjoint, exponent, frobenius_norm, of_one_batch
from hybrid._algorithms.front_end import Array, FrontEnd
from hybrid._algorithms.lyapunov import adjoint_form, stein_on_form
from hybrid._algorithms.schur import schur_form


def hermitian_part(xp: FrontEnd, x: Array) -> Array:
    return x / 2 + adjoint(xp, x) / 2


class Riccati(NamedTuple):
    """The matrices have one type and one batch shape, and q and r are Hermitian."""

    a: Array
    b: Array
    q: Array
    r: Array
    s: Array

    def gain(self, xp: FrontEnd, x: Array, *, discrete: bool) -> Array:
        weight, pull = self.gain_terms(xp, x, discrete=discrete)
        return xp.solve(weight, pull)

    def gain_terms(self, xp: FrontEnd, x: Array, *, discrete: bool) -> tuple[Array, Array]:
        """The gain is the first's inverse times the second."""
        reach = xp.product(adjoint(xp, self.b), x)
        if not discrete:
            return self.r, reach + adjoint(xp, self.s)
        return self.r + xp.product(reach, self.b), xp.product(reach, self.a) + adjoint(xp, self.s)

    def closed_loop(self, xp: FrontEnd, k: Array) -> Array:
        return self.a - xp.product(self.b, k)

    def cost(self, xp: FrontEnd, k: Array) -> Array:
        """Its Hermitian part counts."""
        return self.q + xp.product(xp.product(adjoint(xp, k), self.r) - 2 * self.s, k)

    def residual(self, xp: FrontEnd, x: Array, k: Array, *, discrete: bool) -> Array:
        if discrete:
            moved = lyapunov_map(xp, self.closed_loop(xp, k), x, discrete=True)
        else:
            # A large gain must meet x b, which is small. In the loop it would round `a` away.
            moved = 2 * (xp.product(x, self.a) - xp.product(xp.product(x, self.b), k))
        return hermitian_part(xp, moved + self.cost(xp, k))

    def size_of_terms(self, xp: FrontEnd, x: Array, k: Array, *, discrete: bool) -> Array:
        """Rounding errors in the residual are about ε times this."""
        loop, x = self.size_of_loop(xp, k), abs(x)
        moved = xp.product(loop.mT, x, loop) + x if discrete else 2 * xp.product(x, loop)
        return frobenius_norm(xp, moved + self.size_of_cost(xp, k))

    def size_of_loop(self, xp: FrontEnd, k: Array) -> Array:
        return abs(self.a) + xp.product(abs(self.b), abs(k))

    def size_of_cost(self, xp: FrontEnd, k: Array) -> Array:
        return abs(self.q) + xp.product(
            xp.product(abs(k).mT, abs(self.r)) + 2 * abs(self.s), abs(k)
        )


def lyapunov_map(xp: FrontEnd, loop: Array, x: Array, *, discrete: bool) -> Array:
    if discrete:
        return xp.product(adjoint(xp, loop), x, loop) - x
    return xp.product(adjoint(xp, loop), x) + xp.product(x, loop)


class LoopForm(NamedTuple):
    """The Schur form of a closed loop's adjoint."""

    t: Array
    z: Array

    @classmethod
    def of(cls, xp: FrontEnd, loop: Array) -> "LoopForm":
        return cls(*schur_form(xp, adjoint(xp, loop), "real"))

    def solve(self, xp: FrontEnd, f: Array, *, discrete: bool, transposed: bool = False) -> Array:
        """The x that the loop's Lyapunov map, or its transpose, takes to f."""
        if transposed:  # Conjugated, that is the map of the loop's adjoint.
            other = LoopForm(*adjoint_form(xp, *self))
            return xp.conj(other.solve(xp, xp.conj(f), discrete=discrete))
        if discrete:
            return stein_on_form(xp, *self, -f)
        # The core's solver needs matrices of about one.
        t_power, f_power = exponent(xp, self.t), exponent(xp, f)
        t, f = xp.times_power_of_two(self.t, -t_power), xp.times_power_of_two(f, -f_power)
        r, reversed_z = adjoint_form(xp, t, self.z)
        g = xp.product(adjoint(xp, self.z), f, reversed_z)
        (y,) = xp.core("triangular_sylvester", *of_one_batch(xp, g, t, r))
        return xp.rescaled(xp.product(self.z, y, adjoint(xp, reversed_z)), f_power - t_power)
