"""The CUDA back end of `hybrid`, which finds this module by its entry point."""

import ctypes
import os
import sys
from pathlib import Path

_CUBLAS = "libcublas.so.13"


def library_path() -> str:
    """Loads cuBLAS, and returns the path of the back end's library."""
    # In JAX's order, so that both get the same cuBLAS: PyPI's, then the system's.
    in_packages = [Path(folder, "nvidia/cu13/lib", _CUBLAS) for folder in sys.path]
    in_toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64", _CUBLAS)
    failures = []
    for candidate in [*filter(Path.exists, in_packages), _CUBLAS, in_toolkit]:
        try:
            ctypes.CDLL(str(candidate))
        except OSError as error:
            failures.append(str(error))
        else:
            return str(Path(__file__).with_name("libhybrid_cuda.so"))
    raise ImportError(
        f"the CUDA back end needs cuBLAS 13 ({failures[0]}). "
        'Install it with: pip install "jax[cuda13]"'
    )
