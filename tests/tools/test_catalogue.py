"""The catalogue has every public function, so that none can skip the tests that follow from it."""

import functools
import inspect
import re
import types

import jax
import pytest

import _hybrid_native as native
import hybrid
import hybrid.numpy as hnp
from hybrid._cli.catalogue import CALLING_THE_CORE, FUNCTIONS, IN_NUMPY, OPERATIONS
from tests.support.matrices import gaussian

NOT_SOLVERS = {"export", "install", "options", "uninstall"}
# Only saved programs call these.
RETIRED_TARGETS = {"triangular_sqrt"}


@pytest.mark.parametrize(
    ("face", "listed"), [(hybrid, FUNCTIONS), (hnp, IN_NUMPY)], ids=["hybrid", "numpy"]
)
def test_it_has_every_public_function_and_no_other(face, listed):
    functions = {name for name in face.__all__ if not inspect.isclass(getattr(face, name))}
    assert functions - NOT_SOLVERS == set(listed), "see hybrid/_cli/catalogue"


@pytest.mark.jax
def test_each_sample_calls_its_own_function_and_between_them_they_call_every_target():
    targets = {}
    for name, function in FUNCTIONS.items():
        alone = types.SimpleNamespace(**{name: getattr(hybrid, name)})
        lowered = jax.jit(functools.partial(function.sample, alone)).lower(gaussian((2, 4, 4)))
        targets[name] = set(re.findall(r"@hybrid_(\w+)_v1", lowered.as_text()))
    assert [name for name in targets if targets[name]] == CALLING_THE_CORE
    assert set().union(*targets.values()) == set(native.OPERATIONS) - RETIRED_TARGETS


def test_every_function_has_a_benchmark_of_its_name_and_no_name_is_taken_twice():
    assert [name for name, f in FUNCTIONS.items() if name not in f.operations] == []
    assert len(OPERATIONS) == sum(len(f.operations) for f in FUNCTIONS.values())
