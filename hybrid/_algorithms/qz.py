"""The generalized Schur decomposition."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple

from hybrid._algorithms.front_end import A, ArrayLike, FrontEnd
from hybrid._algorithms.pencil import PencilForm, as_pencil, pencil_form, reordered
from hybrid._algorithms.schur import check_output, without_derivative


class QZResult(NamedTuple, Generic[A]):
    aa: A
    bb: A
    q: A
    z: A


class OrderedQZResult(NamedTuple, Generic[A]):
    aa: A
    bb: A
    alpha: A
    beta: A
    q: A
    z: A


Selector = Callable[[Any, Any], ArrayLike]
# beta is real and not negative, so nothing need be divided.
_REGIONS: dict[str, Selector] = {
    "lhp": lambda alpha, beta: (alpha.real < 0) & (beta != 0),
    "rhp": lambda alpha, beta: (alpha.real > 0) & (beta != 0),
    "iuc": lambda alpha, beta: abs(alpha) < abs(beta),
    "ouc": lambda alpha, beta: abs(alpha) > abs(beta),
}


def qz(xp: FrontEnd[A], a: ArrayLike, b: ArrayLike, output: str = "real") -> QZResult[A]:
    """The generalized Schur form a = q aa zᴴ, b = q bb zᴴ, with unitary q and z.

    It has no derivative rule. To differentiate the span of z's first columns, use
    `invariant_subspace`. For eigenvalues alone use `eigvals`, which also balances the columns.

    Args:
        a: matrices of shape (..., n, n).
        b: the same, and perhaps singular. The batch dimensions of the two broadcast.
        output: "real" keeps a real pencil real, with a 2×2 block on aa's diagonal for each
            conjugate pair. "complex" makes aa triangular, as it always is for a complex pencil.

    Returns:
        `aa, bb, q, z`. bb is triangular, with a real diagonal that is not negative, and exactly
        zero at an infinite eigenvalue. NaN or Inf in either matrix gives NaN.
    """
    return QZResult(*_form(xp, "qz", a, b, output)[:4])


def ordqz(
    xp: FrontEnd[A], a: ArrayLike, b: ArrayLike, sort: str | Selector = "lhp", output: str = "real"
) -> OrderedQZResult[A]:
    """As `qz`, with chosen eigenvalues first.

    Args:
        a: matrices of shape (..., n, n).
        b: the same, and perhaps singular. The batch dimensions of the two broadcast.
        sort: "lhp" (Re λ < 0), "rhp" (Re λ > 0), "iuc" (|λ| < 1) or "ouc" (|λ| > 1), of which only
            the last takes infinite eigenvalues. Or a function from the arrays alpha and beta to
            booleans, entry by entry. A 2×2 block is chosen if either of its eigenvalues is.
        output: as for `qz`.

    Returns:
        `aa, bb, alpha, beta, q, z`, where the eigenvalues are alpha / beta. NaN or Inf in either
        matrix gives NaN. So do blocks that cannot be swapped stably.
    """
    select = _REGIONS.get(sort) if isinstance(sort, str) else sort
    if not callable(select):
        raise ValueError(f"sort must be a function or one of {', '.join(_REGIONS)}, got {sort!r}")
    form = _form(xp, "ordqz", a, b, output)
    chosen = xp.asarray(select(form.alpha, xp.astype(form.beta, form.s.dtype)))
    if chosen.shape != form.alpha.shape or chosen.dtype != xp.bool:
        raise TypeError(
            f"sort must return a boolean for each eigenvalue, of shape {form.alpha.shape}, "
            f"got {chosen.dtype}{list(chosen.shape)}"
        )
    s, t, q, z, alpha, beta = reordered(xp, form, chosen)
    return OrderedQZResult(s, t, alpha, xp.astype(beta, s.dtype), q, z)


def _form(xp: FrontEnd, function: str, a: ArrayLike, b: ArrayLike, output: str) -> PencilForm:
    check_output(output)
    a, b = (without_derivative(xp, x, function=function) for x in as_pencil(xp, function, a, b))
    return pencil_form(xp, a, b, output)
