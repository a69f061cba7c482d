"""The core reads tuning tables as Python does."""

import dataclasses

import pytest
import yaml

import _hybrid_native as native
from hybrid import _tuning
from tests.test_docs import blocks

PACKAGE = _tuning.PACKAGE_TABLE.read_text("utf-8")
HEAD = "version: 1\nrules:\n"
TYPED = """\
\ufeff--- # A comment: with {marks}
"version" : 1

rules:   # Here they come.
    - &first
      backend:
      - CPU
      -   gpu   # all, in effect
      operation: 'eig'
      max_size:\xa01_000
      parameters:
          shifts: +8
          panel_width: "016"
    -
      <<: *first
      dtypes: [float32,
  complex64, ]
      max_size: 5
    - {<<: [*first], backend: [cuda, all], parameters: ~, method: Panel}
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setenv("HYBRID_TUNING", str(tmp_path / "mine.yaml"))
    return tmp_path / "mine.yaml"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(HEAD, id="empty"),
        pytest.param(TYPED, id="typed"),
        pytest.param(TYPED.replace("\n", "\r\n"), id="windows"),
        pytest.param(blocks("docs/options.md", "yaml")[0], id="manual"),
        *(
            pytest.param(yaml.safe_dump(yaml.safe_load(PACKAGE), default_flow_style=flow), id=name)
            for name, flow in {"block": False, "flow": True, "tuner": None}.items()
        ),
    ],
)
def test_the_same_rules(table, text):
    table.write_bytes(text.encode())
    found = native.read_tuning_tables()
    rules = _tuning.read(table) + _tuning.read(_tuning.PACKAGE_TABLE)
    assert found == [dataclasses.astuple(rule)[: len(found[0])] for rule in rules]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "1: the key 'version' is missing"),
        ("version: 2\nrules: []", "1: version: this hybrid reads version 1"),
        (HEAD + "- {backend: cpu, method: panel}", "3: the key 'operation' is missing"),
        (HEAD + "- {backend: cpu, operation: eig}", "3: a rule must set"),
        (HEAD + "- {backend: [], operation: eig, method: panel}", "3: backend: expected at least"),
        (HEAD + "- backend: cpu\n  operation: eig\n  method: auto", "5: method: unknown value"),
        (HEAD + "- backend: cpu\n  operation: eig\n  metod: panel", "5: metod: unknown key"),
        (HEAD + "- backend: cpu\n  backend: cpu", "4: backend: the key is given twice"),
        (HEAD + "- backend: cpu\n    operation: eig", "4: unexpected text, or wrong indentation"),
        (HEAD + "- backend: cpu\n\toperation: eig", "4: use spaces"),
        (HEAD + "- {backend: cpu, operation: eig, max_size: 1.5}", "3: max_size: expected an int"),
        (HEAD + "- {backend: cpu, operation: eig, min_size: 2, max_size: 1}", "3: a maximum is"),
        (HEAD + "- {backend: cpu, operation: eig, parameters: {shifts: 1}}", "3: shifts: must be"),
        (HEAD + "- {backend: cpu", "3: expected ',' or '}'"),
        (HEAD + "- 'cpu", "3: quotes must hold one line"),
        (HEAD + "- *nothing", "3: no anchor is named nothing"),
        (HEAD + "- !!python/name:print", "3: '!' is not expected here"),
        (HEAD + "- " + "[" * 100, "3: nested too deeply"),
    ],
)
def test_a_mistake_is_refused_with_its_line(table, text, cause):
    table.write_text(text)
    with pytest.raises(ValueError) as refusal:
        native.read_tuning_tables()
    assert f"mine.yaml:{cause}" in str(refusal.value)
    with pytest.raises(ValueError):
        _tuning.read(table)


def test_a_table_that_is_cut_off_anywhere_is_read_alike_or_refused(table):
    accepted = 0
    for end in range(len(TYPED)):
        table.write_text(TYPED[:end], "utf-8")
        try:
            found = native.read_tuning_tables()
        except ValueError:
            continue
        rules = [dataclasses.astuple(rule)[: len(found[0])] for rule in _tuning.read(table)]
        assert found[: len(rules)] == rules
        accepted += 1
    assert accepted > 10
