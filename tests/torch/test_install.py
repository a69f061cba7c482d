"""After `install`, PyTorch's own calls reach our solvers and otherwise behave as before."""

import pytest
import torch
from torch.linalg import eig

import hybrid.torch as ht
from hybrid._torch import kernel
from tests.torch.support import DEVICE, assert_close, assert_same_bits, leaves, random

PLATFORM = kernel.GPU_BACKEND if DEVICE == "cuda" else "cpu"


@pytest.fixture(autouse=True)
def uninstalled_afterwards():
    yield
    ht.uninstall()


@pytest.fixture
def faster_from_order_five(table):
    table.write_text(
        "version: 1\nrules:\n"
        "  - {backend: all, operation: svd, min_size: 5, faster_than_jax: true}\n"
        "  - {backend: all, operation: svd, faster_than_jax: false}\n"
    )


CALLS = {
    "eig": (eig, ht.eig),
    "eigvals": (torch.linalg.eigvals, ht.eigvals),
    "svd": (torch.linalg.svd, ht.svd),
    "economic svd": (
        lambda a: torch.linalg.svd(a[:, 1:], False),
        lambda a: ht.svd(a[:, 1:], False),
    ),
    "svdvals": (torch.linalg.svdvals, lambda a: ht.svd(a, compute_uv=False)),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_ours_until_uninstall(name, dtype, faster_from_order_five, solves):
    (theirs, ours), a = CALLS[name], random((2, 6, 6), dtype).mH
    # On a GPU, PyTorch 2.11's own eig overwrites a column-major input. Ours must not.
    original, before = a.clone(), theirs(a.clone())
    ht.install(PLATFORM)
    ht.install("all")
    assert solves() == []
    found = theirs(a)
    assert len(solves()) == 1
    ht.uninstall()
    assert type(theirs(a.clone())) is type(found)
    assert solves() == []
    assert_same_bits(a, original)
    assert_same_bits(tuple(found), tuple(ours(a)))
    assert [x.stride() for x in found] == [x.stride() for x in before]


def test_the_log_says_why_a_call_is_left_to_pytorch(faster_from_order_five, capfd):
    ht.install(PLATFORM)
    with ht.options(log=True):
        torch.linalg.svd(random((4, 4)))
    assert "left to PyTorch: svd float64 4x4: the tuning table" in capfd.readouterr().err


def test_only_the_platforms_named_are_taken(solves):
    ht.install()
    eig(random((4, 4)).cpu())
    assert solves() == []
    with pytest.raises(ValueError, match="unknown platform 'tpu'"):
        ht.install("tpu")


def test_an_svd_is_ours_only_where_the_table_says(faster_from_order_five, solves):
    small, large = random((4, 9)), random((5, 9))
    expected = torch.linalg.svd(small), torch.linalg.pinv(large), torch.linalg.matrix_norm(large, 2)
    ht.install(PLATFORM)
    assert_same_bits(tuple(torch.linalg.svd(small)), tuple(expected[0]))
    assert solves() == []
    assert_close([torch.linalg.pinv(large), torch.linalg.matrix_norm(large, 2)], expected[1:])
    assert len(solves()) == 2


def loss(a):
    (w, v), (u, s, vh) = torch.linalg.eig(a), torch.linalg.svd(a)
    return sum((abs(x) ** 3).sum() for x in (w, v, u, s, vh, torch.linalg.eigvals(a)))


def test_gradients_vmap_and_compile_stay_pytorchs(double, faster_from_order_five, solves):
    a = random((2, 5, 5), double, requires_grad=True)
    expected = torch.autograd.grad(loss(a), a)
    ht.install(PLATFORM)
    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
    # PyTorch cannot compile its own rule for a complex SVD.
    for function in [loss, lambda a: torch.vmap(loss)(a).sum()] + [compiled] * (not a.is_complex()):
        assert_close(torch.autograd.grad(function(a), a), expected, 1e4)
        assert {line[0] for line in solves()} == {"eig", "svd"}


@pytest.mark.parametrize("operator", ["linalg_eig", "_linalg_eigvals", "_linalg_svd"])
def test_results_have_the_layout_that_the_compiler_expects(operator, faster_from_order_five):
    ht.install(PLATFORM)
    operator = getattr(torch.ops.aten, operator).default
    with torch._subclasses.FakeTensorMode():
        expected = operator(torch.empty(2, 5, 5, device=DEVICE))
    found = operator(random((2, 5, 5), "float32"))
    assert [x.stride() for x in leaves(found)] == [x.stride() for x in leaves(expected)]


@pytest.mark.parametrize("function", [eig, torch.linalg.eigvals, torch.linalg.svd])
def test_bad_input_raises(function, faster_from_order_five):
    def outcome(a):
        try:
            return [x.shape for x in function(a)]
        except RuntimeError as error:
            return str(error)

    a = random((2, 5, 5))
    odd = [a[0, 0], a[:, 1:], a.half(), a.int(), a[:0], a[:, :0, :0]]
    expected = list(map(outcome, odd))
    ht.install(PLATFORM)
    assert list(map(outcome, odd)) == expected
    a[1, 2, 3] = torch.inf
    with pytest.raises(torch.linalg.LinAlgError, match="infs or NaNs"):
        function(a)
