"""Every private JAX name that the package uses.

Each is looked up when it is needed, so a JAX that lacks one loses only what needs it.
"""

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.interpreters import mlir

OLDEST_JAX, NEWEST_TESTED_JAX = (0, 10, 2), (0, 12, 2)
_OLDEST, _NEWEST = (".".join(map(str, version)) for version in (OLDEST_JAX, NEWEST_TESTED_JAX))
if jax.__version_info__ < OLDEST_JAX:
    raise ImportError(
        f"hybrid needs JAX {_OLDEST} or newer, and this is {jax.__version__}. "
        f"Run: pip install --upgrade 'jax>={_OLDEST}'"
    )

LoweringRule = Callable[..., Sequence[Any]]

_SOLVING, _INSTALLING = "solve JAX arrays", "take over JAX's own calls"
# Under jax._src: each name's module, and what hybrid needs it for.
NAMES = {
    "to_inexact_dtype": ("dtypes", _SOLVING),
    "linalg_primitive": ("lax.linalg", _SOLVING),
    "_linalg_ffi_lowering": ("lax.linalg", _SOLVING),
    "geqp3_p": ("lax.linalg", "take over JAX's geqp3"),
    "_lowerings": ("interpreters.mlir", _INSTALLING),
    "_platform_specific_lowerings": ("interpreters.mlir", _INSTALLING),
    "backends_are_initialized": ("xla_bridge", _INSTALLING),
    "_backends": ("xla_bridge", "tell whether a forked process can use JAX"),
}


class UnsupportedJax(ImportError):
    """This JAX lacks a private name."""


def find(name: str) -> Any:
    module, purpose = NAMES[name]
    try:
        return pkgutil.resolve_name(f"jax._src.{module}:{name}")
    except (ImportError, AttributeError):
        raise UnsupportedJax(
            f"hybrid cannot {purpose}: JAX {jax.__version__} has no jax._src.{module}.{name}. "
            f"hybrid is tested with JAX {_OLDEST} to {_NEWEST}. Install one of those, or a newer "
            "hybrid."
        ) from None


def require_for_installing() -> None:
    for name, (_, purpose) in NAMES.items():
        if purpose == _INSTALLING or name == "_linalg_ffi_lowering":
            find(name)


def to_inexact_dtype(dtype: Any) -> Any:
    return find("to_inexact_dtype")(dtype)


def backends_have_started() -> bool:
    return find("backends_are_initialized")()


def has_backends() -> bool:
    """The same without a lock, which a thread that a fork has left behind may hold."""
    return bool(find("_backends"))


def common_lowering(primitive: Any) -> LoweringRule | None:
    """The rule for platforms that have none of their own."""
    entry = find("_lowerings").get(primitive)
    return entry.rule if entry else None


def platform_lowering(primitive: Any, platform: str) -> LoweringRule | None:
    entry = find("_platform_specific_lowerings")[platform].get(primitive)
    return entry.rule if entry else None


def set_platform_lowering(primitive: Any, platform: str, rule: LoweringRule | None) -> None:
    """With None, the platform goes back to the common rule."""
    if rule is None:
        find("_platform_specific_lowerings")[platform].pop(primitive, None)
    else:
        mlir.register_lowering(primitive, rule, platform=platform)
