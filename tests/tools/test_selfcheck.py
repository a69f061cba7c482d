"""python -m hybrid."""

import dataclasses
import importlib.metadata
import re

import pytest

import hybrid
from hybrid.__main__ import main
from hybrid._cli.catalogue import MAIN_OPERATIONS, OPERATIONS
from tests.support.processes import run_python

pytestmark = pytest.mark.jax


def test_it_lists_back_ends_and_compares_with_stock_jax():
    done = run_python("-m", "hybrid", "--size", 20, HYBRID_INSTALL="all", HYBRID_LOG="1")
    assert done.stdout.startswith(f"hybrid {importlib.metadata.version('hybrid-linalg')}, JAX")
    assert all(f"\n  {name} " in done.stdout for name in ("cpu", "cuda", "rocm", "oneapi"))
    rows = re.findall(r"^(\w+) +(hybrid|stock JAX) +\S+ m?s +(\S+)$", done.stdout, re.MULTILINE)
    assert [row[:2] for row in rows] == [
        (operation, who) for operation in MAIN_OPERATIONS for who in ("hybrid", "stock JAX")
    ]
    assert all(0 < float(residual) < 20 for _, _, residual in rows)
    # Had HYBRID_INSTALL stayed in force, JAX's runs would be logged as well.
    assert 2 <= done.stderr.count("hybrid: eig ") <= 5


def test_a_wrong_result_fails(monkeypatch, capsys):
    wrong = dataclasses.replace(OPERATIONS["eig"], ours=lambda a: hybrid.eig(a.T))
    monkeypatch.setitem(OPERATIONS, "eig", wrong)
    assert main(["--size", "12"]) == 1
    assert "FAILED: right residual" in capsys.readouterr().out


def test_a_missing_back_end_says_what_to_install(monkeypatch, capsys, backend):
    missing = {backend: hybrid.BackendError("pip install it")}
    found = hybrid._core.backends.discover() | missing
    monkeypatch.setattr(hybrid._core.backends, "discover", lambda: found)
    assert main([]) == 1
    assert capsys.readouterr().err == "error: pip install it\n"
