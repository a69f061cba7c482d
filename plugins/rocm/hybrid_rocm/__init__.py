"""The ROCm back end of `hybrid`, which finds this module by its entry point."""

import ctypes
import sys
from pathlib import Path


def library_path() -> str:
    """Returns the path of the back end's library, having checked that ROCm is there for it."""
    library = str(Path(__file__).with_name("libhybrid_rocm.so"))
    try:
        for name in ("amdhip64", "rocblas"):
            _load_from_packages(f"lib{name}.so.*")
        ctypes.CDLL(library)
    except OSError as error:
        raise ImportError(
            f"the ROCm back end needs the HIP runtime and rocBLAS it was built with ({error}). "
            "Install ROCm 7 with rocBLAS, set ROCM_PATH to it, and build the plugin again."
        ) from error
    return library


def _load_from_packages(pattern: str) -> None:
    """JAX prefers pip's ROCm to the system's, and the two must share a runtime."""
    for folder in sys.path:
        for found in sorted(Path(folder).glob(f"_rocm_sdk_*/lib/{pattern}")):
            ctypes.CDLL(str(found))
            return
