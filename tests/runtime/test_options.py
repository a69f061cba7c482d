"""hybrid.options, its environment variables, and the log."""

import re
import types
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hybrid
from hybrid._core import options
from tests.support.matrices import gaussian
from tests.support.processes import run_python

pytestmark = pytest.mark.jax

A = gaussian(12)


@pytest.fixture
def environment(monkeypatch):
    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        options.from_environment.cache_clear()

    yield set_variables
    monkeypatch.undo()
    options.from_environment.cache_clear()
    options.from_environment()


def attributes(function=hybrid.eig):
    text = jax.jit(function).lower(A).as_text()
    found = re.search(r"hybrid_eig_v1.*?backend_config = \{(.*?)\}", text).group(1)
    pairs = dict(item.removesuffix(" : i64").split(" = ") for item in found.split(", "))
    return {k: v.strip('"') for k, v in pairs.items() if k not in ("left", "right", "balance")}


def test_auto_is_left_to_run_time():
    assert attributes() == {}
    with hybrid.options(method="auto", backend="auto"):
        assert attributes() == {}


def test_contexts_nest_and_end():
    with hybrid.options(method="panel", parameters={"shifts": 4, "panel_width": 2}):
        with hybrid.options(host_threads=3, parameters={"shifts": 6}):
            expected = {"method": "panel", "host_threads": "3", "shifts": "6", "panel_width": "2"}
            assert attributes() == expected
        with pytest.raises(KeyError), hybrid.options(method="lapack"):
            raise KeyError
        assert attributes() == {"method": "panel", "shifts": "4", "panel_width": "2"}
    assert attributes() == {}


def test_a_context_belongs_to_its_thread():
    with hybrid.options(method="panel"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(attributes).result() == {}


def test_a_context_inside_jit_holds_for_the_derivative_too():
    def f(a):
        with hybrid.options(method="resident"):
            return abs(hybrid.eigvals(a)).sum()

    assert attributes(f) == attributes(jax.grad(f)) == {"method": "resident"}


@pytest.mark.parametrize("eig", [hybrid.eig, jnp.linalg.eig])
def test_a_jitted_function_follows_the_options_and_logs(eig, installed, backend, capfd):
    jitted = jax.jit(eig)
    for method in ("lapack", "panel", "resident", "lapack"):
        with hybrid.options(method=method, log=True):
            jax.block_until_ready(jitted(A))
        (line,) = [text for text in capfd.readouterr().err.splitlines() if "hybrid:" in text]
        assert f"eig float64 12x12 batch=1 backend={backend} method={method} " in line
        assert re.search(r"\w+=[\d.]+ ?m?s", line)
    jax.block_until_ready(jitted(A))
    assert "hybrid:" not in capfd.readouterr().err


def test_a_context_overrides_the_environment(environment):
    environment(
        HYBRID_METHOD=" Panel",
        HYBRID_HOST_THREADS="2",
        HYBRID_LOG="0",
        HYBRID_PARAMETERS="shifts=4, panel_width = 3",
    )
    with hybrid.options(method="auto", parameters={"shifts": 8}):
        assert attributes() == {"host_threads": "2", "shifts": "8", "panel_width": "3"}
    assert dict(options.current())["method"] == "panel"


def test_numpys_scalars_and_any_mapping_will_do():
    parameters = types.MappingProxyType({"shifts": np.uint8(4)})
    with hybrid.options(log=np.True_, host_threads=np.int64(1), parameters=parameters):
        assert repr(options.current()) == "(('host_threads', 1), ('log', True), ('shifts', 4))"


def test_words_become_arguments():
    assert options.parse_words(["method=Panel", "log=on", "shifts=32"]) == {
        "method": "panel",
        "log": True,
        "parameters": {"shifts": 32},
    }


WITHOUT_JAX = f"""
import sys, types
sys.modules["jax"] = None
sys.modules["hybrid"] = package = types.ModuleType("hybrid")
package.__path__ = {hybrid.__path__!r}
from hybrid._core import arguments, options, tuning
with options.options(method="panel"):
    print(options.current(), tuning.should_offload("cuda", "eig", "float64", 4096, 4096, 1))
"""


def test_options_and_tuning_need_no_jax():
    printed = run_python("-c", WITHOUT_JAX, HYBRID_HOST_THREADS="3").stdout
    assert printed == "(('host_threads', 3), ('method', 'panel')) True\n"


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"metod": "panel"}, TypeError, "unknown option 'metod'; the options are method, "),
        ({"metod": None}, TypeError, "unknown option 'metod'"),
        ({"method": 3}, ValueError, "unknown method 3; choose from"),
        ({"host_threads": 10**30}, ValueError, f"must be from 0 to 4096, got {10**30}"),
        ({"host_threads": "2"}, TypeError, "host_threads must be an integer, got '2'"),
        ({"log": 1}, TypeError, "log must be True or False, got 1"),
        ({"parameters": {4: 4}}, ValueError, "unknown parameter 4; choose from"),
        ({"parameters": {"shifts": None}}, TypeError, "shifts must be an integer, got None"),
        ({"method": "magma"}, ValueError, "unknown method 'magma'; choose from auto, lapack"),
        ({"backend": "metal"}, ValueError, "unknown backend 'metal'"),
        ({"host_threads": -1}, ValueError, "host_threads must be from 0"),
        ({"host_threads": 2.5}, TypeError, "host_threads must be an integer"),
        ({"host_threads": True}, TypeError, "host_threads must be an integer"),
        ({"log": "no"}, TypeError, "log must be True or False"),
        ({"parameters": [4]}, TypeError, "parameters must map names to integers"),
        ({"parameters": {"nb": 4}}, ValueError, "unknown parameter 'nb'; choose from .*shifts"),
        ({"parameters": {"shifts": 1}}, ValueError, r"shifts must be from 2 to \d+, got 1"),
    ],
)
def test_bad_options(settings, error, cause):
    with pytest.raises(error, match=cause):
        hybrid.options(**settings)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("HYBRID_METHOD", "fast", "unknown method"),
        ("HYBRID_BACKEND", "gpu0", "unknown backend"),
        ("HYBRID_HOST_THREADS", "many", "expected an integer"),
        ("HYBRID_LOG", "loud", "unknown value"),
        ("HYBRID_PARAMETERS", "shifts", "expected name=value"),
        ("HYBRID_PARAMETERS", "shifts=0", "shifts must be from"),
    ],
)
def test_bad_variables(name, value, cause, environment):
    environment(**{name: value})
    with pytest.raises(ValueError, match=f"{name}={value}: {cause}"):
        options.current()


def test_a_variable_that_is_not_utf8_is_named(environment):
    environment(HYBRID_METHOD="p\udce4nel")
    with pytest.raises(ValueError, match=r"HYBRID_METHOD=p\\xe4nel: unknown method"):
        options.current()
