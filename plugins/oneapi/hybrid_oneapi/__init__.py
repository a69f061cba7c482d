"""The oneAPI back end of `hybrid`, which finds this module by its entry point."""

import ctypes
import os
from pathlib import Path

# This release's compiler for the CPU reads freed memory when it copies values past barriers.
_NO_COPIES_PAST_BARRIERS = "-sycl-barrier-copy-instruction-threshold=0"


def library_path() -> str:
    """Makes the CPU device known to SYCL, and returns the path of the back end's library."""
    package = Path(__file__).parent
    # pip registers the CPU's OpenCL driver nowhere. These folders are the library's RPATH.
    for folder in ("../../..", "../lib"):
        driver = str((package / folder / "libintelocl.so").resolve())
        if os.path.exists(driver) and os.environ.setdefault("OCL_ICD_FILENAMES", driver) == driver:
            os.environ.setdefault("CL_CONFIG_LLVM_OPTIONS", _NO_COPIES_PAST_BARRIERS)

    library = str(package / "libhybrid_oneapi.so")
    try:
        ctypes.CDLL(library)
    except OSError as error:
        raise ImportError(
            f"the oneAPI back end needs the SYCL runtime and oneMKL 2025.1 ({error}). Install them "
            "with: pip install dpcpp-cpp-rt==2025.1.1 onemkl-sycl-blas==2025.1.0"
        ) from error
    return library
