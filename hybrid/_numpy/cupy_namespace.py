"""CuPy's namespace of the array API, mended where the algorithms need more."""

from typing import Any

import array_api_compat.cupy
import cupy
import numpy as np

from hybrid._numpy import namespace

astype, broadcast_shapes, finfo = namespace.astype, np.broadcast_shapes, np.finfo


def __getattr__(name: str) -> Any:
    return getattr(array_api_compat.cupy, name)


def clip(a: cupy.ndarray, least: Any, most: Any) -> cupy.ndarray:
    return cupy.minimum(cupy.maximum(a, least), most)


def where(condition: cupy.ndarray | bool, a: Any, b: Any) -> cupy.ndarray:
    return cupy.where(cupy.asarray(condition), a, b)


def triu(a: cupy.ndarray) -> cupy.ndarray:
    rows, columns = map(cupy.arange, a.shape[-2:])
    return cupy.where(rows[:, None] <= columns, a, a.dtype.type(0))


class linalg:
    diagonal = namespace.linalg.diagonal

    @staticmethod
    def vector_norm(a: cupy.ndarray, *, axis: int, keepdims: bool = False) -> cupy.ndarray:
        return cupy.sqrt((a.conj() * a).real.sum(axis, keepdims=keepdims))

    @staticmethod
    def matrix_norm(a: cupy.ndarray, *, keepdims: bool) -> cupy.ndarray:
        return cupy.sqrt((a.conj() * a).real.sum((-2, -1), keepdims=keepdims))
