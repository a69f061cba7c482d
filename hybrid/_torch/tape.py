"""Spares a derivative the solves that its function has made.

JAX runs a rule in place of its function. PyTorch runs the function at once, and the rule later.
So a rule whose function solves is run twice: at once on tangents of zero, which gives the results
and fills a tape with the constants that it finds, and later from that tape.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from hybrid._torch import trees


class Tape:
    """It records, or given an earlier one's entries, plays them back in their order."""

    def __init__(self, entries: list[Any] | None = None) -> None:
        self.entries: list[Any] = []
        self._recorded = None if entries is None else iter(entries)
        self._constants: list[Tensor] = []

    def entry(self, name: str, find: Callable[[], Any]) -> Any:
        recorded, found = (name, find()) if self._recorded is None else next(self._recorded)
        assert recorded == name, f"a rule has called {name} where it once called {recorded}"
        self.entries.append((name, found))
        return found

    def note_constants(self, tree: Any) -> None:
        self._constants += trees.tensors_of(tree)

    def are_constants(self, tree: Any) -> bool:
        """By where they come from, so that both runs of a rule get the same answer."""
        return all(any(x is y for y in self._constants) for x in trees.tensors_of(tree))


class Solves(Exception):
    """A function has turned out to need a tape."""


class Tripwire(Tape):
    """Stops a function before its first solve."""

    def entry(self, name: str, find: Callable[[], Any]) -> Any:
        raise Solves
