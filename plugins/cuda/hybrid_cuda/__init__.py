"""The CUDA back end of `hybrid`, which finds this module by its entry point."""

import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# Where PyPI's packages put each major version's libraries.
_PACKAGES = {13: "nvidia/cu13/lib", 12: "nvidia/cublas/lib"}


def library_path() -> str:
    """Loads cuBLAS, and returns the path of the back end's library."""
    failures = []
    for candidate, mode in _candidates():
        try:
            ctypes.CDLL(candidate, mode)
        except OSError as error:
            failures += [str(error)] * (mode != os.RTLD_NOLOAD)
        else:
            return str(Path(__file__).with_name("libhybrid_cuda.so"))
    raise ImportError(
        f"the CUDA back end needs cuBLAS 12 or 13 ({failures[0]}). "
        'Install it with: pip install "jax[cuda13]", or "jax[cuda12]" for a driver older than 580'
    )


def _candidates() -> Iterator[tuple[str, int]]:
    """The process's own; then PyPI's and the system's, in JAX's order, so that both agree."""
    names = {major: f"libcublas.so.{major}" for major in _PACKAGES if major <= _driver_major()}
    yield from ((name, os.RTLD_NOLOAD) for name in names.values())
    in_packages = [Path(folder, _PACKAGES[m], names[m]) for m in names for folder in sys.path]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")
    for path in [*filter(Path.exists, in_packages), *names.values()]:
        yield str(path), os.RTLD_LOCAL
    yield from ((str(toolkit / name), os.RTLD_LOCAL) for name in names.values())


def _driver_major() -> int:
    """The newest CUDA that is worth loading. Asking starts no device."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return max(_PACKAGES)
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return max(version.value // 1000, min(_PACKAGES))
