"""What a user is told when a back end is missing or broken."""

import importlib.metadata
import sys
import types

import jax
import pytest

import _hybrid_native as native
import hybrid
from hybrid._core import backends, cuda
from hybrid._jax import platforms
from tests.support.matrices import gaussian
from tests.support.processes import advertise, run_python

pytestmark = pytest.mark.jax

A = gaussian(3)


@pytest.fixture
def plugins(monkeypatch):
    """Replaces the installed plugins by `library_path` functions."""

    def pretend(**library_paths):
        entry_points = []
        for name, library_path in library_paths.items():
            module = types.SimpleNamespace(library_path=library_path)
            monkeypatch.setitem(sys.modules, f"mock_{name}", module)
            entry_points.append(importlib.metadata.EntryPoint(name, f"mock_{name}", "any"))
        found = importlib.metadata.EntryPoints(entry_points)
        monkeypatch.setattr(cuda, "is_on_12", lambda: False)
        monkeypatch.setattr(backends, "_plugins", lambda: found)
        monkeypatch.setattr(backends, "discover", backends.discover.__wrapped__)
        jax.clear_caches()

    return pretend


def lower(function, platform):
    return jax.jit(function).trace(A).lower(lowering_platforms=(platform,))


@pytest.mark.parametrize("eig", [hybrid.eig, jax.numpy.linalg.eig])
@pytest.mark.parametrize("platform", backends.GPU_PLATFORMS)
def test_a_gpu_without_its_plugin_is_an_error(eig, platform, plugins, installed, monkeypatch):
    plugins()
    monkeypatch.setattr(platforms, "has_devices", lambda platform: True)
    advice = rf"pip install \. \./plugins/{platform}.*git\+.*#subdirectory=plugins/{platform}"
    with pytest.raises(hybrid.BackendError, match=advice):
        lower(eig, platform)


def test_a_gpu_that_jax_does_not_see_is_a_warning(plugins, monkeypatch, tmp_path):
    plugins()
    monkeypatch.setattr(platforms, "_DRIVER_FILES", {"cuda": tmp_path})
    monkeypatch.setattr(platforms, "_is_on_cpu_by_default", lambda: True)
    with pytest.warns(RuntimeWarning, match=r"has a GPU.*pip install \. \./plugins/cuda"):
        lower(hybrid.eig, "cpu")


def test_the_backend_option_needs_its_plugin_and_a_cpu_call(plugins):
    plugins()
    with hybrid.options(backend="oneapi"):
        with pytest.raises(hybrid.BackendError, match="oneapi plugin is not installed"):
            lower(hybrid.eig, "cpu")
        with pytest.raises(ValueError, match="applies to calls on the CPU platform"):
            lower(hybrid.eig, "cuda")


def test_a_library_that_does_not_open(plugins, tmp_path):
    plugins(rocm=lambda: str(tmp_path / "libgone.so"))
    with pytest.raises(hybrid.BackendError, match=r"(?s)does not load.*libgone\.so.*plugins/rocm"):
        backends.require("rocm")


def test_a_plugin_from_other_sources(plugins, monkeypatch):
    def load_backend(path):
        raise native.PluginMismatch("fingerprints differ")

    plugins(cuda=lambda: "any")
    monkeypatch.setattr(native, "load_backend", load_backend)
    with pytest.raises(hybrid.BackendError, match=r"different sources.*--force-reinstall"):
        backends.require("cuda")


def test_a_missing_vendor_library_leaves_the_other_back_ends_working(tmp_path):
    advertise(tmp_path, "mock_rocm", "hybrid.backends", "rocm", "mock_rocm")
    (tmp_path / "mock_rocm.py").write_text(
        "def library_path(): raise ImportError('install hipBLAS')"
    )
    script = """
import hybrid, numpy
assert not hybrid._jax.private.backends_have_started()
print(hybrid.eigvals(numpy.eye(1)))
"""
    done = run_python("-c", script, path=tmp_path)
    assert "rocm plugin does not load: install hipBLAS" in done.stderr
    assert done.stdout == "[1.+0.j]\n"


def test_a_jaxlib_older_than_the_build_gets_no_handlers(plugins, monkeypatch):
    plugins()
    monkeypatch.setattr(native, "JAXLIB_VERSION", "99.0.1")
    monkeypatch.setattr(jax.ffi, "register_ffi_target", lambda *a, **k: pytest.fail("registered"))
    advice = r"pip install --upgrade 'jax>=99\.0\.1'"
    with pytest.warns(RuntimeWarning, match=advice):
        hybrid._jax.runtime.register_handlers()
    with pytest.raises(hybrid.BackendError, match=advice):
        lower(hybrid.eig, "cpu")


def test_too_old_a_jax():
    script = "import jax; jax.__version_info__ = (0, 9, 0); import hybrid"
    assert "pip install --upgrade 'jax>=0.10.2'" in run_python("-c", script, status=1).stderr
