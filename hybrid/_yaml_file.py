"""Reads YAML that people type. Every error names the file, the line and the key."""

import codecs
import dataclasses
import decimal
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn

import yaml

from hybrid._options import TRUTH_WORDS


class FileError(ValueError):
    """A YAML file is unreadable, or does not say what it must."""


def read(path: Path) -> "Entry":
    try:
        data = path.read_bytes()
        utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # No-break spaces come with text that is pasted from a web page.
        text = data.decode("utf-16" if utf16 else "utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        root = yaml.compose(text, yaml.SafeLoader)
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise FileError(f"{path}{line}: not valid YAML: {problem}") from None
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        raise FileError(f"{path}: {error.reason}; save it as UTF-8 text") from None
    if root is None:
        raise FileError(f"{path}: the file is empty")
    return Entry(path, "", root)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A value that is given its type by whoever reads it, so that `no` and `010` can't mislead."""

    path: Path
    key: str
    node: yaml.Node

    def fail(self, problem: str) -> NoReturn:
        where = f"{self.path}:{self.node.start_mark.line + 1}"
        raise FileError(": ".join(filter(None, [where, self.key, problem])))

    def mapping(
        self, required: Collection[str] = (), optional: Collection[str] | None = ()
    ) -> dict[str, "Entry"]:
        """The entries by key. With `optional=None`, any key will do."""
        entries = self._entries()
        for name, entry in entries.items():
            if optional is not None and name not in required and name not in optional:
                entry.fail(f"unknown key; the keys here are {', '.join([*required, *optional])}")
        for name in required:
            if name not in entries:
                self.fail(f"the key {name!r} is missing")
        return entries

    def items(self) -> list["Entry"]:
        """The items of a list. A single value counts as a list of one."""
        if not isinstance(self.node, yaml.SequenceNode):
            return [] if self._is_null() else [self]
        return [
            Entry(self.path, f"{self.key}[{index}]", node)
            for index, node in enumerate(self.node.value)
        ]

    def some_items(self) -> list["Entry"]:
        return self.items() or self.fail("expected at least one value")

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode) or self._is_null():
            self.fail("expected a single value")
        return str(self.node.value).strip()

    def choice(self, choices: Collection[str]) -> str:
        if (word := self.text().lower()) not in choices:
            self.fail(f"unknown value {self.text()!r}; choose from {', '.join(choices)}")
        return word

    def flag(self) -> bool:
        return TRUTH_WORDS[self.choice(TRUTH_WORDS)]

    def integer(self, least: int, most: int) -> int:
        try:
            number = decimal.Decimal(self.text())
        except decimal.InvalidOperation:
            number = decimal.Decimal("nan")
        # 1.000 is a thousand in some countries, and one in others.
        ambiguous = number.as_tuple().exponent == -3
        if not number.is_finite() or number != number.to_integral_value() or ambiguous:
            self.fail(f"expected an integer in plain digits, got {self.text()!r}")
        if not least <= number <= most:
            self.fail(f"must be from {least} to {most}, got {self.text()}")
        return int(number)

    def is_quoted(self) -> bool:
        return getattr(self.node, "style", None) in ("'", '"')

    def _is_null(self) -> bool:
        return self.node.tag == "tag:yaml.org,2002:null"

    def _entries(self) -> dict[str, "Entry"]:
        if self._is_null():
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            self.fail("expected `key: value` pairs")
        merged: dict[str, Entry] = {}
        own: dict[str, Entry] = {}
        for key, node in self.node.value:
            name = Entry(self.path, self.key, key).text()
            if name == "<<":
                for base in Entry(self.path, self.key, node).items():
                    if base.node is self.node:
                        self.fail("merges itself")
                    merged = base._entries() | merged
                continue
            entry = Entry(self.path, f"{self.key}.{name}" if self.key else name, node)
            if name in own:
                entry.fail("the key is given twice")
            own[name] = entry
        return merged | own
