"""Streams and memory of CUDA tensors."""

import concurrent.futures

import pytest
import torch

import _hybrid_native as native
import hybrid
import hybrid.torch as ht
from tests.torch.support import assert_close, assert_same_bits, random

# By the host, by the fused kernel, by the large solver, and by merged launches.
each_route = pytest.mark.parametrize(
    "shape", [(16, 16), (256, 16, 16), (300, 300), (8, 200, 200)], ids=str
)
STREAMS = {"default": torch.cuda.default_stream, "side": torch.cuda.Stream}


def late(a):
    """A copy, which holds NaN until the current stream has worked for some 50 ms."""
    # The stream may finish while this thread waits for a core, or for another's call to the driver.
    for _ in range(20):
        copy = torch.full_like(a, torch.nan)
        torch.cuda._sleep(10**8)
        copy.copy_(a)
        if not torch.cuda.current_stream().query():
            return copy
    pytest.fail("the stream never lags behind the host")


@each_route
@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("name", ["eig", "svd", "pivoted_qr", "sqrtm"])
def test_a_solve_follows_slow_work_on_the_current_stream(name, stream, shape):
    a, function = random(shape), getattr(ht, name)
    expected = function(a)
    torch.cuda.synchronize()
    with torch.cuda.stream(STREAMS[stream]()):
        found = [x.clone() for x in function(late(a))]
        # It takes the workspace over, and must come after the solve.
        torch.full((2**24,), torch.nan, device="cuda")
    torch.cuda.synchronize()
    assert_same_bits(found, list(expected))


def test_a_backward_pass_follows_a_side_stream():
    a = random((200, 200))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # Far from the branch cut, where the root's derivative is well conditioned.
        x = late(a + 30 * torch.eye(200, device=a.device)).requires_grad_()
        root = ht.sqrtm(x)
        (root @ root).real.backward(late(a))
    torch.cuda.synchronize()
    assert_close(x.grad, a)


def test_threads_solve_on_streams_of_their_own():
    matrices = [random((8, 200, 200), seed=seed) for seed in range(4)]
    expected = list(map(ht.eig, matrices))
    torch.cuda.synchronize()

    def solve(a):
        with torch.cuda.stream(torch.cuda.Stream()):
            return [x.cpu() for x in ht.eig(late(a))]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_same_bits(list(pool.map(solve, matrices)), expected)


@pytest.mark.parametrize("shape", [(1000, 1000), (16, 250, 250)], ids=str)
def test_workspace_comes_from_pytorch_for_the_current_stream_and_goes_back(shape):
    a, stream = random(shape), torch.cuda.Stream()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    segments = {x["address"] for x in torch.cuda.memory_snapshot()}
    with torch.cuda.stream(stream):
        w = ht.eigvals(a)
    assert torch.cuda.max_memory_allocated() - before > a.nbytes
    assert torch.cuda.memory_allocated() - before < 2 * w.nbytes
    new = [x for x in torch.cuda.memory_snapshot() if x["address"] not in segments]
    assert {x["stream"] for x in new} == {stream.cuda_stream}
    assert native.usage()["workspace_bytes"] == 0
    stream.synchronize()


@pytest.mark.parametrize("shape", [(3000, 3000), (64, 400, 400)], ids=str)
def test_a_full_allocator_raises_its_error_and_the_next_call_works(shape):
    a = random(shape)
    expected = ht.eigvals(a)
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + 2**24
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    before = torch.cuda.memory_allocated()
    try:
        with pytest.raises(torch.OutOfMemoryError, match="Tried to allocate"):
            ht.eigvals(a)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert_same_bits(ht.eigvals(a), expected)
    assert torch.cuda.memory_allocated() <= before + 2 * expected.nbytes


def test_a_tensor_is_solved_where_it_lies(solves):
    a = random((300, 300))
    assert ht.eigvals(a.cpu()).is_cpu
    with hybrid.options(backend="cpu"):
        assert ht.eigvals(a).is_cuda
    on_the_host, on_the_device = solves()
    assert "backend=cpu" in on_the_host and "backend=cuda" in on_the_device
    with pytest.raises(ValueError, match="one device, got cuda:0 and cpu"):
        ht.lstsq(a, a.cpu())


def test_an_svd_that_names_its_driver_stays_pytorchs(solves):
    a = random((100, 100))
    ht.install()
    try:
        theirs = torch.linalg.svdvals(a, driver="gesvd")
        assert solves() == []
        assert_close(torch.linalg.svdvals(a), theirs)
        assert len(solves()) == 1
    finally:
        ht.uninstall()
