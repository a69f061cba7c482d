"""Replaces the kernels of PyTorch's own eig and SVD. Their derivatives and other rules stay."""

import functools
import math
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

import _hybrid_native as native
from hybrid._core import backends, options, tuning
from hybrid._torch import kernel, private

_DISPATCH_KEYS = {"cpu": "CPU"}
if torch.backends.cuda.is_built():
    _DISPATCH_KEYS[kernel.GPU_BACKEND] = "CUDA"

_lock = threading.Lock()
_libraries: dict[str, torch.library.Library] = {}


def install(platforms: Iterable[str] | str = ("gpu",)) -> None:
    """Makes PyTorch's own eig and SVD use hybrid's solvers, in the whole process.

    This reaches code that you don't own: `torch.linalg.eig` and `eigvals`, and where the tuning
    table says that we are faster, `svd` and all that is built on it. They keep PyTorch's
    derivatives, and raise for NaN or Inf. A call with `out=` or a `driver` stays PyTorch's.

    Args:
        platforms: any of "cpu", "cuda", "rocm", "gpu" and "all". They add to those of earlier
            calls.
    """
    names = backends.expand_platforms([platforms] if isinstance(platforms, str) else platforms)
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key in {_DISPATCH_KEYS[x] for x in names if x in _DISPATCH_KEYS} - set(_libraries):
            library = _libraries[key] = torch.library.Library("aten", "IMPL")
            for name, ours in _KERNELS.items():
                stock = torch.library.get_kernel(f"aten::{name}", key)
                rerouted = torch.compiler.disable(functools.partial(_rerouted, ours, stock))
                library.impl(name, rerouted, key, with_keyset=True)


def uninstall() -> None:
    """Gives PyTorch its own solvers back, on every platform."""
    with _lock:
        while _libraries:
            private.unregister(_libraries.popitem()[1])


def _rerouted(
    ours: Callable[..., Any], stock: Any, keys: Any, a: Tensor, *args: Any, **kwargs: Any
) -> Any:
    """PyTorch keeps what has nothing to solve, and what it refuses, so its errors stay the same."""
    is_solvable = a.ndim >= 2 and a.numel() > 0 and kernel.name_of(a.dtype) in tuning.DTYPES
    results = ours(a, *args, **kwargs) if is_solvable else None
    return stock.call_boxed(keys, a, *args, **kwargs) if results is None else results


def _eig(a: Tensor) -> tuple[Tensor, Tensor] | None:
    if a.shape[-2] != a.shape[-1]:
        return None
    w, v = _solved("eig", a, {"right": True})
    return w, _in_pytorchs_layout(v)


def _eigvals(a: Tensor) -> Tensor | None:
    return _solved("eig", a, {"right": False})[0] if a.shape[-2] == a.shape[-1] else None


def _svd(
    a: Tensor, full_matrices: bool = False, compute_uv: bool = True, *, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor] | None:
    if driver is not None or not _is_faster_at_svd(a):
        why = "it names a driver" if driver else "the tuning table does not say that we are faster"
        shape = "x".join(map(str, a.shape))
        options.write_log(f"left to PyTorch: svd {kernel.name_of(a.dtype)} {shape}: {why}")
        return None
    s, *vectors = _solved("svd", a, {"full_matrices": full_matrices, "compute_uv": compute_uv})
    if not compute_uv:
        return a.new_empty(0), s, a.new_empty(0)
    return vectors[0], s, _in_pytorchs_layout(vectors[1])


_KERNELS: dict[str, Callable[..., Any]] = {
    "linalg_eig": _eig,
    "_linalg_eigvals": _eigvals,
    "_linalg_svd": _svd,
}


def _is_faster_at_svd(a: Tensor) -> bool:
    """PyTorch calls the vendor's solvers that JAX does, so the same rules hold."""
    *batch, m, n = a.shape
    chosen = options.for_the_core({})[0]
    backend = kernel.GPU_BACKEND if a.is_cuda else "cpu" if chosen == "auto" else chosen
    size, count, entries = ((x, x) for x in (min(m, n), math.prod(batch), m * n))
    tuning.load()
    return native.is_faster_than_jax(backend, "svd", kernel.name_of(a.dtype), size, count, entries)


def _solved(operation: str, a: Tensor, attributes: dict[str, bool]) -> list[Tensor]:
    results = kernel.solve(operation, [a], attributes)
    # Callers expect an error. PyTorch's own `eigvals` cannot be left to raise it: it may crash.
    if results[0].isnan().any():
        raise torch.linalg.LinAlgError(
            f"torch.linalg.{operation}: the input should not contain infs or NaNs"
        )
    return results


def _in_pytorchs_layout(vectors: Tensor) -> Tensor:
    """Compiled programs and calls of `view` rely on it."""
    return vectors.contiguous() if vectors.is_cuda else vectors
