"""`torch.compile` takes every function whole, with its backward pass."""

import numpy as np
import pytest
import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

import hybrid
import hybrid.torch as ht
from hybrid._torch.programs import InBytecode
from tests.torch.support import (
    DIFFERENTIABLE,
    SAMPLES,
    assert_close,
    assert_same_bits,
    each_of,
    problem,
    random,
    tensor,
)


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()


def compiled(function, **how):
    """All steps but the last, which takes a C++ compiler many seconds."""
    return torch.compile(function, fullgraph=True, backend="aot_eager", **how)


@pytest.mark.parametrize("name", SAMPLES)
def test_results(name):
    call = problem(name, "float64")
    found, expected = compiled(call.__call__)(*call.tensors()), call(*call.tensors())
    assert type(found) is type(expected)
    assert_same_bits(found, expected)


@each_of(DIFFERENTIABLE, quick=["eig", "logm", "lstsq", "matrix_function"])
def test_gradients(name):
    call = problem(name, "complex128")
    tensors = call.tensors(requires_grad=True)
    found, expected = (
        torch.autograd.grad(loss(*tensors), tensors) for loss in (compiled(call.loss), call.loss)
    )
    assert_close(found, expected, 1e4)


def test_one_program_takes_the_branch_that_each_matrix_needs_and_solves_once(solves):
    radius = compiled(lambda a: ht.eigvals(a).real.max())
    lags = np.eye(4, k=-1)
    lags[0, 0] = 0.9
    for a, row in [(np.diag([4.0, 3, 2, 1]), np.eye(4)[0]), (lags, 0.9 ** -np.arange(4))]:
        a = tensor(a, requires_grad=True)
        radius(a).backward()
        assert_close(a.grad[0], row)
        assert [line[0] for line in solves()].count("eig") == 1


def test_opcheck_of_the_operators_that_are_not_the_cores(double):
    a, graphs = random((2, 4, 4), double), []

    def keep(graph, inputs):
        graphs.append(graph)
        return make_boxed_func(graph)

    torch.compile(ht.eigvals, backend=aot_autograd(fw_compiler=keep))(a)
    operator = torch.ops.hybrid.program.default
    (call,) = graphs[0].graph.find_nodes(op="call_function", target=operator)
    torch.library.opcheck(operator, ([a], call.args[1]))
    torch.library.opcheck(torch.ops.hybrid.bit_cast.default, (a.real.mT, torch.int64))


def test_transformations_inside():
    a = random((3, 4, 4))
    gradients = compiled(torch.vmap(torch.func.grad(lambda a: (ht.eigvals(a) ** 2).sum().real)))
    assert_close(gradients(a), 2 * a.mT)
    change = compiled(lambda a: torch.func.jvp(lambda a: ht.eigvals(a).sum(-1), (a,), (a,))[1])
    assert_close(change(a).real, a.diagonal(0, -2, -1).sum(-1))


def test_sizes_arguments_and_options_may_change_between_calls(solves):
    def truncated(a, rank, rtol):
        return ht.truncated_qr(a, rank, rtol=rtol)

    program = compiled(truncated)
    for n, rank, rtol in [(4, 2, 0.0), (6, 5, 0.9), (7, 3, 0.5)]:
        a = random((n, n + 1))
        assert_same_bits(program(a, rank, rtol), truncated(a, rank, rtol))
    for method in ("panel", "resident"):
        solves()
        with hybrid.options(method=method):
            program(a, rank, rtol)
        assert f"method={method}" in solves()[0]


def test_slopes_in_inference_mode():
    slopes = compiled(lambda z: InBytecode(z.device).with_slopes(torch.exp, z)[1])
    with torch.inference_mode():
        z = random((3,), "complex128")
        assert_close(slopes(z), torch.exp(z))


def test_a_function_may_close_over_a_tensor():
    def evolved(a, time):
        return ht.matrix_function(a, lambda w: torch.exp(time * w)).real

    a, program = random((4, 4)), compiled(evolved)
    for time in (0.3, 0.8):
        assert_close(program(a, tensor(time)), torch.matrix_exp(time * a), 1e4)


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*complex operators")
def test_the_default_compiler():
    a = random((2, 5, 5), "complex128", requires_grad=True)

    def loss(a):
        w, v = ht.eig(a.mH)
        return (abs(w) ** 3).sum() + (abs(v) ** 3).sum()

    found, expected = (
        (value := f(a), *torch.autograd.grad(value, a))
        for f in (torch.compile(loss, fullgraph=True), loss)
    )
    assert_close(found, expected, 1e4)
