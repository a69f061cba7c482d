"""Makes many mixed solves from several threads, and checks that nothing grows and no bit moves."""

import argparse
import ctypes
import gc
import itertools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

import _hybrid_native as native
from hybrid._cli.catalogue import CALLING_THE_CORE, SAMPLES
from hybrid._cli.workloads import compiled, gaussian

Solve = Callable[[], Any]

METHODS = ("resident", "panel", "lapack")
DTYPES = ("float32", "float64", "complex64", "complex128")
MOST_CALLERS = 16
INTERVALS = 5
MOST_ROUNDS = 6
# In one interval, the allocators may keep this much more for themselves.
TOLERATED_GROWTH = {"heap_bytes": 128 << 10, "resident_bytes": 2 << 20}
# On a GPU, JAX's own heap rises and falls by up to this much, whatever it computes.
GPU_HEAP_SWING = 4 << 20


class Mix:
    """Compiled solves, and the bits that each gives on its own."""

    def __init__(self, shape: tuple[int, ...], pairs: Iterable[tuple[str, str]]) -> None:
        self.solves = [
            compiled(SAMPLES[name], gaussian(shape, dtype), method=method)
            for (name, method), dtype in zip(pairs, itertools.cycle(DTYPES))
        ]
        self.expected = [bits_of(solve()) for solve in self.solves]

    def count_wrong(self, callers: int, calls: int) -> int:
        """Shares out the calls, each caller starting at another solve."""

        def call_in_turn(caller: int) -> int:
            turns = (i % len(self.solves) for i in range(caller, caller + calls // callers))
            return sum(bits_of(self.solves[i]()) != self.expected[i] for i in turns)

        # The threads end here, and with them what JAX and malloc keep for each, which would
        # otherwise build up for so long as to look like a leak.
        with ThreadPoolExecutor(callers) as threads:
            return sum(threads.map(call_in_turn, range(callers)))


def bits_of(results: Any) -> list[bytes]:
    return [x.tobytes() for x in jax.device_get(jax.tree.leaves(results))]


class _HeapStatistics(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_uint * 10),)


def heap_bytes() -> int:
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = _HeapStatistics
    _, _, _, _, mapped, _, _, in_use, _, _ = mallinfo().counts
    return int(mapped + in_use)


def _gpu_memory() -> dict[str, int]:
    """This includes what the vendor's libraries take for queues and handles."""
    if not shutil.which("nvidia-smi"):
        return {}
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return {"gpu_mib": sum(map(int, subprocess.check_output(query).split()))}


def held() -> dict[str, int]:
    """What the process holds between solves."""
    gc.collect()
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    amounts = {
        "threads": len(os.listdir("/proc/self/task")),
        "heap_bytes": heap_bytes(),
        "resident_bytes": resident_pages * os.sysconf("SC_PAGE_SIZE"),
    } | native.usage()
    del amounts["most_computing"]
    if statistics := jax.devices()[0].memory_stats():
        amounts["xla_device_bytes"] = statistics["bytes_in_use"]
    return amounts


def growing(samples: Sequence[dict[str, int]]) -> list[str]:
    """What grows in most intervals. A pool grows only when more calls overlap than ever before."""
    swing = 0 if jax.default_backend() == "cpu" else GPU_HEAP_SWING

    def grows(name: str) -> bool:
        steps = np.diff([sample[name] for sample in samples])
        rises = np.median(steps) > TOLERATED_GROWTH.get(name, 0)
        return bool(rises and (name != "heap_bytes" or steps.sum() > swing))

    return list(filter(grows, samples[0]))


def watch(
    work: Callable[[], object], measure: Callable[[], dict[str, int]] = held
) -> list[dict[str, int]]:
    """What is held before and after each interval of a round, which repeats while anything grows.

    The pools of XLA and malloc fill over tens of thousands of calls and level off. A leak does not.
    """
    for _ in range(MOST_ROUNDS):
        samples = [measure()]
        for _ in range(INTERVALS):
            work()
            samples.append(measure())
        if not growing(samples):
            break
    return samples


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--solves", type=int, default=10_000)
    parser.add_argument("--callers", type=int, default=4, choices=range(1, 9), metavar="1..8")
    parser.add_argument("--size", type=int, default=12, help="the matrices' order")
    given = parser.parse_args(argv)
    jax.config.update("jax_enable_x64", True)
    mix = Mix((2, given.size, given.size), itertools.product(CALLING_THE_CORE, METHODS))

    # Our pools grow to the most calls that have overlapped, so that comes first.
    wrong = [mix.count_wrong(MOST_CALLERS, 2 * MOST_CALLERS * len(mix.solves))]
    start = time.perf_counter()
    samples = watch(
        lambda: wrong.append(mix.count_wrong(given.callers, given.solves // INTERVALS)),
        lambda: held() | _gpu_memory(),
    )
    took = time.perf_counter() - start
    busy = time.process_time()
    time.sleep(1)
    busy = time.process_time() - busy

    totals = [given.solves // INTERVALS * i for i in range(len(wrong))]
    print(f"{'solves':18}", *(f"{total:11}" for total in totals[-len(samples) :]))
    for name in samples[0]:
        print(f"{name:18}", *(f"{sample[name]:11}" for sample in samples))
    growth = growing(samples)
    print(f"{took:.1f} s; {sum(wrong)} results differed; growing: {', '.join(growth) or 'nothing'}")
    print(f"An idle second took {1000 * busy:.1f} ms of CPU time.")
    return int(bool(any(wrong) or growth))


if __name__ == "__main__":
    sys.exit(main())
