"""The nonsymmetric eigendecomposition."""

from typing import Any, Generic, Literal, NamedTuple, overload

from hybrid._algorithms.eig_derivative import values_with_tangent, vectors_with_tangents
from hybrid._algorithms.front_end import A, Array, ArrayLike, FrontEnd, compiled, differentiable
from hybrid._algorithms.inputs import as_matrices, non_negative
from hybrid._algorithms.pencil import as_pencil
from hybrid._algorithms.pencil_eig import pencil_eig
from hybrid._core import arguments


class EigResult(NamedTuple, Generic[A]):
    eigenvalues: A
    eigenvectors: A


class LeftRightEigResult(NamedTuple, Generic[A]):
    eigenvalues: A
    left_eigenvectors: A
    eigenvectors: A


@overload
def eig(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike | None = ...,
    *,
    homogeneous_eigvals: bool = ...,
    left: Literal[False] = ...,
    balance: bool = ...,
    broadening: ArrayLike = ...,
) -> EigResult[A]: ...
@overload
def eig(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike | None = ...,
    *,
    homogeneous_eigvals: bool = ...,
    left: Literal[True],
    balance: bool = ...,
    broadening: ArrayLike = ...,
) -> LeftRightEigResult[A]: ...
@overload
def eig(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike | None = ...,
    *,
    homogeneous_eigvals: bool = ...,
    left: bool,
    balance: bool = ...,
    broadening: ArrayLike = ...,
) -> EigResult[A] | LeftRightEigResult[A]: ...
def eig(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    homogeneous_eigvals: bool = False,
    left: bool = False,
    balance: bool = True,
    broadening: ArrayLike = 0.0,
) -> EigResult[A] | LeftRightEigResult[A]:
    """Eigenvalues and eigenvectors of general square matrices: a v = λ v, or a v = λ b v.

    A finite simple eigenvalue and its vectors have their true derivatives, whatever the others
    are. For repeated ones, use `invariant_subspace` or `matrix_function`.
    For Hermitian matrices use `linalg.eigh`, which is faster and gives orthogonal vectors.

    Args:
        a: matrices of shape (..., n, n).
        b: matrices of that order, which may be singular. The batch dimensions broadcast. Without
            them, b is the identity.
        homogeneous_eigvals: return each eigenvalue as (α, β) with λ = α / β, in an array of shape
            (..., 2, n). β is real and not negative.
        left: also return the left eigenvectors u, for which uᴴ a = λ uᴴ b.
        balance: first even out the norms of rows and columns. This helps the eigenvalues of
            badly scaled matrices. Vectors that it spoils are found again, at twice the cost.
        broadening: regularises the eigenvectors' derivative, which does not exist at a repeated
            eigenvalue: 1/δ becomes conj(δ)/(|δ|² + broadening) for each eigenvalue gap δ.
            `matrix_function` needs no such change.

    Returns:
        `eigenvalues, eigenvectors`, or `eigenvalues, left_eigenvectors, eigenvectors`, all
        complex. Vectors are columns of unit norm whose largest component is real and positive.
        λ is inf where β is zero, and NaN where α is too. NaN or Inf in a matrix gives NaN.
    """
    left, balance = arguments.flag("left", left), arguments.flag("balance", balance)
    non_negative(xp, "broadening", broadening)
    homogeneous = arguments.flag("homogeneous_eigvals", homogeneous_eigvals)
    if b is None:
        a = as_matrices(xp, "eig", a, square=True)
        w, *vectors = _eig(xp, a, broadening, left=left, balance=balance)
        results = [_over_one(xp, w) if homogeneous else w, *vectors]
    else:
        flags = {"left": left, "right": True, "balance": balance, "homogeneous": homogeneous}
        a, b = as_pencil(xp, "eig", a, b)
        results = pencil_eig(xp, a, b, broadening, **flags)
    return LeftRightEigResult(*results) if left else EigResult(*results)


def eigvals(
    xp: FrontEnd[A],
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    homogeneous_eigvals: bool = False,
    balance: bool = True,
) -> A:
    """The eigenvalues, of shape (..., n) and complex, of square matrices or pencils. See `eig`."""
    balance = arguments.flag("balance", balance)
    homogeneous = arguments.flag("homogeneous_eigvals", homogeneous_eigvals)
    if b is not None:
        flags = {"left": False, "right": False, "balance": balance, "homogeneous": homogeneous}
        a, b = as_pencil(xp, "eigvals", a, b)
        return pencil_eig(xp, a, b, 0.0, **flags)[0]
    w = _eigvals(xp, as_matrices(xp, "eigvals", a, square=True), balance=balance)
    return _over_one(xp, w) if homogeneous else w


@compiled
def _over_one(xp: FrontEnd, w: Array) -> Array:
    return xp.stack([w, xp.where(xp.isnan(w), w, 1)], axis=-2)


@differentiable
def _with_vectors(
    xp: FrontEnd, a: Array, broadening: ArrayLike, *, left: bool, balance: bool
) -> list[Array]:
    return xp.core("eig", a, left=left, right=True, balance=balance)


@differentiable
def _values_only(xp: FrontEnd, a: Array, *, balance: bool) -> Array:
    return xp.core("eig", a, left=False, right=False, balance=balance)[0]


_eig, _eigvals = compiled(_with_vectors), compiled(_values_only)


@_with_vectors.define_rule()
def _with_vectors_rule(
    xp: FrontEnd, primals: Any, tangents: Any, *, left: bool, balance: bool
) -> tuple[list[Array], list[Array]]:
    (a, broadening), (da, _) = primals, tangents
    if 0 in a.shape:
        results = _with_vectors(xp, a, broadening, left=left, balance=balance)
        return results, [None] * len(results)
    return vectors_with_tangents(xp, a, da, broadening, left=left, balance=balance)


@_values_only.define_rule()
def _values_only_rule(
    xp: FrontEnd, primals: Any, tangents: Any, *, balance: bool
) -> tuple[Array, Array]:
    (a,), (da,) = primals, tangents
    if 0 in a.shape:
        return _values_only(xp, a, balance=balance), None
    return values_with_tangent(xp, a, da, balance=balance)
