"""What the functions give, and which tensors they take. tests/contract checks NumPy's values."""

import inspect
import pickle

import numpy as np
import pytest
import torch

import hybrid
import hybrid.numpy as hnp
import hybrid.torch as ht
from hybrid._cli.catalogue import IN_NUMPY
from tests.support.matrices import gaussian
from tests.support.processes import run_python
from tests.torch.support import (
    DEVICE,
    PLAIN_CALLS,
    SAMPLES,
    Problem,
    assert_close,
    assert_same_bits,
    leaves,
    problem,
    random,
    tensor,
)

each_function = pytest.mark.parametrize("name", SAMPLES)


def test_it_has_numpys_names_and_signatures():
    assert set(ht.__all__) == {*hnp.__all__, "install", "uninstall"}
    for name in IN_NUMPY:
        ours = getattr(ht, name)
        assert inspect.signature(ours) == inspect.signature(getattr(hnp, name))
        assert pickle.loads(pickle.dumps(ours)) is ours


@each_function
def test_it_gives_what_numpy_gives(name, dtype):
    a = gaussian((3, 6, 6), dtype)
    a[1, 2, 3] = np.nan
    call = Problem(name, a)
    with hybrid.options(backend=DEVICE):
        expected = call.by(hnp, *call.arrays)
    for requires_grad in (False, True):
        found = call(*call.tensors(requires_grad=requires_grad))
        assert type(found) is type(expected) or torch.is_tensor(found)
        assert {x.device.type for x in leaves(found)} == {DEVICE}
        assert all(x[::2].isfinite().all() for x in leaves(found))
        assert_close(found, expected)


@pytest.mark.parametrize("name", ["eig", "eigvals", "hessenberg", "pivoted_qr", "schur", "svd"])
def test_a_factorisation_has_the_bits_of_jaxs(name, double):
    a = gaussian((2, 70, 70), np.dtype(double))
    expected = getattr(hybrid, name)(a)
    for requires_grad in (False, True):
        assert_same_bits(getattr(ht, name)(tensor(a, requires_grad=requires_grad)), expected)


VIEWS = {
    "adjoint": lambda z: z[:2, :5, :5].mH,
    "negated": lambda z: z[:2, :5, :5].conj().imag,
    "real part": lambda z: z[:2, :5, :5].real,
    "slice": lambda z: z[1::2, 1::2, 3:8],
    "expanded": lambda z: z[0, :5, :5].expand(2, 5, 5),
    "batch last": lambda z: z[:, :4, :2].permute(2, 0, 1),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_solved_as_its_values_and_left_as_it_was(view):
    z = random((4, 10, 10), "complex128")
    a, before = VIEWS[view](z), z.clone()
    values = tensor(a.numpy(force=True).copy())
    for function in (ht.eig, ht.svd, ht.schur, ht.pivoted_qr):
        assert_same_bits(function(a), function(values))
    assert_close(ht.sqrtm(a), ht.sqrtm(values))
    assert torch.equal(z, before)


@pytest.mark.parametrize("name", PLAIN_CALLS)
@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 0, 0), (1, 1)], ids=str)
def test_empty_and_tiny_input(name, shape):
    call = problem(name, "complex128", shape)
    with hybrid.options(backend=DEVICE):
        expected = call.by(hnp, *call.arrays)
    assert_close(call(*call.tensors()), expected)


@each_function
def test_meta_tensors_give_shapes(name, solves):
    call = problem(name, "float32")
    found = leaves(call(*(x.to("meta") for x in call.tensors())))
    assert solves() == []
    assert all(x.is_meta for x in found)
    expected = leaves(call(*call.tensors()))
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]


@pytest.mark.parametrize("device", [DEVICE, "meta"])
def test_a_scalar_may_stay_on_the_host(device):
    a, scalar = random((2, 3, 3)).to(device), torch.tensor(0.5, requires_grad=True)
    power, (x, _) = ht.fractional_matrix_power(a, scalar), ht.lstsq(a, a, rcond=scalar)
    assert power.device == x.device == a.device and power.requires_grad


def test_integers_take_the_default_type_and_other_arrays_follow_the_tensors():
    a = tensor([[2, 1], [0, 3]])
    assert_close(ht.eigvals(a), tensor([2, 3], dtype=torch.complex64))
    x, rank = ht.lstsq(a, np.array([3.0, 3.0]), rcond=torch.tensor(1e-3))
    assert_close((x, rank), (np.ones(2), np.int32(2)))
    assert x.device.type == DEVICE


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (torch.Tensor.half, TypeError, "torch.float16"),
        (torch.Tensor.bfloat16, TypeError, "torch.bfloat16"),
        (lambda a: a.to(torch.complex32), TypeError, "torch.complex32"),
        (torch.Tensor.to_sparse, TypeError, "sparse_coo.*to_dense"),
        (torch.Tensor.to_sparse_csr, TypeError, "sparse_csr.*to_dense"),
        (lambda a: torch.nested.nested_tensor([a, a], layout=torch.jagged), TypeError, "nested"),
        (lambda a: "a", TypeError, "<U1"),
        (lambda a: a[0, 0], ValueError, r"\[\]|\(\)"),
    ],
)
def test_bad_input_names_its_cause(make, error, cause):
    a = random((3, 3))
    for call in (ht.eig, lambda x: ht.lstsq(a, x), lambda x: ht.solve_sylvester(a, x, a)):
        with pytest.raises(error, match=cause):
            call(make(a))


def test_operands_that_do_not_belong_together():
    a = random((2, 3, 3))
    with pytest.raises(ValueError, match=f"lstsq needs .* one device, got {DEVICE}.* and meta"):
        ht.lstsq(a, b=a.to("meta"))
    with pytest.raises(ValueError, match="batch dimensions that broadcast"):
        ht.solve_sylvester(a, a, random((3, 3, 3)))


def test_running_out_of_memory_raises_pytorchs_error_and_the_next_call_works():
    with pytest.raises(torch.OutOfMemoryError):
        ht.eigvals(random((1, 1)).expand(2**20, 2**20))
    assert ht.eigvals(tensor([[2.0]])) == 2


@pytest.mark.parametrize("name", ["sqrtm", "lstsq", "matrix_function"])
def test_settings_that_shorten_products_change_no_digits(name):
    call = problem(name, "float32", (2, 64, 64))

    def solve(dtype):
        tensors = [x.to(dtype).requires_grad_() for x in call.tensors()]
        return call.smooth(*tensors), torch.autograd.grad(call.loss(*tensors), tensors[-1])

    def errors(found):
        return [
            (x - y).abs().max() / y.abs().max() for x, y in zip(leaves(found), exact, strict=True)
        ]

    exact = leaves(solve(torch.float64))
    usual = errors(solve(torch.float32))
    with torch.autocast(DEVICE):
        under_autocast = errors(solve(torch.float32))
    torch.set_float32_matmul_precision("medium")
    try:
        under_tf32 = errors(solve(torch.float32))
    finally:
        torch.set_float32_matmul_precision("highest")
    for found in (under_autocast, under_tf32):
        assert all(x <= 4 * y for x, y in zip(found, usual, strict=True)), (found, usual)


def test_options_reach_the_solve_and_its_backward_pass(solves):
    a = random((4, 4), requires_grad=True)
    with hybrid.options(method="panel"):
        x = ht.solve_sylvester(a, a, a)
    assert all("method=panel" in line for line in solves())
    x.sum().backward()
    lines = solves()
    assert lines and all("method=panel" in line for line in lines)


def test_no_back_end_of_jax_starts():
    program = f"""
import torch, hybrid.torch, hybrid._jax.private
hybrid.torch.install("all")
a = torch.rand(9, 9, device="{DEVICE}", requires_grad=True)
(hybrid.torch.sqrtm(a).abs().sum() + torch.linalg.eigvals(a).abs().sum()).backward()
assert a.grad.isfinite().all() and not hybrid._jax.private.has_backends()
"""
    run_python("-W", "error::UserWarning", "-c", program, JAX_PLATFORMS="")
