"""The manual's examples, commands and links work."""

import itertools
import os
import re
import runpy
import shlex
import sys
import tomllib

import jax
import pytest

import _hybrid_native as native
import hybrid
from benchmarks import suite
from hybrid._core import backends, tuning
from tests.support.manual import blocks, text_of
from tests.support.processes import ROOT, run_python

PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md")),
]


def commands(program):
    """The words of each command in a shell block whose program matches, without repeats."""
    script = "".join(block for page in PAGES for block in blocks(page, "sh"))
    lines = script.replace("\\\n", "").replace("&&", "\n").splitlines()
    found = (line for line in lines if re.match(rf" *(\w+=\S+ )*{program}", line))
    return sorted({tuple(shlex.split(line, comments=True)) for line in found})


SYCL_PAGE = "docs/backends.md"


@pytest.mark.contract
def test_the_sycl_example_runs_or_says_what_to_install():
    (example,) = blocks(SYCL_PAGE, "python")
    with jax.default_device(jax.devices("cpu")[0]):
        if backends.is_installed("oneapi"):
            exec(example, {})
        else:
            with pytest.raises(hybrid.BackendError, match="pip install"):
                exec(example, {})


def examples(page):
    """Up to the first for PyTorch or CuPy. tests/torch runs the rest."""
    found = blocks(page, "python")
    return list(itertools.takewhile(lambda x: not re.search("import (torch|cupy)", x), found))


@pytest.mark.jax
@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p != SYCL_PAGE])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        with jax.numpy_rank_promotion("allow"):
            exec("\n".join(examples(page)), {})
    finally:
        hybrid.uninstall()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Stands in for the repository's root, and holds the files that the manual makes up."""
    for name in ("benchmarks", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("FILE.py", "models.py"):
        (tmp_path / name).write_text(
            "my_operator = lambda n: [[1, n], [3, 4]]\nQRCP_CASES = {'a': lambda: [[1, 2]]}"
        )
    for name in ("FOLDER", "matrices"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "b.mtx").write_text(
            "%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4\n"
        )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def shortened(module, arguments):
    """More arguments, which make a command quick."""
    if module == "hybrid":
        return (
            "--seconds 0 --dtypes float32 --operations svd --output t.yaml"
            if arguments
            else "--size 8"
        )
    if module == "benchmarks":
        needs_a_gpu = any(word.endswith(".yaml") for word in arguments)
        return "--list" if needs_a_gpu else "--seconds 0 --only */64 */b"
    return ""


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("words", commands("python -m "), ids=" ".join)
def test_python_commands_run(words, checkout, monkeypatch, capsys):
    monkeypatch.setenv("HYBRID_TUNING", os.environ["HYBRID_TUNING"])  # The tuner changes it.
    module, *arguments = words[words.index("-m") + 1 :]
    monkeypatch.setattr(sys, "argv", [module, *arguments, *shortened(module, arguments).split()])
    with pytest.raises(SystemExit) as end:
        runpy.run_module(module, run_name="__main__")
    assert end.value.code == 0
    assert capsys.readouterr().out


@pytest.mark.thorough
@pytest.mark.parametrize("words", commands("python (?!-m )"), ids=" ".join)
def test_scripts_run(words):
    start = words.index("python")
    variables = dict(word.split("=", 1) for word in words[:start])
    done = run_python(*words[start + 1 :], **variables)
    assert ("hybrid: " in done.stderr) == ("HYBRID_LOG" in variables)


def test_installation_commands_name_what_exists():
    """They take minutes each, so .ci/run is what runs them."""
    extras = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
    text = " ".join(word for words in commands("(pip|source) ") for word in words)
    paths, wanted = re.findall(r"(?:plugins|scripts)/[\w.-]+", text), re.findall(r"\.\[(\w+)", text)
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
    assert wanted and set(wanted) <= set(extras)


def test_the_example_tuning_tables_are_valid(tmp_path):
    def values(key, text):
        (tmp_path / "table.yaml").write_text(text)
        return [rule.as_dict().get(key) for rule in tuning.read(tmp_path / "table.yaml")]

    methods, takeover, offload = blocks("docs/options.md", "yaml")
    assert values("parameters", methods)[-1] == {"shifts": 32}
    assert values("faster_than_jax", takeover) == values("offload", offload) == [False, True]


def test_the_example_suite_is_valid(checkout):
    (checkout / "suite.yaml").write_text(*blocks("docs/benchmarks.md", "yaml"))
    names = [case.name for case in suite.read(checkout / "suite.yaml")]
    assert names[-2:] == ["eigvals/my_operator(15)", "eig/b"]


def test_every_parameter_is_described_with_the_cores_default_and_range():
    rows = re.findall(
        r"^\| `(\w+)` \| (\S+) \| (\d+) to (\S+) \| \w", text_of("docs/options.md"), re.M
    )
    powers = {"2²⁰": 2**20, "2³⁰": 2**30}
    described = [(name, *(int(powers.get(x, x)) for x in numbers)) for name, *numbers in rows]
    assert sorted(described) == sorted(
        (name, native.PARAMETER_DEFAULTS[name], *ends) for name, ends in native.PARAMETERS.items()
    )


def test_every_target_is_described():
    """In the table of targets, or by its full name on its function's page."""
    rows = re.findall(r"^\| `(\w+)` \|", text_of("docs/sharding-and-export.md"), re.M)
    named = re.findall(r"`hybrid_(\w+)_v1`", "".join(map(text_of, PAGES)))
    assert set(native.OPERATIONS) - {*rows, *named} == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", text_of(page), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = os.path.join(os.path.dirname(page), path) if path else page
            if not (ROOT / target).exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {path}#{anchor}")
    assert broken == []
    assert [page for page in PAGES[1:] if f"]({page})" not in text_of("README.md")] == []
