"""The tests run on JAX's default device, so on a GPU if JAX has one.

tests/jax and tests/torch have no `__init__.py`, so that neither can be imported in place of its
library. The second is left out where PyTorch is not installed.
`pytest --backend oneapi` runs those marked `contract` through the SYCL back end instead.
"""

import importlib.util
import os
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

# The user's own settings must not reach the tests, nor the processes that they start.
for name in ("METHOD", "HOST_THREADS", "BACKEND", "LOG", "PARAMETERS", "INSTALL"):
    os.environ.pop(f"HYBRID_{name}", None)
os.environ["HYBRID_TUNING"] = str(Path(__file__).with_name("support") / "no_tuning.yaml")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import hybrid  # noqa: E402
from hybrid._core import backends, tuning  # noqa: E402
from hybrid._jax import platforms  # noqa: E402
from tests.support.qr import ROUTES  # noqa: E402

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")

# The checks' matrices are small, and threads that spin slow a busy machine down.
threadpool_limits(1, "blas")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

HAS_TORCH = importlib.util.find_spec("torch") is not None
collect_ignore = [] if HAS_TORCH else ["torch"]


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        choices=backends.PLATFORMS,
        help="run only the tests marked `contract`, as CPU calls sent through this back end",
    )
    parser.addoption(
        "--compile-cache",
        metavar="FOLDER",
        help="keep XLA's compiled programs here, which makes later runs much faster",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "contract: also runs under --backend; keep it small")
    config.addinivalue_line("markers", "jax: depends on JAX's version, as all of tests/jax does")
    config.addinivalue_line("markers", "torch: needs PyTorch, as all of tests/torch does")
    if folder := config.getoption("--compile-cache"):
        for name, value in [
            ("jax_compilation_cache_dir", os.path.abspath(folder)),
            ("jax_persistent_cache_min_compile_time_secs", 0),
        ]:
            jax.config.update(name, value)
            os.environ[name.upper()] = str(value)  # For the processes that tests start.
    if backend := config.getoption("--backend"):
        jax.config.update("jax_platforms", "cpu")
        try:
            backends.require(backend)
        except hybrid.BackendError as error:
            raise pytest.UsageError(str(error)) from error


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(config, items):
    for item in items:
        for library in ("jax", "torch"):
            if item.path.is_relative_to(Path(__file__).with_name(library)):
                item.add_marker(library)
        if _repeats_a_slow_compile(item):
            item.add_marker("thorough")
    if config.getoption("--backend"):
        config.hook.pytest_deselected(items=[i for i in items if not _is_contract(i)])
        items[:] = filter(_is_contract, items)


CATALOGUE_TESTS = {"test_export.py", "test_faces.py", "test_sharding.py"}
# These take seconds to compile, so the tests that run over the catalogue have each once by default.
SLOW_TO_COMPILE = {
    "fractional_matrix_power",
    "logm",
    "polyeig",
    "solve_continuous_are",
    "solve_continuous_lyapunov",
    "solve_discrete_are",
    "solve_discrete_lyapunov",
}


def _repeats_a_slow_compile(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    is_slow = item.path.name in CATALOGUE_TESTS and given.get("name") in SLOW_TO_COMPILE
    return is_slow and given.get("dtype") != "float64"


def _is_contract(item):
    return item.get_closest_marker("contract") is not None


@pytest.fixture(autouse=True, scope="session")
def backend(request):
    """The name of the back end under test."""
    chosen = request.config.getoption("--backend")
    with hybrid.options(backend=chosen):
        yield chosen or platforms.default_platform()


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture(params=["lapack", "panel", "resident"])
def method(request):
    """Runs the test under each method in turn."""
    with hybrid.options(method=request.param):
        yield request.param


@pytest.fixture(params=ROUTES)
def route(request):
    """Runs the test through each way in which pivoted QR finds its pivots."""
    with hybrid.options(**ROUTES[request.param]):
        yield request.param


@pytest.fixture
def table(tmp_path, monkeypatch):
    """The path of the user's table, which is read again at the next solve that is lowered."""
    path = tmp_path / "mine.yaml"
    monkeypatch.setenv("HYBRID_TUNING", str(path))
    tuning.load.cache_clear()
    jax.clear_caches()
    yield path
    monkeypatch.undo()
    tuning.load.cache_clear()
    tuning.load()


@pytest.fixture
def installed():
    hybrid.install("all")


def pytest_runtest_teardown(item, nextitem):
    """Each change clears JAX's caches, so a run of tests that use `installed` shares one."""
    if "installed" in item.fixturenames and "installed" not in getattr(
        nextitem, "fixturenames", ()
    ):
        hybrid.uninstall()
