"""Finds the back ends, and says what to install for those that are missing."""

import functools
import importlib.metadata
import warnings
from collections.abc import Iterable
from pathlib import Path

import jax
import jaxlib.version

import _hybrid_native as native

# A back end has the name of the JAX platform that it serves.
GPU_PLATFORMS = ("cuda", "rocm", "oneapi")
PLATFORMS = ("cpu", *GPU_PLATFORMS)

_DRIVER_FILES = {"cuda": Path("/dev/nvidiactl"), "rocm": Path("/dev/kfd")}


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


def _how_to_install(name: str, flags: str = "") -> str:
    plugin = "" if name == "cpu" else f" ./plugins/{name}"
    from_git = "" if name == "cpu" else f" 'git+<URL>#subdirectory=plugins/{name}'"
    return (
        f"In a checkout of hybrid, run `pip install {flags}.{plugin}`; "
        f"or, with its git URL, `pip install {flags}'git+<URL>'{from_git}`."
    )


def _check_jaxlib() -> None:
    """A handler with newer FFI headers than jaxlib's would stop JAX itself from starting."""
    built_with = tuple(int(part) for part in native.JAXLIB_VERSION.split(".")[:3])
    if jaxlib.version.__version_info__ < built_with:
        raise BackendError(
            f"hybrid was built against jaxlib {native.JAXLIB_VERSION}, and this is "
            f"{jaxlib.version.__version__}. Run `pip install --upgrade "
            f"'jax>={native.JAXLIB_VERSION}'`, or build hybrid again. {_how_to_install('cpu')}"
        )


def _load(name: str) -> native.Backend:
    _check_jaxlib()
    if name == "cpu":
        return native.host_backend()
    entry_point = next(iter(_plugins().select(name=name)), None)
    if entry_point is None:
        raise BackendError(f"hybrid's {name} plugin is not installed. {_how_to_install(name)}")
    try:
        return native.load_backend(entry_point.load().library_path())
    except native.PluginMismatch as error:
        raise BackendError(
            f"hybrid's {name} plugin and its core come from different sources ({error}). "
            f"Install both again. {_how_to_install(name, '--force-reinstall --no-deps ')}"
        ) from error
    except Exception as error:  # Whatever a plugin does, JAX and the other back ends must start.
        raise BackendError(
            f"hybrid's {name} plugin does not load: {error}\n"
            f"Install it again with its dependencies. {_how_to_install(name)}"
        ) from error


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


def has_devices(platform: str) -> bool:
    try:
        return bool(jax.devices(platform))
    except RuntimeError:
        return False


def default_platform() -> str:
    """Where JAX puts arrays, by the platform's own name: JAX calls them all "gpu"."""
    if jax.default_backend() == "cpu":
        return "cpu"
    return next(filter(has_devices, GPU_PLATFORMS), "cpu")


def _is_on_cpu_by_default() -> bool:
    """Whether JAX runs on the CPU without having been told to."""
    return not jax.config.values["jax_platforms"] and jax.default_backend() == "cpu"


def _unused_gpus() -> list[str]:
    """A message for each kind of GPU that this machine has, but neither JAX nor hybrid drives."""
    if not _is_on_cpu_by_default():
        return []
    return [
        f"This machine has a GPU ({path}), but hybrid runs on the CPU: its {name} plugin is not "
        f"installed. {_how_to_install(name)} To keep to the CPU, set JAX_PLATFORMS=cpu."
        for name, path in _DRIVER_FILES.items()
        if path.exists() and not is_installed(name)
    ]


def check_can_run(platform: str, backend: str) -> None:
    """Raises unless `backend` can serve a call that is being lowered for `platform`."""
    if platform != "cpu" and backend != platform:
        raise ValueError(
            f"backend={backend!r} applies to calls on the CPU platform, and this one is on "
            f"{platform}. Put the input on jax.devices('cpu')[0], or set JAX_PLATFORMS=cpu."
        )
    # Lowering for a platform without devices, as jax.export does, needs no plugin.
    if has_devices(platform):
        require(backend)
    if backend == "cpu":
        for message in _unused_gpus():
            warnings.warn(message, RuntimeWarning, stacklevel=1)
