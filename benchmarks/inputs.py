"""Matrices from the user's files."""

import functools
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse


@functools.cache
def python_names(path: Path) -> dict[str, Any]:
    """Runs a Python file, once, and returns what it defines."""
    if not path.is_file():
        raise ValueError(f"{path}: no such file")
    return runpy.run_path(str(path))


def matrix_market_files(folder: Path) -> dict[str, Path]:
    """The folder's .mtx and .mtx.gz files by name."""
    if not folder.is_dir():
        raise ValueError(f"{folder}: no such folder")
    paths = sorted(p for p in folder.iterdir() if p.name.lower().endswith((".mtx", ".mtx.gz")))
    if not paths:
        raise ValueError(f"{folder}: holds no .mtx file")
    return {path.name[: path.name.lower().rindex(".mtx")]: path for path in paths}


def read_matrix_market(path: Path) -> np.ndarray:
    try:
        matrix = scipy.io.mmread(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return as_inexact(matrix)


def as_inexact(matrix: Any) -> np.ndarray:
    dense = matrix.toarray() if scipy.sparse.issparse(matrix) else np.asarray(matrix)
    return dense if dense.dtype.kind in "fc" else dense.astype(np.float64)
