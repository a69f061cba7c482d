"""The ROCm back end of `hybrid`, which finds this module by its entry point."""

import ctypes
from pathlib import Path


def library_path() -> str:
    """Returns the path of the back end's library, having checked that ROCm is there for it."""
    library = str(Path(__file__).with_name("libhybrid_rocm.so"))
    try:
        ctypes.CDLL(library)
    except OSError as error:
        raise ImportError(
            f"the ROCm back end needs the HIP runtime and rocBLAS it was built with ({error}). "
            "Install ROCm with its rocblas package, set ROCM_PATH, and build the plugin again."
        ) from error
    return library
