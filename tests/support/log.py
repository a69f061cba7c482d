"""Reads the log of a solve."""

import re

import hybrid


def logged(capfd, solve):
    """The numbers on the first log line of a solve, by name."""
    capfd.readouterr()
    with hybrid.options(log=True):
        result = solve()
    line = next(line for line in capfd.readouterr().err.splitlines() if line.startswith("hybrid:"))
    return result, {name: float(x) for name, x in re.findall(r"(\w+)=([\d.]+)", line)}
