"""The tuning table behind method="auto": the user's rules, then the package's."""

import dataclasses
import functools
import math
import os
from pathlib import Path
from typing import Any

import jax

import _hybrid_native as native
from hybrid import _yaml_file
from hybrid._backends import PLATFORMS, expand_platforms
from hybrid._options import METHODS
from hybrid._yaml_file import Entry

VERSION = 1
DTYPES = ("float32", "float64", "complex64", "complex128")
CONCRETE_METHODS = tuple(method for method in METHODS if method != "auto")
PACKAGE_TABLE = Path(__file__).with_name("tuning.yaml")
UNBOUNDED = 2**63 - 1

_BOUNDS = ("min_size", "max_size", "min_batch", "max_batch", "max_entries")


@dataclasses.dataclass(frozen=True)
class Rule:
    """Settings for the calls that match. Bounds are inclusive, and no dtypes means all."""

    backend: str
    operation: str
    dtypes: tuple[str, ...] = ()
    min_size: int = 0
    max_size: int = UNBOUNDED
    min_batch: int = 0
    max_batch: int = UNBOUNDED
    max_entries: int = UNBOUNDED
    method: str = ""
    parameters: dict[str, int] = dataclasses.field(default_factory=dict)
    # Whether JAX's default SVD comes to us after `install`. None leaves it to a later rule.
    faster_than_jax: bool | None = None

    def covers(self, shape: tuple[Any, ...]) -> bool | None:
        """Whether the bounds hold for matrices of `shape`; None if that depends on a symbol."""
        *batch, m, n = shape
        size, count = jax.core.min_dim(m, n), math.prod(batch)
        holds = {
            _at_most(self.min_size, size),
            _at_most(size, self.max_size),
            _at_most(self.min_batch, count),
            _at_most(count, self.max_batch),
            _at_most(m * n, self.max_entries),
        }
        return False if False in holds else None if None in holds else True


def _at_most(x: Any, bound: Any) -> bool | None:
    try:
        return bound == UNBOUNDED or bool(x <= bound)
    except jax.errors.InconclusiveDimensionOperation:
        return None


def is_faster_than_jax(backend: str, operation: str, dtype: str, shape: tuple[Any, ...]) -> bool:
    """By the first matching rule that says. For a symbolic shape, at every size it may take."""
    for rule in load():
        applies = (rule.backend, rule.operation) == (backend, operation)
        if applies and rule.faster_than_jax is not None and dtype in (rule.dtypes or DTYPES):
            covers = rule.covers(shape)
            if covers or (covers is None and not rule.faster_than_jax):
                return rule.faster_than_jax
    return False


def user_table() -> Path:
    if named := os.environ.get("HYBRID_TUNING"):
        return Path(named).expanduser()
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    return Path(os.path.expanduser(config), "hybrid", "tuning.yaml")


def tables() -> list[Path]:
    """The files in force, in order. A file that HYBRID_TUNING names must exist."""
    has_own = os.environ.get("HYBRID_TUNING") or os.path.exists(user_table())
    return [user_table(), PACKAGE_TABLE] if has_own else [PACKAGE_TABLE]


@functools.cache
def load() -> list[Rule]:
    """Gives the core the tables' rules, once, and returns them. A bad table raises every time."""
    rules: list[Rule] = []
    for path in reversed(tables()):  # The package's rules hold even if the user's table is bad.
        rules = read(path) + rules
        activate(rules)
    return rules


def activate(rules: list[Rule]) -> None:
    # The core has no use for the last field, which is settled when a call is lowered.
    native.set_tuning([native.TuningRule(*dataclasses.astuple(rule)[:-1]) for rule in rules])


def read(path: Path) -> list[Rule]:
    table = _yaml_file.read(path).mapping(required=("version", "rules"))
    if table["version"].integer(0, UNBOUNDED) != VERSION:
        table["version"].fail(
            f"this hybrid reads version {VERSION}; `python -m hybrid tune` writes a new table"
        )
    return [rule for entry in table["rules"].items() for rule in _read_rule(entry)]


def read_parameters(entry: Entry) -> dict[str, int]:
    given = entry.mapping(optional=native.PARAMETERS)
    return {name: value.integer(*native.PARAMETERS[name]) for name, value in given.items()}


def _read_rule(entry: Entry) -> list[Rule]:
    """One rule for each back end and operation that the entry names."""
    settings = ("method", "parameters", "faster_than_jax")
    keys = entry.mapping(("backend", "operation"), ("dtypes", *_BOUNDS, *settings))
    names = [item.choice((*PLATFORMS, "gpu", "all")) for item in keys["backend"].some_items()]
    operations = [item.choice(native.OPERATIONS) for item in keys["operation"].some_items()]
    dtypes = keys["dtypes"].some_items() if "dtypes" in keys else []
    bounds = {key: keys[key].integer(0, UNBOUNDED) for key in _BOUNDS if key in keys}
    for least, most in (("min_size", "max_size"), ("min_batch", "max_batch")):
        if bounds.get(least, 0) > bounds.get(most, UNBOUNDED):
            keys[most].fail(f"is below {least}, so the rule matches nothing")
    method = keys["method"].choice(CONCRETE_METHODS) if "method" in keys else ""
    parameters = read_parameters(keys["parameters"]) if "parameters" in keys else {}
    faster = keys["faster_than_jax"].flag() if "faster_than_jax" in keys else None
    if faster is not None and set(operations) != {"svd"}:
        keys["faster_than_jax"].fail("applies to svd alone; install() takes over all else")
    if not method and not parameters and faster is None:
        entry.fail("a rule must set 'method' or 'parameters', or for svd 'faster_than_jax'")
    return [
        Rule(
            backend,
            operation,
            tuple(item.choice(DTYPES) for item in dtypes),
            **bounds,
            method=method,
            parameters=parameters,
            faster_than_jax=faster,
        )
        for backend in expand_platforms(names)
        for operation in operations
    ]
