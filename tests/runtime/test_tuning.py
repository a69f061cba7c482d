"""The tuning table, and the tuner that writes one."""

import os
import pwd
import re
from pathlib import Path

import pytest

import _hybrid_native as native
import hybrid
from hybrid.__main__ import main
from hybrid._cli.catalogue import MAIN_OPERATIONS
from hybrid._cli.tune import fastest_by_range, rules_for
from hybrid._core import tuning
from hybrid._core.backends import PLATFORMS
from tests.support.matrices import gaussian


def method_used(capfd, a, **options):
    with hybrid.options(log=True, **options):
        hybrid.eigvals(a).block_until_ready()
    return re.search(r"method=(\w+)", capfd.readouterr().err).group(1)


def rules_in(path):
    return [rule.as_dict() for rule in tuning.read(path)]


def test_the_package_table_ends_in_a_method_for_any_call():
    """An operation that it does not name takes "panel", which suits any device and size."""
    named = {rule["operation"] for rule in rules_in(tuning.PACKAGE_TABLE)}
    assert named >= set(MAIN_OPERATIONS)
    unbounded = {
        (rule["backend"], rule["operation"])
        for rule in rules_in(tuning.PACKAGE_TABLE)
        if rule.keys() - {"parameters"} == {"backend", "operation", "method"}
    }
    assert unbounded == {(b, operation) for b in PLATFORMS for operation in named}


def test_no_rule_for_panels_parameters_chooses_that_method_on_a_gpu():
    """It is several times slower there, and a rule that names it selects it if it comes first."""
    decided = set()
    for rule in rules_in(tuning.PACKAGE_TABLE):
        call = rule["backend"], rule["operation"]
        if rule["backend"] != "cpu" and rule.get("method") == "panel":
            assert call in decided
        if rule.keys() - {"parameters"} == {"backend", "operation", "method"}:
            decided.add(call)
    assert ("cuda", "schur") in decided


@pytest.mark.jax
def test_the_user_table_comes_before_the_package_and_after_the_options(table, capfd):
    table.write_text("""
version: 1
rules:
  - {backend: all, operation: eig, dtypes: float32, min_size: 4, max_size: 5, method: resident}
  - {backend: all, operation: eig, min_batch: 3, max_batch: 3, max_entries: 16, method: panel}
""")
    assert method_used(capfd, gaussian((3, 5, 5))) != "panel"
    assert method_used(capfd, gaussian(5, "float32")) == "resident"
    assert method_used(capfd, gaussian((3, 4, 4), "float32")) == "resident"
    assert method_used(capfd, gaussian((3, 4, 4))) == "panel"
    assert method_used(capfd, gaussian(6, "float32")) == "lapack"
    assert method_used(capfd, gaussian(5, "float32"), method="lapack") == "lapack"


def test_the_default_user_table_counts_only_if_it_exists(tmp_path, monkeypatch):
    monkeypatch.delenv("HYBRID_TUNING")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert tuning.tables() == [tuning.PACKAGE_TABLE]
    path = tmp_path / "hybrid" / "tuning.yaml"
    path.parent.mkdir()
    path.touch()
    assert tuning.tables() == [path, tuning.PACKAGE_TABLE]


def test_a_tilde_is_a_home_folder(monkeypatch):
    account = pwd.getpwuid(os.getuid())
    monkeypatch.setenv("HOME", "/elsewhere")
    monkeypatch.setenv("HYBRID_TUNING", f"~{account.pw_name}/t.yaml")
    assert native.user_table() == Path(account.pw_dir, "t.yaml")
    monkeypatch.setenv("HYBRID_TUNING", "~/t.yaml")
    assert native.user_table() == Path("/elsewhere/t.yaml")
    monkeypatch.delenv("HOME")
    assert native.user_table() == Path(account.pw_dir, "t.yaml")


def test_a_path_need_not_be_utf8(table, monkeypatch):
    path = table.with_name("gr\udcf6\udcdfe.yaml")
    path.write_text("version: 1\nrules: [{backend: rocm, operation: eig, offload: true}]")
    monkeypatch.setenv("HYBRID_TUNING", str(path))
    assert tuning.should_offload("rocm", "eig", "float32", 1, 1, 1)


def test_the_first_matching_rule_with_the_key_decides_on_offloading(table):
    table.write_text("""
version: 1
rules:
  - {backend: rocm, operation: svd, method: lapack}
  - {backend: rocm, operation: svd, dtypes: float32, max_batch: 3, offload: false}
  - {backend: all, operation: [svd, form_q], min_size: 10, max_entries: 200, offload: true}
  - {backend: cuda, operation: eig, max_batch: 1, offload: false}
""")
    for problem, expected in {
        ("rocm", "svd", "float64", 20, 10, 1): True,
        ("rocm", "svd", "float64", 20, 9, 1): False,
        ("rocm", "svd", "float64", 21, 10, 1): False,
        ("rocm", "svd", "float64", 2**32, 2**32, 1): False,
        ("rocm", "svd", "float32", 10, 10, 3): False,
        ("rocm", "svd", "float32", 10, 10, 4): True,
        ("rocm", "form_q", "float32", 10, 10, 1): True,
        ("rocm", "schur", "float64", 10, 10, 1): False,
        ("cpu", "svd", "float64", 10, 10, 1): False,
        ("cuda", "eig", "float64", 4096, 4096, 1): False,
        ("cuda", "eig", "float64", 4096, 4096, 2): True,
        ("cuda", "eig", "float64", 4, 4, 2): False,
    }.items():
        assert tuning.should_offload(*problem) is expected, problem
    with pytest.raises(ValueError, match="unknown operation 'lu'"):
        tuning.should_offload("cuda", "lu", "float64", 1, 1, 1)


@pytest.mark.jax
def test_a_named_table_that_is_missing_stops_the_solve(table):
    with pytest.raises(ValueError, match=r"mine\.yaml: No such file"):
        hybrid.eig(gaussian(2))


def test_crossovers_lie_between_measured_sizes_and_ignore_noise():
    timings = {
        16: {"lapack": 1.0, "panel": 5.0},
        32: {"lapack": 1.02, "panel": 1.0},
        64: {"lapack": 3.0, "panel": 4.0},
        256: {"lapack": 90.0, "panel": 30.0},
        512: {"panel": 100.0},
    }
    assert fastest_by_range(timings) == [
        {"min_size": 0, "max_size": 128, "method": "lapack"},
        {"min_size": 129, "max_size": 512, "method": "panel"},
    ]


def test_jax_is_a_peer_of_the_fastest_method_and_never_a_method():
    timings = {
        16: {"lapack": 2.0, "resident": 5.0, "jax": 1.0},
        64: {"lapack": 3.0, "resident": 4.0, "jax": 9.0},
        256: {"lapack": 90.0, "resident": 30.0},
    }
    assert rules_for(timings) == [
        {"min_size": 0, "max_size": 128, "method": "lapack"},
        {"min_size": 129, "max_size": 256, "method": "resident"},
        {"min_size": 0, "max_size": 32, "faster_than_jax": False},
        {"min_size": 33, "max_size": 256, "faster_than_jax": True},
    ]


@pytest.mark.jax
def test_tune_replaces_a_bad_table_by_a_good_one(table, backend, capsys):
    table.write_text("rubbish")
    assert main(["tune", "--seconds", "1", "--dtypes", "float32"]) == 0
    assert table.with_name("mine.yaml.bak").read_text() == "rubbish"
    rules = rules_in(table)
    scopes = {(r["backend"], r["operation"], *r["dtypes"], r["max_batch"]) for r in rules}
    assert scopes == {(backend, op, "float32", b) for op in MAIN_OPERATIONS for b in (5, 128)}
    assert {r["operation"] for r in rules if "faster_than_jax" in r} == {"svd"}
    assert re.search(r"eig float32 1 x 8: +lapack .* panel .* resident ", capsys.readouterr().out)
