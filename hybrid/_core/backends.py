"""Finds the back ends, and says what to install for those that are missing."""

import functools
import importlib.metadata
from collections.abc import Iterable

import _hybrid_native as native
from hybrid._core import cuda

# A back end has the name of the JAX platform that it serves.
GPU_PLATFORMS = ("cuda", "rocm", "oneapi")
PLATFORMS = ("cpu", *GPU_PLATFORMS)


class BackendError(RuntimeError):
    """A back end is missing or does not load. The message says what to install."""


def expand_platforms(names: Iterable[str]) -> tuple[str, ...]:
    """Spells out "gpu" and "all"."""
    groups = {name: (name,) for name in PLATFORMS} | {"gpu": GPU_PLATFORMS, "all": PLATFORMS}
    platforms: list[str] = []
    for name in names:
        if name not in groups:
            raise ValueError(f"unknown platform {name!r}; choose from {', '.join(groups)}")
        platforms += groups[name]
    return tuple(dict.fromkeys(platforms))


def how_to_install(name: str, flags: str = "") -> str:
    if name == "cuda" and cuda.is_on_12():
        return cuda.ADVICE_FOR_12
    plugin = "" if name == "cpu" else f" ./plugins/{name}"
    from_git = "" if name == "cpu" else f" 'git+<URL>#subdirectory=plugins/{name}'"
    return (
        f"In a checkout of hybrid, run `pip install {flags}.{plugin}`; "
        f"or, with its git URL, `pip install {flags}'git+<URL>'{from_git}`."
    )


def _load(name: str) -> native.Backend:
    if name == "cpu":
        return native.host_backend()
    entry_point = next(iter(_plugins().select(name=name)), None)
    if entry_point is None:
        raise BackendError(f"hybrid's {name} plugin is not installed. {how_to_install(name)}")
    try:
        return native.load_backend(entry_point.load().library_path())
    except native.PluginMismatch as error:
        raise BackendError(
            f"hybrid's {name} plugin and its core come from different sources ({error}). "
            f"Install both again. {how_to_install(name, '--force-reinstall --no-deps ')}"
        ) from error
    except Exception as error:  # Whatever a plugin does, JAX and the other back ends must start.
        message = f"hybrid's {name} plugin does not load: {error}"
        # CUDA 12's plugin depends on no cuBLAS, and itself says where to get one.
        if not ("cuBLAS" in message and cuda.is_on_12()):
            message += f"\nInstall it again with its dependencies. {how_to_install(name)}"
        raise BackendError(message) from error


@functools.cache
def _plugins() -> importlib.metadata.EntryPoints:
    return importlib.metadata.entry_points(group="hybrid.backends")


@functools.cache
def discover() -> dict[str, native.Backend | BackendError]:
    """Each back end, or why it cannot be used. Touches no device."""
    found: dict[str, native.Backend | BackendError] = {}
    for name in PLATFORMS:
        try:
            found[name] = _load(name)
        except BackendError as error:
            found[name] = error
    return found


def is_installed(name: str) -> bool:
    return name == "cpu" or name in _plugins().names


def require(name: str) -> native.Backend:
    backend = discover()[name]
    if isinstance(backend, BackendError):
        raise BackendError(str(backend)) from backend.__cause__
    return backend
