"""Tests of the built wheels, as a user meets them. `.ci/run packaging` sets up what they need.

HYBRID_WHEELS is a folder of wheels, CUDA_PACKAGES holds PyPI's toolkit, and the variables of
scripts/install-oneapi.sh and scripts/install-rocm.sh are set. hybrid itself is not installed.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def _wheel(name):
    distribution = "hybrid_linalg" if name == "core" else f"hybrid_linalg_{name}"
    (found,) = Path(os.environ["HYBRID_WHEELS"]).glob(f"{distribution}-*.whl")
    return found


class Site:
    """A folder outside the checkout, into which wheels go without their dependencies."""

    def __init__(self, folder):
        self.folder = folder

    def install(self, *names):
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
        subprocess.run([*pip, "--target", self.folder, *map(_wheel, names)], check=True)

    def library(self, name):
        (found,) = self.folder.glob(f"hybrid_{name}/*.so")
        return found

    def run(self, code, **variables):
        """What `code` prints in a new process."""
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=self.folder,
            env=os.environ | {"JAX_PLATFORMS": "cpu"} | variables,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            timeout=300,
        )
        return done.stdout.strip()


@pytest.fixture
def wheel():
    return _wheel


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


@pytest.fixture(params=["cuda", "oneapi", "rocm"])
def plugin(request, site):
    """The name of a plugin that is installed in `site`, with the core."""
    site.install("core", request.param)
    return request.param


@pytest.fixture
def vendor_libraries(plugin, site, tmp_path):
    """The variables with which the plugin finds its vendor's libraries."""
    if plugin == "cuda":
        return {"PYTHONPATH": os.environ["CUDA_PACKAGES"]}
    if plugin == "oneapi":
        folders = [Path(os.environ["MKLROOT"]), Path(os.environ["HYBRID_ONEAPI_BIN"]).parent]
        return {"LD_LIBRARY_PATH": ":".join(str(folder / "lib") for folder in folders)}

    # The HIP runtime is real. Debian's newest rocBLAS links, but needs a newer glibc to load, so
    # empty functions stand in for it.
    rocm = Path(os.environ["ROCM_PATH"], "lib")
    symbols = subprocess.check_output(["nm", "-Duj", site.library("rocm")], text=True).split()
    source = "".join(f"void {name}() {{}}" for name in symbols if name.startswith("rocblas_"))
    stand_in = tmp_path / (rocm / "librocblas.so").resolve().with_suffix("").name
    command = ["cc", "-shared", f"-Wl,-soname,{stand_in.name}", "-xc", "-", "-o", stand_in]
    subprocess.run(command, input=source.encode(), check=True)
    hip = (rocm / "libamdhip64.so").resolve().parent
    return {"LD_LIBRARY_PATH": f"{tmp_path}:{hip}"}
