"""Writes the table and the plot of a run: python -m benchmarks.report results.json."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.solvers import is_ours
from hybrid._cli.workloads import format_seconds

Record = dict[str, Any]
BASELINE = "jax"


def table(records: list[Record]) -> str:
    """Markdown: each case's best times, and how many times faster than JAX's default ours are."""
    solvers = _distinct(records, "solver")
    compared = [s for s in solvers if is_ours(s) and BASELINE in solvers]
    rows = [["case", *solvers, *(f"{BASELINE} / {solver}" for solver in compared)]]
    for case in _distinct(records, "case"):
        found = {r["solver"]: r for r in records if r["case"] == case}
        times = [_cell(found.get(solver)) for solver in solvers]
        gains = [_gain(found.get(BASELINE), found.get(solver)) for solver in compared]
        rows.append([case, *times, *gains])
    return _markdown(rows)


def accuracy_table(records: list[Record]) -> str:
    """Markdown: each result's residual and, where it has one, its loss of orthogonality."""
    solvers = _distinct(records, "solver")
    rows = [["residual, orthogonality", *solvers]]
    for case in _distinct(records, "case"):
        found = {r["solver"]: _accuracy(r) for r in records if r["case"] == case}
        rows.append([case, *(found.get(solver, "") for solver in solvers)])
    return _markdown(rows)


def tables(records: list[Record]) -> str:
    return f"{table(records)}\n{accuracy_table(records)}"


def _accuracy(record: Record) -> str:
    if record["seconds"] is None:
        return ""
    losses = [x for name, x in record.get("ratios", {}).items() if name.endswith("orthogonality")]
    shown = np.array([record["residual"], *losses], float)  # None becomes NaN.
    return f"{shown[0]:.2g}" + (f", {shown[1:].max():.2g}" if losses else "")


def _markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    return "".join(f"| {line} |\n" for line in lines)


def plot(records: list[Record], title: str, path: Path) -> None:
    """Time against order for each family of square sizes, and bars for the other cases.

    A cross marks a time whose result failed its check.
    """
    from matplotlib.figure import Figure  # Optional, and slow to import.

    records = [record for record in records if record["seconds"]]
    colours = {solver: f"C{i % 10}" for i, solver in enumerate(_distinct(records, "solver"))}
    square = [r for r in records if r["shape"] == r["shape"][:1] * 2]
    families = [[r for r in square if r["family"] == f] for f in _distinct(square, "family")]
    curves = [family for family in families if len(_distinct(family, "case")) > 1]
    rest = [r for r in records if not any(r in family for family in curves)]

    columns = min(3, max(len(curves), 1))
    heights = [3.2] * -(-len(curves) // columns) + [1 + 0.16 * len(rest)] * bool(rest) or [1]
    figure = Figure(figsize=(max(4.2 * columns, 8), sum(heights) + 0.8), layout="constrained")
    figure.suptitle(title)
    bands = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    for index, family in enumerate(curves):
        axes = bands[index // columns].add_subplot(1, columns, index % columns + 1)
        _draw_curves(axes, family, colours)
    if rest:
        _draw_bars(bands[-1].add_subplot(), rest, colours)
    figure.savefig(path, dpi=120)


def write(run: dict[str, Any], folder: Path) -> None:
    (folder / "results.md").write_text(tables(run["results"]))
    try:
        plot(run["results"], run["machine"]["device"], folder / "results.png")
    except ImportError:
        print("No plot without matplotlib. Install it, then run: ", end="")
        print(f"python -m benchmarks.report {folder / 'results.json'}")


def _distinct(records: list[Record], key: str) -> list[Any]:
    return list(dict.fromkeys(record[key] for record in records))


def _passed(record: Record | None) -> bool:
    return record is not None and not record["violations"]


def _cell(record: Record | None) -> str:
    if record is None:
        return ""
    time = format_seconds(record["seconds"]) if record["seconds"] else ""
    return time if _passed(record) else f"{time} FAILED".strip()


def _gain(baseline: Record | None, ours: Record | None) -> str:
    if baseline and ours and baseline["seconds"] and _passed(ours):
        return f"{baseline['seconds'] / ours['seconds']:.2f}"
    return ""


def _cross_out(axes: Any, points: list[tuple[float, float]]) -> None:
    if points:
        axes.plot(*zip(*points, strict=True), "kx", label="failed its check")


def _draw_curves(axes: Any, records: list[Record], colours: dict[str, str]) -> None:
    for solver in _distinct(records, "solver"):
        points = sorted((r["shape"][0], r["seconds"]) for r in records if r["solver"] == solver)
        axes.loglog(*zip(*points, strict=True), "o-", color=colours[solver], label=solver)
    _cross_out(axes, [(r["shape"][0], r["seconds"]) for r in records if not _passed(r)])
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.set(title=records[0]["family"], xlabel="n", ylabel="seconds")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


def _draw_bars(axes: Any, records: list[Record], colours: dict[str, str]) -> None:
    cases, solvers = _distinct(records, "case"), _distinct(records, "solver")
    height = 0.8 / len(solvers)
    failed = []
    for index, solver in enumerate(solvers):
        own = [r for r in records if r["solver"] == solver]
        places = np.array([cases.index(r["case"]) for r in own]) - 0.4 + (index + 0.5) * height
        axes.barh(places, [r["seconds"] for r in own], height, color=colours[solver], label=solver)
        failed += [(r["seconds"], y) for r, y in zip(own, places, strict=True) if not _passed(r)]
    _cross_out(axes, failed)
    axes.set_yticks(range(len(cases)), cases)
    axes.set(xscale="log", xlabel="seconds")
    axes.set_xlim(left=min(record["seconds"] for record in records) / 10)
    axes.invert_yaxis()
    axes.grid(alpha=0.3, axis="x")
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("results", type=Path)
    results = parser.parse_args().results
    write(json.loads(results.read_text()), results.parent)
