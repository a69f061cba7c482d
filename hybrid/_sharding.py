"""Explicit mesh axes, along which JAX moves no data unless it is told to."""

import functools
from typing import Any

import jax

# For each dimension, the mesh axis or axes that it is split over, or None.
Spec = tuple[Any, ...]


def whole_matrices(a: jax.Array) -> jax.Array:
    """Gathers each matrix that is split over devices, and leaves the batch where it lies."""
    return _resharded(a, (*_spec(a)[:-2], None, None), a)


def sharded_alike(*operands: jax.Array) -> list[jax.Array]:
    """Whole matrices, with each batch dimension split as in the first operand that splits it.

    Dimensions pair up as in broadcasting. An operand that every device holds is only sliced.
    """
    chosen: dict[int, Any] = {}
    taken: set[str] = set()
    for x in operands:
        for dimension, axes in enumerate(_spec(x)[:-2], -x.ndim):
            names = set(jax.tree.leaves(axes))
            if names and dimension not in chosen and not names & taken:
                chosen[dimension] = axes
                taken |= names
    on_mesh = next((x for x in operands if any(_spec(x))), operands[0])

    def spec_for(x: jax.Array) -> Spec:
        return tuple(None if n == 1 else chosen.get(i) for i, n in enumerate(x.shape, -x.ndim))

    return [_resharded(x, spec_for(x), on_mesh) for x in operands]


def _spec(a: jax.Array) -> Spec:
    spec = tuple(jax.typeof(a).sharding.spec)
    return spec + (None,) * (a.ndim - len(spec))


def _resharded(a: jax.Array, spec: Spec, on_mesh: jax.Array) -> jax.Array:
    return a if spec == _spec(a) else _reshard(a, spec, on_mesh)


@functools.partial(jax.jit, static_argnums=1, keep_unused=True)
def _reshard(a: jax.Array, spec: Spec, on_mesh: jax.Array) -> jax.Array:
    """The caller may have set no mesh, so the devices are those of `on_mesh`."""
    mesh = jax.typeof(on_mesh).sharding.mesh
    return jax.sharding.reshard(a, jax.NamedSharding(mesh, jax.P(*spec)))
