"""What each target's saved program computes, and which parts of its results are unique.

A case must not change once its file is saved. A target needs none if `plain_case` will do.
"""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

import _hybrid_native as native
import hybrid
from hybrid._jax.solver import SOLVERS
from tests.support.core_calls import each_choice_of_flags, operands_for
from tests.support.matrices import gaussian, haar

DATA = Path(__file__).with_name("data")
DTYPES = (np.float64, np.complex64)
# Options are attributes too.
OPTIONS = {"method": "panel", "host_threads": 2, "log": False, "parameters": {"panel_width": 2}}


@dataclasses.dataclass
class Case:
    """A program makes each call with operands of each dtype, the last call under OPTIONS."""

    operands: Callable  # from a dtype to a batch of two problems
    calls: list[Callable]
    # From one problem's results to what any correct solver gives.
    invariants: Callable = lambda *results: results

    def inputs(self):
        return [x for dtype in DTYPES for x in self.operands(dtype)]

    def program(self, *inputs):
        count, results = len(inputs) // len(DTYPES), []
        for start in range(0, len(inputs), count):
            operands = inputs[start : start + count]
            results += [call(*operands) for call in self.calls]
            with hybrid.options(**OPTIONS):
                results.append(self.calls[0](*operands))
        return tuple(map(tuple, results))


def dense(*shape):
    return lambda dtype: [gaussian((2, *shape), dtype)]


def triangular(n, dtype, seed=0):
    """Its eigenvalues are near 2, 4, 6 and so on."""
    return (np.triu(gaussian((2, n, n), dtype, seed)) / 4 + np.diag(2 + 2 * np.arange(n))).astype(
        dtype
    )


def shifted(n, dtype):
    """Complex and dense, with eigenvalues near 2."""
    a = gaussian((2, n, n), complex) / 4 + 2 * np.eye(n)
    return a.astype(np.result_type(dtype, 1j))


def unbalanced(dtype):
    return np.array([[[0, 2**20], [1, 0]], [[1, 2], [2, 1]]], dtype)


def near_the_cut(dtype):
    """t, z and a. If they are complex, only rounding puts the first eigenvalue below the axis."""
    w = np.array([-1 - 1e-9j, -2 - 0.1j, 3]) if dtype == np.complex64 else np.array([-1, -2, 3])
    t, z = np.diag(w).astype(dtype), haar(3, dtype)
    return [np.stack([x, x]) for x in (t, z, z @ t @ z.conj().T)]


# Only saved programs call this target.
triangular_sqrt = SOLVERS["triangular_sqrt"]


def variants(solver, *attributes):
    return [functools.partial(solver, **each) for each in attributes]


def ascending(values):
    """An order that rounding cannot change, and that parts conjugate pairs."""
    return np.argsort((values * np.exp(0.7j)).real)


def of_eig(w, *vectors):
    return [x[..., ascending(w)] for x in (w, *vectors)]


def of_hessenberg(h, q=None):
    """The phase of the last row and column is free."""
    if q is not None and q.ndim == 1:  # Packed reflectors, and their tau.
        identity = np.eye(len(h))
        vectors = (np.tril(h, -2) + np.eye(len(h), k=-1)).T
        steps = [identity - tau * np.outer(v, v.conj()) for tau, v in zip(q, vectors, strict=False)]
        h, q = np.triu(h, -1), np.linalg.multi_dot(steps)
    return [h[:-1, :-1], abs(h), *([] if q is None else [q[:, :-1], q @ h @ q.conj().T])]


def of_schur(t, z=None):
    w = np.linalg.eigvals(t)
    zeros = np.tril(t, -1 if np.iscomplexobj(t) else -2)
    return [w[ascending(w)], zeros, *([] if z is None else [z @ t @ z.conj().T, z @ z.conj().T])]


def of_truncated_qr(packed, jpvt, tau):
    steps = len(tau)
    return packed[:, :steps], packed[:steps, np.argsort(jpvt)], jpvt[:steps], tau


def of_svd(s, u=None, vh=None):
    if u is None:
        return [s]
    k = len(s)
    return s, abs(u[:, :k]), u[:, :k] * s @ vh[:k], u.conj().T @ u, vh @ vh.conj().T


def pencil(dtype):
    return [gaussian((2, 4, 4), dtype, seed) for seed in (0, 1)]


def of_generalized_eig(alpha, beta, *vectors):
    return of_eig(alpha / beta, *vectors)


def of_qz(s, t, q, z, alpha, beta):
    products = [q @ s @ z.conj().T, q @ t @ z.conj().T, q @ q.conj().T, z @ z.conj().T]
    return [*of_eig(alpha / beta), np.tril(s, -2), np.tril(t, -1), *products]


def reflectors(dtype):
    packed, tau = np.linalg.qr(gaussian((2, 5, 3), dtype), "raw")
    return packed.mT, tau


def for_each(values):
    return np.array([values, values[::-1]], np.int32)


CASES = {
    "eig": Case(
        dense(4, 4),
        variants(
            SOLVERS["eig"],
            {"left": True, "right": True, "balance": True},
            {"left": True, "right": False, "balance": False},
            {"left": False, "right": False, "balance": True},
        ),
        of_eig,
    ),
    "hessenberg": Case(
        dense(4, 4),
        [
            *variants(SOLVERS["hessenberg"], {"vectors": True}, {"vectors": False}),
            jax.lax.linalg.hessenberg,
        ],
        of_hessenberg,
    ),
    "schur": Case(
        dense(4, 4), variants(SOLVERS["schur"], {"vectors": True}, {"vectors": False}), of_schur
    ),
    "reorder_schur": Case(
        lambda dtype: [
            triangular(4, dtype),
            np.stack([haar(4, dtype)] * 2),
            for_each([0, 1, 0, 1]),
        ],
        [SOLVERS["reorder_schur"]],
        lambda t, z: [np.diag(t), abs(t), abs(z), z @ t @ z.conj().T],
    ),
    "triangular_sylvester": Case(
        lambda dtype: [
            gaussian((2, 4, 3), dtype),
            triangular(4, dtype, 1),
            triangular(3, dtype, 2),
        ],
        [SOLVERS["triangular_sylvester"]],
    ),
    "triangular_sqrt": Case(lambda dtype: [triangular(4, dtype)], [triangular_sqrt]),
    "balance": Case(
        lambda dtype: [unbalanced(dtype)], [SOLVERS["balance"]], lambda e: [np.diff(e)]
    ),
    "on_cut": Case(near_the_cut, [SOLVERS["on_cut"]]),
    "sided_sqrt": Case(
        lambda dtype: [
            triangular(4, dtype) * (-1 - 0.5j if dtype == np.complex64 else 1),
            for_each([0, 0, 1, 1]),
        ],
        [SOLVERS["sided_sqrt"]],
    ),
    "unbalanced_sylvester": Case(
        lambda dtype: [
            *(gaussian((2, 4, 3), np.result_type(dtype, 1j), seed) for seed in (0, 1)),
            shifted(4, dtype),
            shifted(3, dtype),
            np.int32([0, 1]),
        ],
        [SOLVERS["unbalanced_sylvester"]],
    ),
    "unbalanced_sqrt": Case(
        lambda dtype: [shifted(4, dtype), np.int32([1, 0])],
        [SOLVERS["unbalanced_sqrt"]],
        lambda x, u, z: [x, *of_schur(u, z)],
    ),
    "generalized_eig": Case(
        pencil,
        variants(
            SOLVERS["generalized_eig"],
            {"left": True, "right": True, "balance": True},
            {"left": False, "right": False, "balance": False},
        ),
        of_generalized_eig,
    ),
    "qz": Case(pencil, [SOLVERS["qz"]], of_qz),
    "reorder_qz": Case(
        lambda dtype: [
            triangular(4, dtype),
            triangular(4, dtype, 1)[..., ::-1, ::-1].mT,
            *[np.stack([haar(4, dtype)] * 2)] * 2,
            for_each([0, 1, 0, 1]),
        ],
        [SOLVERS["reorder_qz"]],
        lambda *results: [results[4] / results[5], *of_qz(*results)],
    ),
    "pivoted_qr": Case(
        lambda dtype: [gaussian((2, 5, 4), dtype), for_each([0, 0, 1, 0])], [SOLVERS["pivoted_qr"]]
    ),
    "truncated_qr": Case(
        dense(5, 4),
        variants(SOLVERS["truncated_qr"], {"steps": 2, "rtol": 1e-3}),
        of_truncated_qr,
    ),
    "form_q": Case(reflectors, variants(SOLVERS["form_q"], {"full": False}, {"full": True})),
    "leading_conditions": Case(
        lambda dtype: [triangular(4, dtype)], [SOLVERS["leading_conditions"]]
    ),
    "svd": Case(
        dense(5, 3),
        variants(
            SOLVERS["svd"],
            {"full_matrices": True, "compute_uv": True},
            {"full_matrices": False, "compute_uv": True},
            {"full_matrices": False, "compute_uv": False},
        ),
        of_svd,
    ),
}


def plain_case(operation):
    """From the core's description, for a target whose results are unique."""
    return Case(
        lambda dtype: operands_for(operation, dtype, 4, 3, (2,)),
        variants(SOLVERS[operation], *each_choice_of_flags(operation)),
    )


CASES |= {name: plain_case(name) for name in native.OPERATIONS if name not in CASES}


def file_of(operation):
    """It holds the inputs, the outputs, and the bytes of a program for each platform."""
    return DATA / f"hybrid_{operation}_v1.npz"


def saved_program(operation, platform):
    with np.load(file_of(operation)) as arrays:
        return jax.export.deserialize(bytearray(arrays[platform]))


def saved_arrays(operation, kind):
    """The "input" or "output" arrays, which all platforms share."""
    with np.load(file_of(operation)) as arrays:
        return [arrays[name] for name in arrays.files if name.startswith(kind)]


def assert_matches_saved(operation, results):
    """Order, signs and last bits may differ between machines and methods."""
    expected = jax.tree.unflatten(jax.tree.structure(results), saved_arrays(operation, "output"))
    invariants = CASES[operation].invariants
    for found, saved in zip(results, expected, strict=True):
        assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in saved]
        exact = np.issubdtype(saved[0].dtype, np.integer)
        tolerance = 0 if exact else 1000 * np.finfo(saved[0].dtype).eps
        for member in range(2):
            both = (invariants(*(np.asarray(x)[member] for x in side)) for side in (found, saved))
            for x, y in zip(*both, strict=True):
                np.testing.assert_allclose(x, y, tolerance, tolerance, equal_nan=False)
