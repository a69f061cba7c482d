"""What cannot fit is refused, with its size. tests/native does that for devices too."""

import jax
import numpy as np
import pytest

import hybrid
from benchmarks import large
from hybrid._jax import room
from tests.support.log import logged
from tests.support.matrices import gaussian
from tests.support.processes import run_python

pytestmark = pytest.mark.jax

TOO_LARGE = """
import resource, jax, jax.numpy as jnp, hybrid

a = jnp.zeros((4096, 4096), "float32").block_until_ready()
solve = jax.jit(hybrid.eig).lower(a).compile()
hybrid.eig(jnp.eye(70))
# Room for the result, of 128 MiB, and XLA's transposes, but not for the workspace.
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (400 << 20), resource.RLIM_INFINITY))
try:
    jax.block_until_ready(solve(a))
except jax.errors.JaxRuntimeError as error:
    print(error)
print(hybrid.eig(jnp.eye(70)).eigenvalues.tolist() == [1] * 70)
"""


def test_a_solve_that_cannot_fit_is_refused_before_it_starts():
    printed = run_python("-c", TOO_LARGE, HYBRID_METHOD="resident", MALLOC_ARENA_MAX="1").stdout
    refusal, next_is_right = printed.splitlines()
    assert "RESOURCE_EXHAUSTED: hybrid: eig failed in stage setup: out of host memory" in refusal
    assert "needs about 384.91 MiB of host memory (192.88 MiB of it workspace)" in refusal
    assert next_is_right == "True"


def compile_eig(*shape):
    return jax.jit(hybrid.eig).lower(jax.ShapeDtypeStruct(shape, "float32"))


def test_a_solve_that_the_device_cannot_hold_is_not_compiled(monkeypatch):
    monkeypatch.setattr(room, "device_memory", lambda platform: (2, 4 << 30))
    with hybrid.options(method="resident", parameters={"batch_workspace_mib": 64}):
        # The matrix and its vectors take 3 GiB, and the workspace as much again.
        with pytest.raises(
            jax.errors.JaxRuntimeError, match=r"eig needs about 6\.0\d GiB.* 4\.00 GiB"
        ):
            compile_eig(16384, 16384)
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"eig needs about 4\.5\d GiB"):
            compile_eig(768, 1024, 1024)
        # Half of this fits each of the two devices.
        assert "hybrid_eig_v1" in compile_eig(512, 1024, 1024).as_text()
        assert hybrid.export(jax.jit(hybrid.eig))(jax.ShapeDtypeStruct((16384, 16384), "float32"))
    with hybrid.options(method="lapack"):
        assert "hybrid_eig_v1" in compile_eig(16384, 16384).as_text()


def test_only_a_gpu_has_a_limit_that_is_known_when_compiling(backend):
    if backend == "cpu":
        assert "hybrid_eig_v1" in compile_eig(10**6, 10**6).as_text()
    else:
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"eig needs about 22\d\d\d\.\d\d GiB"):
            compile_eig(10**6, 10**6)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("eig", (500, 500)),
        ("hessenberg", (500, 500)),
        ("schur", (500, 500)),
        ("pivoted_qr", (500, 500)),
        ("pivoted_qr", (3000, 150)),
        ("svd", (400, 400)),
        ("svd", (200, 900)),
        ("svd", (60, 64, 64)),
    ],
)
def test_the_size_that_a_refusal_would_give_is_about_right(name, shape, capfd):
    keywords = {"eig": {"left": True}, "hessenberg": {"calc_q": True}}.get(name, {})
    parameters = {"panel_width": 8, "reflector_block": 16, "deflation_window": 16}
    solve, a = getattr(hybrid, name), gaussian(shape, np.float32)
    with hybrid.options(method="resident", parameters=parameters | {"chase_window": 16}):
        _, sizes = logged(capfd, lambda: jax.block_until_ready(solve(a, **keywords)))
    assert 0.7 <= sizes["estimate"] / (sizes["workspace"] + sizes["pinned"]) <= 1.2


def test_the_traces_tell_a_wrong_eigenvalue():
    a = large.make_matrix(60, 50)
    sums, w = large.Sums.of(a), np.array(hybrid.eigvals(a))
    assert max(sums.ratios(w)) <= large.LIMIT
    w[abs(w).argmax()] *= 0.99
    assert min(sums.ratios(w)) > large.LIMIT
