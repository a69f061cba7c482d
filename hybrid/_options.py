"""`hybrid.options` and its environment variables."""

import contextlib
import functools
import math
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

import _hybrid_native as native
from hybrid._backends import PLATFORMS

# Checked settings as sorted (attribute, value) pairs: hashable, to be part of jit's cache key.
Options = tuple[tuple[str, Any], ...]

METHODS = tuple(dict.fromkeys(["auto", *native.METHODS]))
BACKENDS = ("auto", *PLATFORMS)
MOST_HOST_THREADS = 4096
TRUTH_WORDS = dict.fromkeys(["1", "true", "yes", "on"], True) | dict.fromkeys(
    ["0", "false", "no", "off"], False
)

_overrides = jax.make_user_context(default_value=())


def options(
    *,
    method: str | None = None,
    host_threads: int | None = None,
    backend: str | None = None,
    log: bool | None = None,
    parameters: Mapping[str, int] | None = None,
    **unknown: object,
) -> contextlib.AbstractContextManager[None]:
    """A context in which this thread's solves use the settings given.

    Contexts nest. What none of them sets comes from HYBRID_METHOD, HYBRID_HOST_THREADS,
    HYBRID_BACKEND, HYBRID_LOG and HYBRID_PARAMETERS. A jitted function is compiled again for
    each set of options that it is called under.

    Args:
        method: "auto" (by the tuning table), "lapack", "panel" or "resident".
        host_threads: the most worker threads that a solve may use; 0 for all cores.
        backend: the back end for calls on the CPU platform; "oneapi" sends them through SYCL.
        log: print a line for each solve on stderr: back end, method and time per stage.
        parameters: block sizes by name, in place of the tuning table's.
    """
    if unknown:
        raise TypeError(
            f"unknown option {next(iter(unknown))!r}; the options are {', '.join(_PARSERS)}"
        )
    return _overriding(_checked(method, host_threads, backend, log, parameters))


def current() -> Options:
    """The settings in force in this thread."""
    return _merged(from_environment(), dict(_overrides.value))


def as_attributes(settings: Options) -> dict[str, Any]:
    """The FFI attributes for `settings`. "auto" is left for the handler to decide."""
    return {
        name: np.int64(value) if type(value) is int else value
        for name, value in settings
        if value != "auto"
    }


@functools.cache
def from_environment() -> Options:
    settings: dict[str, Any] = {}
    for name, parse in _PARSERS.items():
        variable = f"HYBRID_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            try:
                settings |= _checked(**{name: parse(text.lower())})
            except ValueError as error:
                raise ValueError(f"{variable}={text}: {error}") from None
    # Logging belongs to the process: it covers saved programs, and is not saved in them.
    native.set_log(settings.pop("log", False))
    return _merged((), settings)


@contextlib.contextmanager
def _overriding(settings: Mapping[str, Any]) -> Iterator[None]:
    with _overrides(_merged(_overrides.value, settings)):
        yield


def _merged(base: Options, settings: Mapping[str, Any]) -> Options:
    return tuple(sorted({**dict(base), **settings}.items()))


def _checked(
    method: object = None,
    host_threads: object = None,
    backend: object = None,
    log: object = None,
    parameters: object = None,
) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if method is not None:
        settings["method"] = _one_of("method", method, METHODS)
    if host_threads is not None:
        settings["host_threads"] = integer("host_threads", host_threads, 0, MOST_HOST_THREADS)
    if backend is not None:
        settings["backend"] = _one_of("backend", backend, BACKENDS)
    if log is not None:
        settings["log"] = flag("log", log)
    if parameters is not None:
        if not isinstance(parameters, Mapping):
            raise TypeError(f"parameters must map names to integers, got {parameters!r}")
        for name, value in parameters.items():
            _one_of("parameter", name, tuple(native.PARAMETERS))
            settings[name] = integer(name, value, *native.PARAMETERS[name])
    return settings


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def non_negative(name: str, value: Any) -> float:
    """Checks a real scalar, and returns it. One that is traced passes as zero."""
    if isinstance(value, jax.Array | np.ndarray) and value.ndim == 0 and np.isrealobj(value):
        if isinstance(value, jax.core.Tracer):
            return 0.0
        value = value.item()
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
        raise ValueError(f"{name} must be a finite real number >= 0, got {value!r}")
    return float(value)


def _one_of(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return str(value)


def integer(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, got {value}")
    return operator.index(value)


def _parse_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"expected an integer, got {text!r}") from None


def _parse_flag(text: str) -> bool:
    return TRUTH_WORDS[_one_of("value", text, tuple(TRUTH_WORDS))]


def _parse_pairs(items: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for item in filter(str.strip, items):
        name, equals, value = item.partition("=")
        if not equals:
            raise ValueError(f"expected name=value, got {item!r}")
        pairs[name.strip()] = value.strip()
    return pairs


def _parse_parameters(text: str) -> dict[str, int]:
    return {name: _parse_integer(value) for name, value in _parse_pairs(text.split(",")).items()}


def parse_words(words: Iterable[str]) -> dict[str, Any]:
    """Checked arguments for `options`, from words such as "method=panel" and "shifts=32"."""
    pairs = _parse_pairs(words)
    arguments = {name: _PARSERS[name](pairs.pop(name)) for name in _PARSERS if name in pairs}
    if pairs:
        arguments["parameters"] = {name: _parse_integer(value) for name, value in pairs.items()}
    _checked(**arguments)
    return arguments


_PARSERS: dict[str, Callable[[str], object]] = {
    "method": str,
    "host_threads": _parse_integer,
    "backend": str,
    "log": _parse_flag,
    "parameters": _parse_parameters,
}
