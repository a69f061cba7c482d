"""Many callers and many calls. `python -m benchmarks.soak` is the long form."""

import collections
import contextlib
import itertools
import re
import time
from pathlib import Path

import pytest

import _hybrid_native as native
from benchmarks import soak
from hybrid._cli.catalogue import CALLING_THE_CORE

pytestmark = [pytest.mark.contract, pytest.mark.jax]


@pytest.fixture(scope="module")
def mix():
    return soak.Mix((3, 12, 12), zip(CALLING_THE_CORE, itertools.cycle(soak.METHODS)))


def test_sixteen_threads_get_the_bits_of_one(mix):
    assert mix.count_wrong(16, 16 * len(mix.solves)) == 0
    usage = native.usage()
    assert usage["most_computing"] <= native.available_cores()
    assert usage["workers"] < native.available_cores()


def test_nothing_grows(mix, backend):
    def solve():
        assert mix.count_wrong(2, 18 if backend == "oneapi" else 400) == 0

    samples = soak.watch(solve)
    assert soak.growing(samples) == [], samples
    assert samples[-1]["workspace_bytes"] == samples[-1]["queue_sets_in_use"] == 0


@pytest.mark.parametrize("most", [6, None], ids=["pool", "leak"])
def test_a_leak_is_told_from_a_pool_that_fills(most):
    kept = collections.deque(maxlen=most)
    samples = soak.watch(
        lambda: kept.append([bytearray(4000) for _ in range(400)]),
        lambda: {"heap_bytes": soak.heap_bytes()},
    )
    assert ("heap_bytes" in soak.growing(samples)) == (most is None)


def worker_states():
    """Each worker's state, and how often it has been scheduled."""
    states = []
    for task in sorted(Path("/proc/self/task").iterdir()):
        with contextlib.suppress(OSError):  # Another thread may have ended meanwhile.
            status = dict(re.findall(r"(\w+):\t(\S+)", (task / "status").read_text()))
            if status["Name"] == "hybrid-worker":
                states.append((status["State"], status["voluntary_ctxt_switches"]))
    return states


def test_idle_workers_sleep(mix):
    mix.count_wrong(1, len(mix.solves))
    for _ in range(100):
        before = worker_states()
        time.sleep(0.2)
        if worker_states() == before and {state for state, _ in before} <= {"S"}:
            break
    else:
        pytest.fail(f"the workers keep running: {before}")
    assert len(before) == native.usage()["workers"]
    assert before or native.available_cores() == 1
