"""A JAX that has lost one of its private names costs only what needs that name."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hybrid
from hybrid._jax import private
from tests.support.processes import run_python

WITHOUT_ANY = """
import importlib, jax, jax.numpy, jax.scipy.linalg, numpy as np
for name, (module, _) in {names}.items():
    delattr(importlib.import_module("jax._src." + module), name)
import hybrid, hybrid.numpy
print(np.sort(hybrid.numpy.eigvals([[2.0, 1.0], [1.0, 2.0]]).real).round(9))
"""


def test_import_and_numpy_need_none_of_them():
    done = run_python("-c", WITHOUT_ANY.format(names=private.NAMES), HYBRID_INSTALL="all")
    assert done.stdout == "[1. 3.]\n"
    assert "ignoring HYBRID_INSTALL=all: hybrid cannot" in done.stderr


def test_without_geqp3_the_rest_is_taken_over(monkeypatch):
    monkeypatch.delattr("jax._src.lax.linalg.geqp3_p")
    try:
        with pytest.warns(RuntimeWarning, match=r"geqp3_p\. hybrid is tested with JAX 0\.10\.2 to"):
            hybrid.install("all")
        assert "hybrid_eig_v1" in jax.jit(jnp.linalg.eig).lower(np.eye(3)).as_text()
    finally:
        hybrid.uninstall()


def test_install_changes_nothing_if_it_cannot_work(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("jax._src.lax.linalg._linalg_ffi_lowering")
        with pytest.raises(ImportError, match=r"has no .*_linalg_ffi_lowering"):
            hybrid.install("all")
    assert "hybrid" not in jax.jit(jnp.linalg.eig).lower(np.eye(3)).as_text()
