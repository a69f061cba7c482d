"""One core, forks, exits and first calls, each in a process of its own."""

import pytest

import _hybrid_native as native
from tests.support.processes import run_python

pytestmark = pytest.mark.jax

ONE_CORE = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, numpy as np, hybrid, _hybrid_native as native

jax.config.update("jax_num_cpu_devices", 4)
a = np.random.default_rng(0).standard_normal((8, 70, 70), np.float32)
mesh = jax.sharding.Mesh(jax.devices(), "batch")
with hybrid.options(method="panel", host_threads=8):
    w = np.asarray(hybrid.eigvals(jax.device_put(a, jax.NamedSharding(mesh, jax.P("batch")))))
np.testing.assert_allclose(w.sum(1), np.trace(a, axis1=1, axis2=2), atol=1e-2)
print(native.available_cores(), native.usage()["workers"], native.usage()["most_computing"])
"""

HELPERS = """
import numpy as np, hybrid, hybrid.numpy as hnp, _hybrid_native as native

for n in (64, 96):
    with hybrid.options(backend="cpu", method="lapack"):
        hnp.eig(np.random.default_rng(0).standard_normal((n, n)))
    print(native.usage()["workers"])
"""

FIRST_CALL = """
import numpy as np, hybrid

a = np.random.default_rng(0).standard_normal((22, 37, 37), np.float32)
with hybrid.options(method="resident", parameters={"fused_size": 64, "thread_size": 0}):
    w = np.asarray(hybrid.eig(a).eigenvalues)
np.testing.assert_allclose(w.sum(1), np.trace(a, axis1=1, axis2=2), atol=1e-2)
"""

FORKS = """
import os, signal, jax.numpy as jnp, numpy as np, hybrid, _hybrid_native as native

def solve(eigvals):
    w = np.asarray(eigvals(np.ones((4, 40, 40), np.float32)))
    has_pool = native.usage()["workers"] >= min(native.available_cores(), 4) - 1
    return round(float(w.real.sum())), has_pool

def in_child(eigvals):
    if os.fork() == 0:
        signal.alarm(120)
        try:
            print(*solve(eigvals), flush=True)
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    assert os.wait()[1] == 0

in_child(hybrid.eigvals)
hybrid.install("cpu")
solve(hybrid.eigvals)
in_child(hybrid.eigvals)
in_child(jnp.linalg.eigvals)
print(*solve(hybrid.eigvals))
"""

WORK_LEFT = """
import sys, time, jax, numpy as np, hybrid, _hybrid_native as native

a = np.random.default_rng(0).standard_normal((4, 90, 90), np.float32)
# On the CPU, JAX queues only programs that it takes for costly.
solve = jax.jit(lambda a: hybrid.eig(a @ a))
with hybrid.options(method="panel"):
    queued = [solve(a) for _ in range(4)]
while not (native.usage()["queue_sets_in_use"] or queued[-1].eigenvalues.is_ready()):
    time.sleep(0.001)
sys.exit(7)
"""


def test_four_devices_share_one_core():
    assert run_python("-c", ONE_CORE).stdout.split() == ["1", "0", "1"]


def test_a_matrix_wakes_only_the_threads_that_its_size_pays_for():
    helpers = [int(word) for word in run_python("-c", HELPERS).stdout.split()]
    assert helpers == [0, min(native.available_cores() - 1, 1)]


def test_a_forked_child_works_or_says_why_not():
    early, late, rerouted, parent = run_python(
        "-c", FORKS, HYBRID_METHOD="lapack"
    ).stdout.splitlines()
    assert early == parent == "160 True"
    assert late == rerouted
    assert "forked after JAX had started" in late


@pytest.mark.contract
def test_an_exit_with_work_queued_is_clean(backend, request):
    variable = "HYBRID_BACKEND" if request.config.getoption("--backend") else "JAX_PLATFORMS"
    done = run_python("-c", WORK_LEFT, status=7, **{variable: backend})
    assert "hybrid" not in done.stderr


@pytest.mark.contract
def test_compiling_a_kernel_reads_no_freed_memory(request):
    """With glibc told to overwrite it, which makes such a crash certain."""
    backend = request.config.getoption("--backend") or "cpu"
    run_python(
        "-c", FIRST_CALL, HYBRID_BACKEND=backend, SYCL_CACHE_PERSISTENT="0", MALLOC_PERTURB_="165"
    )
