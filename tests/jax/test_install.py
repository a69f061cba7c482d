"""install, uninstall and HYBRID_INSTALL."""

import tomllib

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hybrid
from hybrid._contract import check_eig
from hybrid._jax import install
from tests.support.eig import assert_same_bits, spectral_distance
from tests.support.matrices import gaussian
from tests.support.processes import ROOT, advertise, run_python

A = gaussian(6)


@pytest.fixture(autouse=True)
def uninstall_afterwards():
    yield
    hybrid.uninstall()


def is_ours(function, a=A, platform="cpu"):
    lowered = jax.jit(function).trace(a).lower(lowering_platforms=(platform,))
    return "custom_call @hybrid_" in lowered.as_text()


@pytest.mark.parametrize(
    "function", [jnp.linalg.eig, jnp.linalg.eigvals, jax.lax.linalg.eig, jax.vmap(jnp.poly)]
)
def test_install_and_uninstall_reach_functions_already_compiled(function):
    a = A[None]
    assert not is_ours(function, a)
    hybrid.install(["cpu"])
    hybrid.install(["cpu"])  # The second time must not take our rule for JAX's.
    assert is_ours(function, a)
    hybrid.uninstall()
    assert not is_ours(function, a)


def test_the_default_is_gpus_only():
    hybrid.install()
    assert not is_ours(jnp.linalg.eig)
    assert all(is_ours(jnp.linalg.eig, platform=name) for name in ("cuda", "rocm", "oneapi"))


def test_results_through_jax(installed):
    assert_same_bits(jnp.linalg.eig(A), hybrid.eig(A))
    w, u, v = jax.lax.linalg.eig(A)
    check_eig(A, w, v, left=u).require()
    w, u = jax.lax.linalg.eig(A, compute_right_eigenvectors=False)
    check_eig(A, w, left=u).require()


def test_roots(installed):
    coefficients = np.poly([1.0, -2.0, 3j, -3j])
    assert is_ours(lambda p: jnp.roots(p, strip_zeros=False), coefficients)
    assert spectral_distance(jnp.roots(coefficients), [1, -2, 3j, -3j]) < 1e-13


@pytest.mark.filterwarnings("ignore:use_magma:DeprecationWarning")
@pytest.mark.parametrize(
    "choice", [{"implementation": jax.lax.linalg.EigImplementation.LAPACK}, {"use_magma": False}]
)
def test_a_named_implementation_stays_with_jax(choice, installed):
    def eig(a):
        return jax.lax.linalg.eig(a, **choice)

    assert not is_ours(eig)
    w, u, v = eig(A)
    check_eig(A, w, v, left=u, conventions=False).require()


def test_an_unknown_platform_installs_nothing(monkeypatch, caplog):
    with pytest.raises(ValueError, match="unknown platform 'tpu'; choose from cpu"):
        hybrid.install(["cpu", "tpu"])
    assert not is_ours(jnp.linalg.eig)
    monkeypatch.setenv("HYBRID_INSTALL", "gpus")
    install.install_from_environment()
    assert "ignoring HYBRID_INSTALL=gpus: unknown platform" in caplog.text
    assert not is_ours(jnp.linalg.eig, platform="cuda")


@pytest.fixture
def with_entry_point(tmp_path):
    """The project's own entry point, so that these tests also run in a bare checkout."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    module = project["entry-points"]["jax_plugins"]["hybrid"]
    advertise(tmp_path, "hybrid_start", "jax_plugins", "hybrid", module)
    return tmp_path


PLAIN_JAX = """
import sys, jax.numpy as jnp, numpy as np
w, _ = jnp.linalg.eig(np.array([[0.0, -2.0], [2.0, 0.0]]))
print(np.asarray(w).imag.round(5), "hybrid" in sys.modules)
"""


def test_the_environment_alone_installs_and_sets_options(with_entry_point):
    settings = {"HYBRID_INSTALL": "all", "HYBRID_LOG": "1", "HYBRID_METHOD": "panel"}
    done = run_python("-c", PLAIN_JAX, path=with_entry_point, **settings)
    assert done.stdout == "[ 2. -2.] True\n"
    assert "hybrid: eig float32 2x2 batch=1 backend=cpu method=panel" in done.stderr


def test_without_the_variable_jax_never_imports_hybrid(with_entry_point):
    assert run_python("-c", PLAIN_JAX, path=with_entry_point).stdout == "[ 2. -2.] False\n"


@pytest.mark.parametrize(
    ("value", "advice"), [("1", "choose from cpu"), ("gpu", "HYBRID_INSTALL=all")]
)
def test_a_variable_that_takes_nothing_over_costs_one_line(value, advice, with_entry_point):
    done = run_python("-c", PLAIN_JAX, path=with_entry_point, HYBRID_INSTALL=value)
    assert done.stdout == "[ 2. -2.] True\n"
    (line,) = (line for line in done.stderr.splitlines() if "hybrid" in line)
    assert f"HYBRID_INSTALL={value}" in line and advice in line
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("solve", "line"),
    [
        (jnp.linalg.qr, "qr float64 6x6: it does not pivot"),
        (jnp.linalg.svd, "svd float64 6x6: the tuning table does not say"),
        (
            lambda a: jax.lax.linalg.qr(a, pivoting=True, use_magma=False),
            "pivoted_qr float64 6x6: it sets use_magma",
        ),
        (
            lambda a: jax.lax.linalg.eig(a, implementation=jax.lax.linalg.EigImplementation.LAPACK),
            "eig float64 6x6: it names an implementation",
        ),
    ],
)
def test_the_log_says_why_a_call_is_left_to_jax(solve, line, capfd):
    hybrid.install("cpu")
    for log in (False, True):
        with hybrid.options(log=log):
            assert not is_ours(solve, platform="cpu")
        assert capfd.readouterr().err.count(f"hybrid: left to JAX: {line}") == log


def test_the_log_names_a_call_that_a_library_has_moved_to_the_cpu(capfd):
    hybrid.install("gpu")
    with hybrid.options(log=True):
        assert not is_ours(jnp.linalg.eig, platform="cpu")
        assert "left to JAX: eig float64 6x6: it runs on the CPU" in capfd.readouterr().err
        hybrid.install("cpu")
        assert is_ours(jnp.linalg.eig, platform="cpu")
        hybrid.uninstall()
        assert not is_ours(jnp.linalg.eig, platform="cpu")
        assert capfd.readouterr().err == ""


def test_the_log_warns_of_jeig(tmp_path, monkeypatch, capfd):
    (tmp_path / "jeig.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with hybrid.options(log=True):
        hybrid.install()
    assert "jeig is installed" in capfd.readouterr().err
