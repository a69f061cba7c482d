"""Every operation's workspace function says what its solver takes. The log has both figures."""

import math

import pytest

import _hybrid_native as native
from hybrid._core import backends
from tests.support.core_calls import each_choice_of_flags, operands_for, solve
from tests.support.log import logged

MOST_RATIO = 1.3
# A session takes memory in chunks of this size, and a few small pieces may each start one.
CHUNK = 64 << 10
# Blocks as small for these matrices as the defaults are for those that fill a device.
SMALL_BLOCKS = {"panel_width": 8, "reflector_block": 16, "deflation_window": 16, "chase_window": 16}


def estimated_and_taken(capfd, backend, operation, operands, attributes):
    loaded = backends.require(backend)
    with_log = attributes | {"log": True}
    _, sizes = logged(capfd, lambda: solve(operation, operands, with_log, backend=loaded))
    asked = native.workspace_of(operation, operands, attributes=attributes, backend=loaded)
    assert asked.device + asked.pinned + asked.host == sizes["estimate"]
    return sizes["estimate"], sizes["workspace"] + sizes["pinned"]


@pytest.mark.parametrize("method", native.METHODS[1:])
@pytest.mark.parametrize("operation", native.OPERATIONS)
@pytest.mark.parametrize(
    ("dtype", "batch", "m", "n"),
    [
        ("float64", (), 260, 260),
        ("complex64", (), 900, 150),
        ("float32", (), 150, 400),
        ("complex128", (40,), 24, 20),
        ("float64", (3,), 5, 5),
        ("float64", (0,), 5, 5),
        ("float64", (), 0, 0),
    ],
)
def test_the_estimate_is_what_is_taken(operation, method, dtype, batch, m, n, backend, capfd):
    if operation == "unbalanced_sylvester":  # For it, m is the order of a Schur form.
        m = min(m, 300)
    operands = operands_for(operation, dtype, m, n, batch)
    for flags in each_choice_of_flags(operation):
        attributes = flags | SMALL_BLOCKS | {"method": method, "host_threads": 1}
        estimate, taken = estimated_and_taken(capfd, backend, operation, operands, attributes)
        assert taken <= MOST_RATIO * estimate + 2 * CHUNK * (estimate > 0), flags
        # Each member of a merged batch rounds up on its own.
        assert estimate <= MOST_RATIO * taken + (1 + math.prod(batch)) * CHUNK * (taken > 0), flags


@pytest.mark.parametrize(
    ("operation", "attributes", "expected"),
    [("eig", {"method": "resident"}, 0), ("leading_conditions", {}, CHUNK)],
)
def test_the_smallest_workspaces_are_exact(operation, attributes, expected, capfd):
    operands = operands_for(operation, "float64", 60, 60)
    assert estimated_and_taken(capfd, "cpu", operation, operands, attributes) == (expected,) * 2


def test_a_fused_batch_counts_what_it_spills(capfd):
    operands = operands_for("eig", "float64", 40, 40, (50,))
    attributes = {"method": "resident", "shared_kib": 1}
    estimate, taken = estimated_and_taken(capfd, "cpu", "eig", operands, attributes)
    assert 2 * operands[0].nbytes < taken <= estimate <= taken + CHUNK


def test_each_host_thread_counts(capfd):
    operands = operands_for("schur", "float64", 150, 150, (4,))
    lapack = {"method": "lapack"}
    one, two = (
        estimated_and_taken(capfd, "cpu", "schur", operands, lapack | {"host_threads": k})
        for k in (1, 2)
    )
    assert two == tuple(min(2, native.available_cores()) * size for size in one)
