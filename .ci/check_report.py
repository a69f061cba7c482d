"""Fails if a pytest report has a skipped test, or lacks a test that matches each pattern.

Usage: check_report.py JUNIT_XML [PATTERN...]
"""

import re
import sys
from xml.etree import ElementTree


def faults(report: str, patterns: list[str]) -> list[str]:
    cases = ElementTree.parse(report).iter("testcase")
    skipped = {
        f"{c.get('classname')}::{c.get('name')}": c.find("skipped") is not None for c in cases
    }
    return [f"skipped: {name}" for name in skipped if skipped[name]] + [
        f"no test matches {pattern}"
        for pattern in patterns
        if not any(re.search(pattern, name) for name in skipped)
    ]


if __name__ == "__main__":
    sys.exit("\n".join(faults(sys.argv[1], sys.argv[2:])) or None)
