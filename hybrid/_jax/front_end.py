"""What the algorithms ask of JAX."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from hybrid._algorithms.front_end import (
    Array,
    ArrayLike,
    DType,
    FrontEnd,
    MemberStep,
    TriangularSolve,
    differentiable,
)
from hybrid._algorithms.inputs import refuse_sparse
from hybrid._core.options import Options, current
from hybrid._jax import fork, sharding
from hybrid._jax.modes import in_any_mode
from hybrid._jax.private import to_inexact_dtype
from hybrid._jax.solver import SOLVERS

Static = tuple[tuple[str, Any], ...]

_MOST_FOLDED_ENTRIES = 64 * 64


class Jax(FrontEnd[jax.Array]):
    """It holds the options of its call, since JAX may trace a derivative rule later."""

    namespace = jnp

    def __init__(self, options: Options = ()) -> None:
        self.options = options

    def enter(self, algorithm: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return algorithm(front_end(), *args, **kwargs)

    def as_array(self, function: str, a: ArrayLike) -> jax.Array:
        fork.check_usable()
        refuse_sparse(function, a)
        array = jnp.asarray(a)
        if isinstance(a, np.ndarray) and a.dtype.kind in "fc" and array.itemsize < a.itemsize:
            warnings.warn(
                f"JAX rounds the {a.dtype} input of {function} to {array.dtype}. To keep its "
                'digits, call jax.config.update("jax_enable_x64", True), or use hybrid.numpy.',
                RuntimeWarning,
                stacklevel=1,
            )
        return self.barrier(array) if _may_be_large_constant(array) else array

    @in_any_mode
    def inexact_dtype(self, *dtypes: DType) -> DType:
        return jnp.result_type(*map(to_inexact_dtype, dtypes))

    def is_traced(self, value: Any) -> bool:
        return isinstance(value, jax.core.Tracer) or jax.export.is_symbolic_dim(value)

    def shorter(self, m: int, n: int) -> int:
        return jax.core.min_dim(m, n)

    def placed_alike(self, *operands: Array) -> Sequence[Array]:
        if len(operands) == 1:
            return [sharding.whole_matrices(*operands)]
        return sharding.sharded_alike(*operands)

    def core(self, operation: str, *operands: Array, **attributes: Any) -> list[Array]:
        return SOLVERS[operation](*operands, options=self.options, **attributes)

    def product(self, *factors: Array) -> Array:
        return sharding.product(*factors)

    def solve(self, a: Array, b: Array) -> Array:
        return jnp.linalg.solve(a, b)

    def lower_solver_for(self, b: Array) -> TriangularSolve:
        return sharding.lower_solver_for(b)

    def solve_upper_from_right(self, t: Array, b: Array) -> Array:
        return lax.linalg.triangular_solve(t, b, left_side=False, lower=False)

    def max(self, a: Array, **along: Any) -> Array:
        return _keeping_nan(jnp.max, a, **along)

    def min(self, a: Array, **along: Any) -> Array:
        return _keeping_nan(jnp.min, a, **along)

    def complex(self, real: Array, imaginary: Array) -> Array:
        return lax.complex(real, imaginary)

    def bit_cast(self, a: Array, dtype: DType) -> Array:
        return lax.bitcast_convert_type(a, dtype)

    def positions(self, shape: tuple[int, ...], axis: int) -> Array:
        return lax.broadcasted_iota(jnp.int32, shape, len(shape) + axis)

    def take_columns(self, a: Array, p: Array) -> Array:
        return jnp.take_along_axis(a, p[..., None, :], axis=-1, mode="promise_in_bounds")

    def each(self, f: Callable[[Array], Array], points: Array, dtype: DType) -> Array:
        return jnp.vectorize(f)(points)

    def with_slopes(
        self, f: Callable[[Array], Array], points: Array, needed: Callable[[], Array] | None = None
    ) -> tuple[Array, Array]:
        return jnp.vectorize(lambda z: jax.jvp(f, (z,), (jnp.ones_like(z),)))(points)

    def over_batches(self, function: Callable[..., Any], signature: str, *operands: Array) -> Any:
        with jax.numpy_rank_promotion("allow"):
            return jnp.vectorize(function, signature=signature)(*operands)

    def choose(self, holds: Array, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return lax.cond(holds, then, otherwise)

    def repaired(self, needed: Array, repair: Callable[[], Any], usual: Any) -> Any:
        def merged() -> Any:
            return jax.tree.map(functools.partial(jnp.where, needed), repair(), usual)

        return lax.cond(_anywhere(needed), merged, lambda: usual)

    def iterate(self, count: int, step: Callable[[Array, Array], Array], state: Array) -> Array:
        # Reverse mode needs a count that is known.
        end = jnp.int32(count) if self.is_traced(count) else np.int32(count)
        return lax.fori_loop(np.int32(0), end, step, state)

    def iterate_members(self, most: int, step: MemberStep, going: Array, state: Any) -> Any:
        return lax.while_loop(
            lambda carry: (carry[0] < most) & _anywhere(carry[1]),
            lambda carry: (carry[0] + 1, *self.step_members(step, *carry[1:])),
            (jnp.int32(0), going, state),
        )[2]

    def run_compiled(self, function: Callable[..., Any], /, *arrays: Any, **static: Any) -> Any:
        # An empty operand is unused, but still names the devices.
        has_empty = any(0 in getattr(x, "shape", ()) for x in arrays)
        return _jitted(function, has_empty)(self, tuple(static.items()), *arrays)

    def barrier(self, a: Array) -> Array:
        return lax.optimization_barrier(a)

    def run_with_rule(self, function: differentiable, /, *arrays: Any, **static: Any) -> Any:
        return _with_jvp(function)(self, tuple(static.items()), *arrays)

    def stop_gradient(self, arrays: Any) -> Any:
        return lax.stop_gradient(arrays)

    def linear_solve(
        self,
        apply: Callable[[Array], Array],
        b: Array,
        solve: Callable[[Array], Array],
        solve_transposed: Callable[[Array], Array],
    ) -> Array:
        return lax.custom_linear_solve(
            apply,
            b,
            solve=in_any_mode(lambda _, c: solve(c)),
            transpose_solve=in_any_mode(lambda _, c: solve_transposed(c)),
        )

    def with_transpose(
        self, x: Array, apply: Callable[[Array], Array], transposed: Callable[[Array], Array]
    ) -> Array:
        # Unlike `linear_call`, a solve has a rule for every transformation. Its operator is unused.
        return self.linear_solve(lambda x: x, x, apply, transposed)


def _may_be_large_constant(a: jax.Array) -> bool:
    """XLA would work on it while it compiles, which takes minutes at order 2048."""
    if jax.export.is_symbolic_dim(a.size) or a.size <= _MOST_FOLDED_ENTRIES:
        return False
    # Outside a trace this does nothing. Within one it turns even a concrete array into a tracer.
    return isinstance(lax.stop_gradient(a), jax.core.Tracer)


def _keeping_nan(extremum: Callable[..., jax.Array], a: jax.Array, **along: Any) -> jax.Array:
    """On the CPU, JAX before 0.12.1 passes over the NaNs of a large array."""
    found = extremum(a, **along)
    if not jnp.issubdtype(a.dtype, jnp.floating):
        return found
    return jnp.where(jnp.any(jnp.isnan(a), **along), jnp.nan, found)


@jax.custom_batching.custom_vmap
def _anywhere(flags: jax.Array) -> jax.Array:
    """It looks along `vmap`'s axes too, since a condition that is mapped takes both branches."""
    return jnp.any(flags)


_anywhere.def_vmap(lambda size, mapped, flags: (_anywhere(flags), False))

_under = functools.cache(Jax)


def front_end() -> Jax:
    """The one for this thread's options. Compiled programs are cached by its identity."""
    return _under(current())


def _by_position(function: Callable[..., Any]) -> Callable[..., Any]:
    def positional(xp: Jax, static: Static, *arrays: Any) -> Any:
        return function(xp, *arrays, **dict(static))

    positional.__name__ = function.__name__  # Programs and profiles show it.
    return in_any_mode(positional)


@functools.cache
def _jitted(function: Callable[..., Any], keep_unused: bool) -> Callable[..., Any]:
    return jax.jit(_by_position(function), static_argnums=(0, 1), keep_unused=keep_unused)


@functools.cache
def _with_jvp(function: differentiable) -> Callable[..., Any]:
    @in_any_mode
    def jvp(xp: Jax, static: Static, primals: Any, tangents: Any) -> tuple[Any, Any]:
        if function.skips_zeros:
            tangents = jax.tree.map(lambda x: None if type(x) is SymbolicZero else x, tangents)
        results, moves = function.rule(xp, primals, tangents, **dict(static))
        return results, jax.tree.map(
            lambda x, dx: zero_from_primal(x) if dx is None else dx, results, moves
        )

    custom = jax.custom_jvp(_by_position(function.primal), nondiff_argnums=(0, 1))
    custom.defjvp(jvp, symbolic_zeros=function.skips_zeros)
    return custom
