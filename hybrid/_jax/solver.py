"""For each operation, a primitive that lowers to its FFI target."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

import _hybrid_native as native
from hybrid._algorithms.inputs import refuse_dtype
from hybrid._core import backends, tuning
from hybrid._core.options import Options, current
from hybrid._jax import fork, platforms, private, room
from hybrid._jax.options import as_attributes


class Solver:
    """A primitive for the target `hybrid_<operation>_v1`, on every platform.

    It takes leading batch dimensions, which may be mapped, sharded or symbolic. Matrices reach
    the handler column-major. Derivatives are left to a `jax.custom_jvp` around it.
    The core describes the operation: its operands, its attributes, and its results' shapes.
    """

    def __init__(self, operation: str) -> None:
        self._operation = native.operation(operation)

    @functools.cached_property
    def primitive(self) -> Any:
        ranks = [len(sizes) for sizes in self._operation.operands.values()]
        primitive = private.find("linalg_primitive")(
            self._dtypes,
            [{np.floating, np.complexfloating, np.integer}] * len(ranks),
            ranks,
            lambda *shapes, options, **attributes: self._shapes(*shapes, **attributes),
            f"hybrid_{self._operation.name}",
            multiple_results=True,
            require_same=False,
        )
        for platform in backends.PLATFORMS:
            rule = functools.partial(self.lower, platform)
            private.set_platform_lowering(primitive, platform, rule)
        return primitive

    def _dtypes(self, *operands: Any, options: object, **attributes: Any) -> list[np.dtype]:
        names = self._operation.result_dtypes(operands[0].dtype.name, attributes)
        return [np.dtype(name) for name in names]

    def _shapes(self, *shapes: tuple[Any, ...], **attributes: Any) -> list[tuple[Any, ...]]:
        """From the operands' shapes to the results', all without batch dimensions."""
        return self._operation.result_shapes(shapes, attributes, jax.core.min_dim, jax.core.max_dim)

    def __call__(
        self, *operands: jax.Array, options: Options | None = None, **attributes: Any
    ) -> list[jax.Array]:
        """Solves. A derivative rule, which JAX may trace later, passes the call's `options`."""
        options = current() if options is None else options
        return self.primitive.bind(*operands, options=options, **attributes)

    def lower(
        self,
        platform: str,
        ctx: Any,
        *operands: Any,
        options: Options | None = None,
        **attributes: Any,
    ) -> Sequence[Any]:
        """Emits the call. Also lowers a JAX primitive with the same operands and results."""
        fork.check_usable()
        if (dtype := ctx.avals_in[0].dtype).name not in tuning.DTYPES:
            refuse_dtype(f"hybrid_{self._operation.name}", dtype)
        settings = as_attributes(current() if options is None else options)
        platforms.check_can_run(platform, settings.get("backend", platform))
        tuning.load()
        room.check(platform, self._operation.name, ctx, settings | attributes)
        rule = private.find("_linalg_ffi_lowering")(self._operation.target)
        return rule(ctx, *operands, **settings, **attributes)


SOLVERS = {operation: Solver(operation) for operation in native.OPERATIONS}
