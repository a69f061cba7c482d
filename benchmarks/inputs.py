"""Matrices from the user's files, and the choice among them."""

import argparse
import fnmatch
import functools
import runpy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse


def add_name_filters(parser: argparse.ArgumentParser) -> None:
    shared: dict[str, Any] = {"nargs": "+", "metavar": "PATTERN"}
    parser.add_argument("--only", default=["*"], help="run the cases whose names match", **shared)
    parser.add_argument("--skip", default=[], help="leave out those whose names match", **shared)


def is_chosen(name: str, given: argparse.Namespace) -> bool:
    def matches(patterns: list[str]) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)

    return matches(given.only) and not matches(given.skip)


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
        matrix = scipy.io.mmread(path, spmatrix=False)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return as_inexact(matrix)


def as_inexact(matrix: Any) -> np.ndarray:
    dense = matrix.toarray() if scipy.sparse.issparse(matrix) else np.asarray(matrix)
    return dense if dense.dtype.kind in "fc" else dense.astype(np.float64)
