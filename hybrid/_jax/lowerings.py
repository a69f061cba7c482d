"""The lowerings that `install` gives to JAX's own primitives."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax.interpreters import mlir
from jax.lax.linalg import SvdAlgorithm

from hybrid._algorithms import pivoted_qr, svd
from hybrid._core.options import current, write_log
from hybrid._jax import takeover
from hybrid._jax.front_end import front_end
from hybrid._jax.private import LoweringRule
from hybrid._jax.solver import SOLVERS


def lower_eig(platform: str, stock: LoweringRule, ctx: Any, a: Any, **params: Any) -> Sequence[Any]:
    """The lowering of JAX's `eig_p` after `install`."""
    if params["implementation"] is not None:
        return declined("eig", "it names an implementation", stock)(ctx, a, **params)
    left, right = params["compute_left_eigenvectors"], params["compute_right_eigenvectors"]
    return SOLVERS["eig"].lower(platform, ctx, a, left=bool(left), right=bool(right), balance=True)


def lower_geqp3(
    platform: str, stock: LoweringRule, ctx: Any, a: Any, jpvt: Any, **params: Any
) -> Sequence[Any]:
    """The lowering of JAX's `geqp3_p` after `install`."""
    if params["use_magma"] is not None:
        return declined("pivoted_qr", "it sets use_magma", stock)(ctx, a, jpvt, **params)
    if 0 in ctx.avals_in[0].shape:
        return _lowered(pivoted_qr.geqp3_of_nothing)(ctx, a, jpvt)
    return SOLVERS["pivoted_qr"].lower(platform, ctx, a, jpvt)


def lower_qr(platform: str, stock: LoweringRule, ctx: Any, a: Any, **params: Any) -> Sequence[Any]:
    """The lowering of JAX's `qr_p` after `install`."""
    if not params["pivoting"]:
        return declined("qr", "it does not pivot", stock)(ctx, a, **params)
    if params["use_magma"] is not None:
        # JAX's rule binds geqp3_p, which is declined in its turn.
        return stock(ctx, a, **params)
    mode = "full" if params["full_matrices"] else "economic"
    return _lowered(pivoted_qr.factor.primal, mode=mode, pivoting=True)(ctx, a)


def lower_hessenberg(platform: str, stock: LoweringRule, ctx: Any, a: Any) -> Sequence[Any]:
    """The lowering of JAX's `hessenberg_p` after `install`."""
    return SOLVERS["hessenberg"].lower(platform, ctx, a, packed=True)


def lower_schur(
    platform: str, stock: LoweringRule, ctx: Any, a: Any, **params: Any
) -> Sequence[Any]:
    """The lowering of JAX's `schur_p` after `install`."""
    if params["sort_eig_vals"]:
        raise NotImplementedError("JAX's schur cannot sort; use hybrid.schur(a, sort=...)")
    return SOLVERS["schur"].lower(platform, ctx, a, vectors=bool(params["compute_schur_vectors"]))


def lower_svd(platform: str, stock: LoweringRule, ctx: Any, a: Any, **params: Any) -> Sequence[Any]:
    """The lowering of JAX's `svd_p` after `install`."""
    (matrices,) = ctx.avals_in
    if reason := _why_svd_is_not_ours(platform, matrices, params):
        return declined("svd", reason, stock)(ctx, a, **params)
    wanted: dict[str, Any] = {name: bool(params[name]) for name in ("full_matrices", "compute_uv")}
    if 0 in matrices.shape:
        return _lowered(svd.of_nothing, **wanted)(ctx, a)
    return SOLVERS["svd"].lower(platform, ctx, a, **wanted)


def _why_svd_is_not_ours(platform: str, a: Any, params: dict[str, Any]) -> str | None:
    algorithm = params.get("algorithm")
    if params["subset_by_index"] is not None:
        return "it sets subset_by_index"
    if algorithm not in (None, SvdAlgorithm.DEFAULT):
        # On ROCm, JAX has rocSOLVER's.
        is_ours = algorithm == SvdAlgorithm.DIVIDE_AND_CONQUER and platform != "rocm"
        return None if is_ours else "it names an algorithm that JAX has"
    chosen = dict(current()).get("backend", "auto")
    backend = platform if chosen == "auto" else chosen
    if takeover.is_faster_than_jax(backend, "svd", a.dtype.name, a.shape):
        return None
    return f"the tuning table does not say that we are faster on {backend}"


def declined(operation: str, reason: str, stock: LoweringRule) -> LoweringRule:
    """JAX's own rule, with a line in the log."""

    def rule(ctx: Any, *operands: Any, **params: Any) -> Sequence[Any]:
        a = ctx.avals_in[0]
        write_log(f"left to JAX: {operation} {a.dtype} {'x'.join(map(str, a.shape))}: {reason}")
        return stock(ctx, *operands, **params)

    return rule


def _lowered(algorithm: Callable[..., Any], **static: Any) -> LoweringRule:
    function = functools.partial(algorithm, front_end(), **static)
    return mlir.lower_fun(function, multiple_results=True)
