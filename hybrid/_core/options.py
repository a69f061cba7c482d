"""`hybrid.options` and its environment variables. The core checks their values."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import _hybrid_native as native

# Checked settings as sorted (attribute, value) pairs: hashable, to be part of a cache's key.
Options = tuple[tuple[str, Any], ...]

# For a front end that caches by the options: each context enters these too, with its overrides.
mirrors: list[Callable[[Options], contextlib.AbstractContextManager[object]]] = []


class _Thread(threading.local):
    overrides: Options = ()


_thread = _Thread()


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
    given = {
        "method": method,
        "host_threads": host_threads,
        "backend": backend,
        "log": log,
        "parameters": parameters,
    }
    return _overriding(native.check_options(given | unknown))


def current() -> Options:
    """The settings in force in this thread."""
    return _merged(from_environment(), dict(_thread.overrides))


def for_the_core(attributes: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The option `backend`, which the core leaves to its caller, and all that it takes."""
    settings = dict(current())
    return settings.pop("backend", "auto"), {**settings, **attributes}


@contextlib.contextmanager
def resumed(settings: Options) -> Iterator[None]:
    """Puts what `current` once gave back in force, for work that follows later or elsewhere."""
    before, _thread.overrides = _thread.overrides, settings
    try:
        yield
    finally:
        _thread.overrides = before


@functools.cache
def from_environment() -> Options:
    settings, log = native.read_variables()
    native.set_log(log)
    return _merged((), settings)


def write_log(line: str) -> None:
    """Adds to the core's log, if that is on."""
    if dict(current()).get("log", native.read_variables()[1]):
        print(f"hybrid: {line}", file=sys.stderr)


def parse_words(words: Iterable[str]) -> dict[str, Any]:
    """Checked arguments for `options`, from words such as "method=panel" and "shifts=32"."""
    settings = native.parse_options(list(words))
    parameters = {name: settings.pop(name) for name in native.PARAMETERS if name in settings}
    return {**settings, "parameters": parameters}


@contextlib.contextmanager
def _overriding(settings: Mapping[str, Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.callback(setattr, _thread, "overrides", _thread.overrides)
        _thread.overrides = _merged(_thread.overrides, settings)
        for mirror in mirrors:
            stack.enter_context(mirror(_thread.overrides))
        yield


def _merged(base: Options, settings: Mapping[str, Any]) -> Options:
    return tuple(sorted({**dict(base), **settings}.items()))
