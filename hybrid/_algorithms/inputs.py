"""Checks on the arrays that a public function is given."""

import math
import numbers
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from hybrid._algorithms.front_end import Array, ArrayLike, DType, FrontEnd
from hybrid._core.tuning import DTYPES


def as_matrices(xp: FrontEnd, function: str, a: ArrayLike, *, square: bool = False) -> Array:
    """Checks the input of a public `function`, and promotes integers as the library does."""
    a = xp.as_array(function, a)
    if a.ndim < 2:
        raise ValueError(f"{function} needs an array of at least 2 dimensions, got shape {a.shape}")
    if square and a.shape[-2] != a.shape[-1]:
        raise ValueError(f"{function} needs square matrices, got shape {a.shape}")
    if a.dtype not in (xp.float64, xp.complex128, xp.float32, xp.complex64):
        if not is_exact(xp, a):
            refuse_dtype(function, a.dtype)
        a = xp.astype(a, xp.inexact_dtype(a.dtype))
    return xp.placed_alike(a)[0]


def refuse_dtype(function: str, dtype: DType) -> NoReturn:
    raise TypeError(f"{function} does not support {dtype}; convert to one of {', '.join(DTYPES)}")


def refuse_sparse(function: str, a: ArrayLike) -> None:
    libraries = map(sys.modules.get, ("scipy.sparse", "cupyx.scipy.sparse"))
    if any(sparse and sparse.issparse(a) for sparse in libraries):
        raise TypeError(f"{function} does not support sparse matrices; call toarray()")


def is_exact(xp: FrontEnd, a: Array) -> bool:
    return xp.isdtype(a.dtype, ("bool", "integral"))


def integers_promoted(xp: FrontEnd, function: str, *operands: ArrayLike) -> list[Array]:
    """Promotes integer operands, to double precision if they or any of the others ask for it."""
    arrays = [xp.as_array(function, x) for x in operands]
    real = xp.finfo(xp.inexact_dtype(*(x.dtype for x in arrays))).dtype
    return [xp.astype(x, real) if is_exact(xp, x) else x for x in arrays]


def check_batches(xp: FrontEnd, function: str, shapes: str, *operands: Array) -> None:
    try:
        xp.broadcast_shapes(*(x.shape[:-2] for x in operands))
    except ValueError:
        raise ValueError(f"{function} needs batch dimensions that broadcast, {shapes}") from None


def listed_shapes(operands: Sequence[Array]) -> str:
    *others, last = (str(tuple(x.shape)) for x in operands)
    return f"got {', '.join(others)} and {last}"


def as_square_operands(xp: FrontEnd, function: str, *given: ArrayLike) -> Sequence[Array]:
    """Checks square matrices of one order, whose batch dimensions broadcast."""
    matrices = [as_matrices(xp, function, x) for x in integers_promoted(xp, function, *given)]
    shapes, n = listed_shapes(matrices), matrices[0].shape[-1]
    if any(tuple(x.shape[-2:]) != (n, n) for x in matrices):
        raise ValueError(f"{function} needs square matrices of one order, {shapes}")
    check_batches(xp, function, shapes, *matrices)
    return xp.placed_alike(*matrices)


def real_scalar(xp: FrontEnd, value: Any) -> float:
    """NaN unless `value` is a real number or an array of one. One that is traced passes as zero."""
    if getattr(value, "ndim", None) == 0 and not isinstance(value, numbers.Number):
        if xp.is_traced(value):
            return math.nan if xp.isdtype(value.dtype, "complex floating") else 0.0
        value = value.item()
    return float(value) if isinstance(value, numbers.Real) else math.nan


def non_negative(xp: FrontEnd, name: str, value: Any) -> float:
    if not 0 <= (known := real_scalar(xp, value)) < math.inf:
        raise ValueError(f"{name} must be a finite real number >= 0, got {value!r}")
    return known
