"""NumPy's namespace of the array API, with shorter ways to what the algorithms call most.

On small matrices, the general functions' Python code takes longer than the core's solve.
"""

from typing import Any

import array_api_compat.numpy
import numpy as np
from numpy.typing import DTypeLike, NDArray

arange, finfo, matmul, zeros_like = np.arange, np.finfo, np.matmul, np.zeros_like
# Unlike the standard's, these need an `axis`.
sum, max = np.add.reduce, np.maximum.reduce
all, any = np.logical_and.reduce, np.logical_or.reduce


def __getattr__(name: str) -> Any:
    return getattr(array_api_compat.numpy, name)


def astype(a: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    return a.astype(dtype, copy=False)


def clip(a: NDArray[Any], least: Any, most: Any) -> NDArray[Any]:
    return np.minimum(np.maximum(a, least), most)


def roll(a: NDArray[Any], shift: int, *, axis: int) -> NDArray[Any]:
    return a.take(np.arange(-shift, a.shape[axis] - shift), axis, mode="wrap")


def triu(a: NDArray[Any]) -> NDArray[Any]:
    rows, columns = map(np.arange, a.shape[-2:])
    return np.where(rows[:, None] <= columns, a, 0)


class linalg:
    vector_norm = np.linalg.vector_norm

    @staticmethod
    def diagonal(a: NDArray[Any]) -> NDArray[Any]:
        return a.diagonal(0, -2, -1)

    @staticmethod
    def matrix_norm(a: NDArray[Any], *, keepdims: bool) -> NDArray[Any]:
        return np.sqrt((a.conj() * a).real.sum((-2, -1), keepdims=keepdims))
