"""How the CUDA plugin finds cuBLAS, which it does not link. Nothing here needs a GPU."""

import importlib.metadata
import os
import re
import subprocess
from pathlib import Path

import pytest

CSRC = Path(__file__).parents[2] / "csrc"
TOOLKIT = Path(os.environ["CUDA_PACKAGES"], "nvidia", "cu13")

# Prints the version, and the compute capabilities on which it keeps to one stream.
PROBE = b"""
#include <cstdio>
#include "backends/cuda/vendor_blas.h"
int main() {
  using namespace hybrid::gpu;
  std::printf("%d.%d", cublas().version().first, cublas().version().second);
  Properties properties{};
  for (properties.major = 7; properties.major <= 12; ++properties.major)
    if (!Blas::may_overlap(properties)) std::printf(" %d", properties.major);
}
"""

LOADED = """
import ctypes, hybrid_cuda
{}
hybrid_cuda.library_path()
print(*{{line.split()[-1] for line in open("/proc/self/maps") if "libcublas.so" in line}})
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "probe"
    includes = [f"-I{folder}" for folder in (CSRC, CSRC / "backends/cuda", TOOLKIT / "include")]
    runtime = [f"-L{TOOLKIT}/lib", "-lcudart_static", "-ldl", "-lrt", "-pthread"]
    command = ["g++", "-std=c++17", *includes, "-xc++", "-", "-o", program, *runtime]
    subprocess.run(command, input=PROBE, check=True)
    return lambda folder: subprocess.check_output(
        program, env={"LD_LIBRARY_PATH": str(folder)}, text=True
    ).split()


def library(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-xc", "-", "-o", path]
    subprocess.run(command, input=source.encode(), check=True)
    return path


def stand_in(folder, major, minor=0):
    """A cuBLAS that knows only its version."""
    names = re.findall(r"HYBRID_FIND\((cublas\w+)", (CSRC / "backends/cuda/cublas.h").read_text())
    source = "".join(f"void {name}() {{}}" for name in names if name != "cublasGetProperty")
    source += f"int cublasGetProperty(int which, int* x) {{ *x = which ? {minor} : {major}; }}"
    return library(folder / f"libcublas.so.{major}", source)


def test_the_real_library_has_every_routine(probe):
    (package,) = importlib.metadata.distributions(name="nvidia-cublas", path=[TOOLKIT.parents[1]])
    assert package.version.startswith(probe(TOOLKIT / "lib")[0] + ".")


@pytest.mark.parametrize(
    "major, minor, on_one_stream", [(12, 9, ["10", "11"]), (13, 1, ["10", "11"]), (13, 2, [])]
)
def test_an_old_cublas_on_blackwell_keeps_to_one_stream(
    major, minor, on_one_stream, probe, tmp_path
):
    (tmp_path / "libcublas.so.13").touch()
    stand_in(tmp_path, major, minor)
    assert probe(tmp_path) == [f"{major}.{minor}", *on_one_stream]


@pytest.mark.parametrize(
    "driver, loaded_before, taken", [(13, None, 13), (12, None, 12), (13, 12, 12), (12, 13, 12)]
)
def test_it_takes_a_loaded_cublas_else_the_newest_that_the_driver_runs(
    driver, loaded_before, taken, site, tmp_path
):
    site.install("cuda")
    packages = {
        12: stand_in(site.folder / "nvidia/cublas/lib", 12),
        13: stand_in(site.folder / "nvidia/cu13/lib", 13),
    }
    library(tmp_path / "libcuda.so.1", f"int cuDriverGetVersion(int* x) {{ *x = {driver}000; }}")
    before = f"ctypes.CDLL('{packages[loaded_before]}')" if loaded_before else ""
    loaded = site.run(LOADED.format(before), LD_LIBRARY_PATH=str(tmp_path)).split()
    assert set(loaded) == {str(packages[major]) for major in (loaded_before, taken) if major}
