"""The tuning table, and the tuner that writes one."""

import re

import pytest

import _hybrid_native as native
import hybrid
from hybrid import _tuning
from hybrid.__main__ import main
from hybrid._backends import PLATFORMS
from hybrid._cli.tune import fastest_by_range, rules_for
from hybrid._cli.workloads import MAIN_OPERATIONS
from hybrid._tuning import Rule
from tests.matrices import gaussian


def method_used(capfd, a, **options):
    with hybrid.options(log=True, **options):
        hybrid.eigvals(a).block_until_ready()
    return re.search(r"method=(\w+)", capfd.readouterr().err).group(1)


@pytest.mark.parametrize("backend", PLATFORMS)
@pytest.mark.parametrize("operation", native.OPERATIONS)
def test_the_package_table_ends_in_a_method_for_any_call(backend, operation):
    rules = _tuning.read(_tuning.PACKAGE_TABLE)
    assert any(
        r.method and r == Rule(backend, operation, (), method=r.method, parameters=r.parameters)
        for r in rules
    )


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
    assert _tuning.tables() == [_tuning.PACKAGE_TABLE]
    path = tmp_path / "hybrid" / "tuning.yaml"
    path.parent.mkdir()
    path.touch()
    assert _tuning.tables() == [path, _tuning.PACKAGE_TABLE]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_as_people_type_it(encoding, tmp_path):
    text = """# größer
version: "1"
rules:
- &base
  backend: [CPU, cuda]
  operation: eig
  max_size:\N{NO-BREAK SPACE}0100
  parameters: {shifts: 16.0}
- {<<: *base, backend: rocm, max_size: 1e3, dtypes: [float64], method: Panel}
"""
    (tmp_path / "t.yml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    shifts = {"shifts": 16}
    assert _tuning.read(tmp_path / "t.yml") == [
        Rule("cpu", "eig", max_size=100, parameters=shifts),
        Rule("cuda", "eig", max_size=100, parameters=shifts),
        Rule("rocm", "eig", ("float64",), max_size=1000, method="panel", parameters=shifts),
    ]


def one_rule(keys):
    return f"version: 1\nrules:\n  - {{backend: cpu, operation: eig, {keys}}}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ": the file is empty"),
        ("rules: []", ":1: the key 'version' is missing"),
        ("version: 2\nrules: []", ":1: version: this hybrid reads version 1"),
        ("version: 1\nrules: [", ":2: not valid YAML"),
        ("version: 1\nrules: [lapack]", ":2: rules[0]: expected `key: value` pairs"),
        (one_rule("metod: panel"), ":3: rules[0].metod: unknown key"),
        (one_rule("method: auto"), ":3: rules[0].method: unknown value 'auto'"),
        (one_rule("method: panel, method: lapack"), ":3: rules[0].method: the key is given twice"),
        (one_rule("max_size: 8"), ":3: rules[0]: a rule must set 'method' or 'parameters'"),
        (one_rule("faster_than_jax: true"), ":3: rules[0].faster_than_jax: applies to svd alone"),
        (one_rule("max_size: 1.024"), ":3: rules[0].max_size: expected an integer"),
        (one_rule("max_size: 1.000"), ":3: rules[0].max_size: expected an integer"),
        (one_rule("max_size: -1"), ":3: rules[0].max_size: must be from 0"),
        (one_rule("min_batch: 9, max_batch: 8"), ":3: rules[0].max_batch: is below min_batch"),
        (one_rule("dtypes: [half], method: panel"), ":3: rules[0].dtypes[0]: unknown value 'half'"),
        (one_rule("dtypes: [], method: panel"), ":3: rules[0].dtypes: expected at least one"),
        (one_rule("parameters: {nb: 1}"), ":3: rules[0].parameters.nb: unknown key"),
        (one_rule("parameters: {shifts: 1}"), ":3: rules[0].parameters.shifts: must be from 2"),
    ],
)
def test_a_bad_table_names_the_file_and_the_key(text, message, tmp_path):
    path = tmp_path / "bad.yaml"
    path.write_text(text)
    with pytest.raises(ValueError, match=re.escape(f"{path}{message}")):
        _tuning.read(path)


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


def test_tune_replaces_a_bad_table_by_a_good_one(table, backend, capsys):
    table.write_text("rubbish")
    assert main(["tune", "--seconds", "1", "--dtypes", "float32"]) == 0
    assert table.with_name("mine.yaml.bak").read_text() == "rubbish"
    scopes = {(r.backend, r.operation, r.dtypes, r.max_batch) for r in _tuning.read(table)}
    assert scopes == {(backend, op, ("float32",), b) for op in MAIN_OPERATIONS for b in (5, 128)}
    assert {r.operation for r in _tuning.read(table) if r.faster_than_jax is not None} == {"svd"}
    assert re.search(r"eig float32 1 x 8: +lapack .* panel .* resident ", capsys.readouterr().out)
