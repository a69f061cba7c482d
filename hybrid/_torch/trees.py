"""Finds the tensors in nested containers, and in what their functions close over.

PyTorch's transformations follow only the tensors that an operator or a `Function` is handed.
"""

import functools
import types
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor

_HOLE = object()


class Outline:
    """A tree without its tensors."""

    def __init__(self, tree: Any) -> None:
        self._tree = map_tensors(lambda _: _HOLE, tree)

    def filled(self, values: Iterable[Any]) -> Any:
        """The tree with these in place of its tensors."""
        remaining = iter(values)
        return map_leaves(lambda x: next(remaining) if x is _HOLE else x, self._tree)


def tensors_of(tree: Any) -> list[Tensor]:
    if isinstance(tree, Tensor):
        return [tree]
    return [x for part in _parts(tree) for x in tensors_of(part)]


def counterparts(tree: Any, other: Any) -> list[Any]:
    """What `other` has in the place of each tensor of `tree`. None stands for a whole branch."""
    if isinstance(tree, Tensor) or other is None:
        return [other] * len(tensors_of(tree))
    pairs = zip(_parts(tree), _parts(other), strict=True)
    return [x for pair in pairs for x in counterparts(*pair)]


def map_tensors(change: Callable[[Tensor], Any], tree: Any) -> Any:
    return map_leaves(lambda x: change(x) if isinstance(x, Tensor) else x, tree)


def detached(tree: Any) -> Any:
    return map_tensors(lambda x: x.detach(), tree)


def replaced(tree: Any, old: object, new: object) -> Any:
    return map_leaves(lambda x: new if x is old else x, tree)


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    if not (parts := _parts(tree)):
        return change(tree)
    changed = [map_leaves(change, part) for part in parts]
    return tree if all(x is y for x, y in zip(changed, parts, strict=True)) else _of(changed, tree)


def _parts(tree: Any) -> list[Any]:
    if isinstance(tree, tuple | list):
        return list(tree)
    if isinstance(tree, dict):
        return list(tree.values())
    if isinstance(tree, types.FunctionType):
        return [cell.cell_contents for cell in tree.__closure__ or ()]
    if isinstance(tree, types.MethodType):
        return [tree.__func__, tree.__self__]
    if isinstance(tree, functools.partial):
        return [tree.func, tree.args, tree.keywords]
    return []


def _of(parts: list[Any], like: Any) -> Any:
    if isinstance(like, tuple | list):
        return type(like)(*parts) if hasattr(like, "_fields") else type(like)(parts)
    if isinstance(like, dict):
        return dict(zip(like, parts, strict=True))
    if isinstance(like, types.FunctionType):
        cells = tuple(map(types.CellType, parts))
        function = types.FunctionType(
            like.__code__, like.__globals__, like.__name__, like.__defaults__, cells
        )
        function.__kwdefaults__ = like.__kwdefaults__
        return function
    if isinstance(like, types.MethodType):
        return types.MethodType(*parts)
    return functools.partial(parts[0], *parts[1], **parts[2])
