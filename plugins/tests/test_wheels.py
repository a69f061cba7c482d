import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[2] / "csrc" / "kernels"

SOLVE = """
import hybrid, jax.numpy as jnp
assert jnp.allclose(jnp.sort(hybrid.eigvals(jnp.array([[2, 1], [1, 2]])).real), jnp.array([1, 3]))
"""

# Prints why the back end is refused, having shown that JAX and the CPU back end still work.
REFUSAL = (
    SOLVE
    + """
try:
    with hybrid.options(backend="{}"):
        hybrid.eigvals(jnp.eye(2))
except hybrid.BackendError as error:
    print(error)
"""
)

LOWER = """
import json, re, hybrid, jax, numpy as np

def everything(a):
    return hybrid.eig(a), hybrid.pivoted_qr(a), jax.numpy.linalg.eig(a)

hybrid.install()
backend = hybrid._core.backends.require("{0}")
text = jax.jit(everything).trace(np.eye(3)).lower(lowering_platforms=("{0}",)).as_text()
called = sorted(set(re.findall(r"custom_call @(hybrid_\\w+)", text)))
assert backend.handlers.keys() == hybrid._core.backends.require("cpu").handlers.keys()
print(json.dumps([backend.name, backend.xla_platform, sorted(backend.handlers), called]))
"""


def needed_libraries(path):
    dynamic_section = subprocess.check_output(["readelf", "--dynamic", path], text=True)
    return re.findall(r"Shared library: \[(.+)\]", dynamic_section)


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_core_runs_outside_the_checkout(site):
    site.install("core")
    assert Path(site.run(SOLVE + "print(hybrid.__file__)")).resolve().is_relative_to(site.folder)


def test_core_has_no_gpu_code_and_needs_no_gpu_library(site):
    site.install("core")
    (module,) = site.folder.glob("_hybrid_native*.so")
    assert set(site.folder.rglob("*.so*")) == {module, site.library("core")}
    for name in needed_libraries(site.library("core")):
        assert re.match(r"(libstdc\+\+|libgcc_s|libc|libm|libdl|libpthread|ld-linux.*)\.so", name)
    assert not re.search(
        rb"\.nv_fatbin|\.hip_fatbin|__sycl_register_lib", site.library("core").read_bytes()
    )


def test_core_is_the_same_with_toolkits(wheel):
    plain = contents(wheel("core"))
    with_toolkits = contents(Path(os.environ["HYBRID_WHEELS"], "with-toolkits", wheel("core").name))
    assert plain.keys() == with_toolkits.keys()
    assert [name for name in plain if plain[name] != with_toolkits[name]] == []


def test_plugin_serves_every_python_and_exports_one_symbol(plugin, site, wheel):
    assert "-py3-none-linux_" in wheel(plugin).name
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", site.library(plugin)])
    assert exported.split() == [b"hybrid_plugin"]


def test_plugin_asks_for_the_core_of_its_own_version(plugin, site):
    version = site.run("import hybrid; print(hybrid.__version__)")
    core, own = sorted(importlib.metadata.distributions(path=[site.folder]), key=lambda d: d.name)
    assert (core.version, own.version) == (version, version)
    assert f"hybrid-linalg=={version}" in own.requires


def test_plugin_knows_every_kernel_by_the_name_that_the_core_uses(plugin, site):
    sources = "".join(header.read_text() for header in KERNELS.rglob("*.h"))
    aliases = dict(re.findall(r"^using (\w+) = (\w+)<", sources, re.MULTILINE))
    exports = Counter()
    for kind, listed in re.findall(r"^HYBRID_EXPORT_(\w+)\(([^)]*)\)", sources, re.MULTILINE):
        for name in re.findall(r"(?:^|,)\s*(\w+)", listed):
            exports[aliases.get(name, name)] += 4 if kind.endswith("KERNEL") else 1
    assert exports
    core, library = site.library("core").read_bytes(), site.library(plugin).read_bytes()
    for kernel, count in exports.items():
        mangled = rf"N6hybrid(?:\d+[a-z_]+)*{len(kernel)}{kernel}[IE]\w*\0"
        names = set(re.findall(mangled.encode(), core))
        assert len(names) == count, kernel
        assert [name for name in names if name not in library] == []


def test_lowering_names_handlers_that_the_plugin_exports(plugin, site, vendor_libraries):
    printed = site.run(LOWER.format(plugin), **vendor_libraries)
    name, xla_platform, handlers, called = json.loads(printed)
    assert (name, xla_platform) == (plugin, plugin.upper())
    assert {"hybrid_eig_v1", "hybrid_pivoted_qr_v1"} <= set(called) <= set(handlers)


def test_mismatched_plugin_says_what_to_install(plugin, site, vendor_libraries):
    fingerprint = site.run("import _hybrid_native as n; print(n.FINGERPRINT)").encode()
    library = site.library(plugin)
    library.write_bytes(library.read_bytes().replace(fingerprint, b"0" * len(fingerprint)))
    message = site.run(REFUSAL.format(plugin), **vendor_libraries)
    assert "different sources" in message
    assert f"./plugins/{plugin}" in message


def test_missing_vendor_library_says_what_to_install(plugin, site, tmp_path):
    # An empty file hides the library, should this machine have it.
    for name in [*needed_libraries(site.library(plugin)), "libcublas.so.12", "libcublas.so.13"]:
        if "blas" in name:
            (tmp_path / name).touch()
    variables = {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_HOME": str(tmp_path)}
    message = site.run(REFUSAL.format(plugin), **variables)
    advice = {"cuda": "jax[cuda13]", "oneapi": "onemkl-sycl-blas", "rocm": "Install ROCm"}
    assert advice[plugin] in message


@pytest.mark.parametrize("plugin", ["rocm"], indirect=True)
def test_rocm_plugin_prefers_pips_rocm(site, vendor_libraries, tmp_path):
    (stand_in,) = tmp_path.glob("librocblas.so.*")
    folder = site.folder / "_rocm_sdk_libraries_gfx94X_dcgpu" / "lib"
    folder.mkdir(parents=True)
    from_pip = shutil.copy(stand_in, folder)
    maps = site.run("import hybrid; print(open('/proc/self/maps').read())", **vendor_libraries)
    assert set(re.findall(r"\S+librocblas\S+", maps)) == {from_pip}


@pytest.mark.parametrize("target", [b"gfx90a", b"gfx942"])
def test_rocm_plugin_has_code_for(target, wheel):
    assert (
        b"amdgcn-amd-amdhsa--" + target in contents(wheel("rocm"))["hybrid_rocm/libhybrid_rocm.so"]
    )
