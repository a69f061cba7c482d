"""CuPy's arrays in `hybrid.numpy`, and all front ends in one process."""

import cmath
import concurrent.futures
import pickle

import cupy
import cupyx.scipy.sparse
import numpy as np
import pytest
import torch

import hybrid
import hybrid.numpy as hnp
import hybrid.torch as ht
from tests.support.manual import blocks
from tests.support.matrices import gaussian
from tests.support.processes import run_python
from tests.torch.support import (
    PLAIN_CALLS,
    SAMPLES,
    Problem,
    assert_close,
    assert_same_bits,
    leaves,
    tensor,
)


def fetched(results):
    assert all(type(x) is cupy.ndarray for x in leaves(results))
    return [x.get() for x in leaves(results)]


def assert_like_numpy(call, roundings=500):
    with hybrid.options(backend="cuda"):
        expected = call.by(hnp, *call.arrays)
    found = call.by(hnp, *map(cupy.asarray, call.arrays))
    assert type(found) in (type(expected), cupy.ndarray)
    assert_close(fetched(found), expected, roundings)


# CuPy compiles each of its kernels for each type, which is most of the time here.
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("name", SAMPLES)
def test_it_gives_what_numpy_gives(name, dtype):
    a = gaussian((3, 6, 6), dtype)
    a[1, 2, 3] = np.nan
    assert_like_numpy(Problem(name, a))
    assert_like_numpy(Problem(name, a[0]))


@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 0)], ids=str)
@pytest.mark.parametrize("name", PLAIN_CALLS)
def test_empty_input(name, shape):
    assert_like_numpy(Problem(name, gaussian(shape, np.complex128)))


def test_least_squares_with_many_rows_mixed_ranks_and_a_shared_side():
    a, b = gaussian((2, 600, 100), np.complex128), gaussian((600,), np.complex128, seed=1)
    a[1, :, 0] = a[1, :, 1]
    x, rank = fetched(hnp.lstsq(cupy.asarray(a), cupy.asarray(b), rcond=cupy.asarray(1e-10)))
    assert rank.tolist() == [100, 99]
    assert_close(x, np.linalg.pinv(a, 1e-10) @ b)


def test_a_users_function_gets_plain_numbers():
    a = cupy.asarray(np.array([[0, 1], [1, 0]], np.complex128))
    (f,) = fetched(hnp.matrix_function(a, cmath.exp))
    assert_close(f, np.cosh(1) * np.eye(2) + np.sinh(1) * a.get())


def test_views_integers_and_lists():
    z = gaussian((4, 10, 10), np.complex128)
    for view in (lambda z: z[::-2, 1::2, 3:8], lambda z: z.real.mT, lambda z: z[0].imag[::-1]):
        found = hnp.eig(view(cupy.asarray(z)))
        assert_same_bits(fetched(found), fetched(hnp.eig(cupy.asarray(view(z).copy()))))
    x, _ = fetched(hnp.lstsq(cupy.asarray([[2, 1], [0, 3]]), [3, 3]))
    assert_close(x, np.ones(2))


def test_the_manuals_example_runs():
    exec("\n".join(blocks("docs/numpy.md", "python")), {})


def test_bad_input_names_its_cause():
    a = cupy.asarray(np.eye(3))
    with pytest.raises(TypeError, match="float16"):
        hnp.eig(cupy.asarray(np.eye(3, dtype=np.float16)))
    with pytest.raises(TypeError, match=r"sparse matrices; call toarray"):
        hnp.eig(cupyx.scipy.sparse.coo_matrix((3, 3)))
    with pytest.raises(ValueError, match=r"lstsq needs .* one device, got cuda:0 and cpu"):
        hnp.lstsq(a, np.ones(3))


@pytest.mark.parametrize("shape", [(16, 16), (256, 16, 16), (300, 300), (8, 200, 200)], ids=str)
@pytest.mark.parametrize("side", [False, True])
def test_a_solve_follows_slow_work_on_the_current_stream(side, shape):
    a = cupy.asarray(gaussian(shape))
    expected, slow = fetched(hnp.eig(a)), cupy.zeros((8192, 8192))
    late, product = cupy.empty_like(a), slow @ slow
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) if side else cupy.cuda.Stream.null as stream:
        # The stream may finish while this thread waits for a core.
        for _ in range(20):
            late.fill(np.nan)
            for _ in range(3):
                cupy.matmul(slow, slow, out=product)
            late[...] = a
            if not stream.done:
                break
        else:
            pytest.fail("the stream never lags behind the host")
        assert_same_bits(fetched(hnp.eig(late)), expected)


@pytest.mark.parametrize("shape", [(3000, 3000), (64, 400, 400)], ids=str)
def test_workspace_comes_from_the_current_pool_whose_error_is_raised(shape):
    a, pool = cupy.asarray(gaussian(shape)), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        pool.set_limit(2**24)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            hnp.eigvals(a)
        pool.set_limit(2**40)
        w = hnp.eigvals(a)
    assert pool.used_bytes() < 2 * w.nbytes and pool.total_bytes() > a.nbytes
    np.testing.assert_allclose(w.get().sum(-1), np.trace(a.get(), 0, -2, -1), atol=1e-8)


def test_a_solve_that_cannot_fit_raises_cupys_error():
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError, match="the call needs about") as caught:
        hnp.eigvals(cupy.broadcast_to(cupy.zeros(1), (2**20, 2**20)))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_all_front_ends_at_once_give_the_same_bits():
    a = gaussian((4, 300, 300), np.complex128)

    def by_numpy():
        with hybrid.options(backend="cuda"):
            return hnp.eig(a)

    ways = [
        by_numpy,
        lambda: hybrid.eig(a),
        lambda: ht.eig(tensor(a)),
        lambda: fetched(hnp.eig(cupy.asarray(a))),
    ]
    expected = by_numpy()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda solve: solve(), 3 * ways):
            assert_same_bits(found, expected)
    torch.cuda.synchronize()


def test_tf32_costs_no_digits_and_no_back_end_of_jax_starts():
    program = """
import sys, cupy, numpy, hybrid.numpy, hybrid._jax.private
a = numpy.random.default_rng(0).standard_normal((256, 256), "float32")
u, s, vh = numpy.linalg.svd(a.astype(float))
found = hybrid.numpy.low_rank(cupy.asarray(a), 255).get()
assert found.dtype == a.dtype and abs(found - u[:, :255] * s[:255] @ vh[:255]).max() < 1e-4
assert not hybrid._jax.private.has_backends() and "torch" not in sys.modules
"""
    run_python("-c", program, JAX_PLATFORMS="", CUPY_TF32="1")
