"""The Hessenberg and Schur decompositions."""

import functools
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, NoReturn, overload

from hybrid._algorithms.dense import diagonal_numbers, is_complex, mapped_like
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.inputs import as_matrices
from hybrid._core import arguments


class HessenbergResult(NamedTuple, Generic[A]):
    h: A
    q: A


class SchurResult(NamedTuple, Generic[A]):
    t: A
    z: A


class SortedSchurResult(NamedTuple, Generic[A]):
    t: A
    z: A
    sdim: A


Predicate = Callable[[Any], ArrayLike]
_REGIONS: dict[str, Predicate] = {
    "lhp": lambda w: w.real < 0,
    "rhp": lambda w: w.real >= 0,
    "iuc": lambda w: abs(w) <= 1,
    "ouc": lambda w: abs(w) > 1,
}


@overload
def hessenberg(xp: FrontEnd[A], a: ArrayLike, calc_q: Literal[False] = ...) -> A: ...
@overload
def hessenberg(xp: FrontEnd[A], a: ArrayLike, calc_q: Literal[True]) -> HessenbergResult[A]: ...
@overload
def hessenberg(xp: FrontEnd[A], a: ArrayLike, calc_q: bool) -> A | HessenbergResult[A]: ...
def hessenberg(xp: FrontEnd[A], a: ArrayLike, calc_q: bool = False) -> A | HessenbergResult[A]:
    """The Hessenberg form a = q h qᴴ of square matrices. It has no derivative rule.

    Args:
        a: matrices of shape (..., n, n).
        calc_q: also return the unitary q, whose first column is the identity's.

    Returns:
        `h`, which is zero below its subdiagonal, or `h, q`. NaN or Inf in a matrix gives NaN.
    """
    calc_q = arguments.flag("calc_q", calc_q)
    a = without_derivative(xp, as_matrices(xp, "hessenberg", a, square=True), function="hessenberg")
    results = xp.core("hessenberg", a, vectors=calc_q)
    return HessenbergResult(*results) if calc_q else results[0]


@overload
def schur(
    xp: FrontEnd[A], a: ArrayLike, output: str = ..., *, sort: None = ...
) -> SchurResult[A]: ...
@overload
def schur(
    xp: FrontEnd[A], a: ArrayLike, output: str = ..., *, sort: str | Predicate
) -> SortedSchurResult[A]: ...
def schur(
    xp: FrontEnd[A], a: ArrayLike, output: str = "real", *, sort: str | Predicate | None = None
) -> SchurResult[A] | SortedSchurResult[A]:
    """The Schur form a = z t zᴴ of square matrices, with a unitary z. It has no derivative rule.

    Unlike `eig`, it stays well-conditioned at repeated and defective eigenvalues. To
    differentiate the span of the first vectors, use `invariant_subspace`.

    Args:
        a: matrices of shape (..., n, n).
        output: "real" keeps a real matrix real, with a 2×2 block on t's diagonal for each
            conjugate pair. "complex" makes t triangular, as it always is for a complex matrix.
        sort: the eigenvalues to put first: "lhp" (Re λ < 0), "rhp" (Re λ ≥ 0), "iuc" (|λ| ≤ 1),
            "ouc" (|λ| > 1), or a function from one complex eigenvalue to a boolean, which JAX
            must be able to trace. A 2×2 block is chosen if either of its eigenvalues is.

    Returns:
        `t, z`, or with `sort`, `t, z, sdim`: the first `sdim` columns of z span the invariant
        subspace of the chosen eigenvalues. NaN or Inf in a matrix gives NaN, and an `sdim` of 0.
        So do 2×2 blocks that are too close to be sorted stably.
    """
    check_output(output)
    predicate = _REGIONS.get(sort) if isinstance(sort, str) else sort
    if sort is not None and not callable(predicate):
        raise ValueError(f"sort must be a function or one of {', '.join(_REGIONS)}, got {sort!r}")

    a = without_derivative(xp, as_matrices(xp, "schur", a, square=True), function="schur")
    t, z = schur_form(xp, a, output)
    if predicate is None:
        return SchurResult(t, z)
    if isinstance(sort, str):
        return sorted_form(xp, t, z, predicate(eigenvalues_of(xp, t)))
    ask = functools.partial(_ask, xp, predicate)
    return sorted_form(xp, t, z, xp.each(ask, eigenvalues_of(xp, t), xp.bool))


def check_output(output: str) -> None:
    if output not in ("real", "complex"):
        raise ValueError(f"output must be 'real' or 'complex', got {output!r}")


def schur_form(xp: FrontEnd, a: Array, output: str) -> tuple[Array, Array]:
    t, z = xp.core("schur", a, vectors=True)
    return triangular(xp, t, z) if output == "complex" else (t, z)


def triangular(xp: FrontEnd, t: Array, z: Array) -> tuple[Array, Array]:
    """The complex Schur form, from a real or a complex one."""
    return (t, z) if is_complex(xp, t) else _split_pairs(xp, t, z)


@differentiable
def without_derivative(xp: FrontEnd, a: Array, *, function: str) -> Array:
    return a


@without_derivative.define_rule()
def _refuse(xp: FrontEnd, primals: Any, tangents: Any, *, function: str) -> NoReturn:
    raise NotImplementedError(
        f"{function} has no derivative. For the span of some Schur vectors and the matrix's action "
        "on it, differentiate hybrid.invariant_subspace; or stop the gradient of the input."
    )


def _ask(xp: FrontEnd, predicate: Predicate, eigenvalue: Array) -> Array:
    answer = xp.asarray(predicate(eigenvalue))
    if answer.shape != () or answer.dtype != xp.bool:
        raise TypeError(f"sort must return one boolean, got {answer.dtype}{list(answer.shape)}")
    return answer


def _beside_diagonal(xp: FrontEnd, t: Array) -> tuple[Array, Array]:
    """At each row that starts a 2×2 block [[x, b], [c, x]], its b and c. Elsewhere zeros."""
    b, c = (xp.linalg.diagonal(xp.roll(t, -1, axis=axis)) for axis in (-1, -2))
    starts = (c != 0) & (xp.positions(c.shape, -1) < c.shape[-1] - 1)
    return xp.where(starts, b, 0), xp.where(starts, c, 0)


@compiled
def eigenvalues_of(xp: FrontEnd, t: Array) -> Array:
    if is_complex(xp, t):
        return xp.linalg.diagonal(t)
    b, c = _beside_diagonal(xp, t)
    return _with_pairs(xp, t, xp.sqrt(abs(b)) * xp.sqrt(abs(c)))


def _with_pairs(xp: FrontEnd, t: Array, heights: Array) -> Array:
    """A real form's eigenvalues, from the imaginary part at each row that starts a block."""
    return xp.complex(xp.linalg.diagonal(t), heights - xp.roll(heights, 1, axis=-1))


@compiled
def _split_pairs(xp: FrontEnd, t: Array, z: Array) -> tuple[Array, Array]:
    """Makes a real Schur form triangular, which is much faster than a complex QR iteration.

    A block's similarity is [[p, iq], [iq, p]], whose first column is an eigenvector.
    """
    b, c = _beside_diagonal(xp, t)
    starts, of_b, of_c = c != 0, xp.sqrt(abs(b)), xp.sqrt(abs(c))
    p = xp.where(starts, xp.where(c < 0, of_b, -of_b), 1)
    length = xp.hypot(p, of_c)
    p, q = p / length, of_c / length
    p = xp.where(xp.roll(starts, 1, axis=-1), xp.roll(p, 1, axis=-1), p)
    own, other = p[..., None, :], q[..., None, :]

    def mix(x: Array, unit: complex) -> Array:
        return own * x + unit * (other * xp.roll(x, -1, axis=-1) + xp.roll(other * x, 1, axis=-1))

    mixed = mix(mix(t, 1j).mT, -1j).mT
    numbers = diagonal_numbers(xp, t)
    # Below the diagonal, NaN stays.
    rest = xp.where(numbers > 0, mixed, xp.where(xp.isnan(t), t, 0))
    return xp.where(numbers == 0, _with_pairs(xp, t, of_b * of_c)[..., None, :], rest), mix(z, 1j)


@compiled
def sorted_form(xp: FrontEnd, t: Array, z: Array, chosen: Array) -> SortedSchurResult:
    starts = _beside_diagonal(xp, t)[1] != 0
    chosen = chosen | (starts & xp.roll(chosen, -1, axis=-1)) | xp.roll(starts & chosen, 1, axis=-1)
    t, z = xp.core("reorder_schur", *mapped_like(xp, chosen, t, z), xp.astype(chosen, xp.int32))
    solved = ~xp.isnan(xp.linalg.diagonal(z))
    return SortedSchurResult(t, z, xp.sum(chosen & solved, axis=-1, dtype=xp.int32))
