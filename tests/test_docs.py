"""The manual's examples work."""

import re

import jax
import pytest

import _hybrid_native as native
import hybrid
from hybrid import _tuning
from tests.processes import ROOT


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page):
    examples = blocks(page, "python")
    try:
        with jax.numpy_rank_promotion("allow"):
            exec("\n".join(examples), {})
    finally:
        hybrid.uninstall()


def test_the_example_tuning_table_is_valid(tmp_path):
    methods, takeover = blocks("docs/options.md", "yaml")
    (tmp_path / "table.yaml").write_text(methods)
    assert _tuning.read(tmp_path / "table.yaml")[-1].parameters == {"shifts": 32}
    (tmp_path / "table.yaml").write_text(takeover)
    assert [rule.faster_than_jax for rule in _tuning.read(tmp_path / "table.yaml")] == [False, True]


def test_every_parameter_is_described():
    page = (ROOT / "docs/options.md").read_text("utf-8")
    assert [name for name in native.PARAMETERS if f"| `{name}` |" not in page] == []
