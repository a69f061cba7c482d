"""Derivatives in every mode, against differences and against closed forms."""

import jax
import numpy as np
import pytest
import torch
from torch.func import grad, jvp, vmap
from torch.utils.checkpoint import checkpoint

import hybrid
import hybrid.torch as ht
from hybrid._torch.front_end import Torch
from tests.support.derivatives import unoptimised
from tests.support.matrices import gaussian
from tests.torch.support import (
    DIFFERENTIABLE,
    SAMPLES,
    Problem,
    assert_close,
    each_of,
    leaves,
    problem,
    random,
    tensor,
)

each_function = pytest.mark.parametrize("name", DIFFERENTIABLE)
# A rule solves its own equations with these, on the factors that it has.
REPEATED = {
    "discrete_sylvester",
    "reorder_qz",
    "sided_sqrt",
    "triangular_stein",
    "triangular_sylvester",
    "unbalanced_sylvester",
}


def gradients(call, tensors):
    return torch.autograd.grad(call.loss(*tensors), tensors)


def checked(check, call, **how):
    def joined(*tensors):
        return torch.cat([x.flatten() for x in call.smooth(*tensors)])

    torch.manual_seed(0)
    tensors = call.tensors(requires_grad=True)
    return check(joined, tensors, atol=1e-6, rtol=1e-5, fast_mode=True, **how)


@each_function
def test_gradcheck(name, double):
    how = {"check_forward_ad": True, "check_undefined_grad": False}
    assert checked(torch.autograd.gradcheck, problem(name, double), **how)


@each_of(DIFFERENTIABLE, quick=["eigvals", "low_rank"])
def test_gradgradcheck(name, double):
    assert checked(torch.autograd.gradgradcheck, problem(name, double), check_fwd_over_rev=True)


@each_of(DIFFERENTIABLE, quick=["eig", "lstsq", "matrix_function", "solve_discrete_lyapunov"])
def test_nested_transformations_agree_with_the_backward_pass(name):
    call = problem(name, "complex128")
    tensors = call.members(requires_grad=True)
    a, *rest = call.members()
    da = random(a.shape, "complex128", seed=1)
    (first,) = torch.autograd.grad(call.loss(*tensors), tensors[0], create_graph=True)
    (second,) = torch.autograd.grad(first, tensors[0], da)

    def slope(a):
        return jvp(lambda a: call.loss(a, *rest), (a,), (da,))[1]

    assert_close(vmap(grad(call.loss))(a, *rest), first, 1e4)
    assert_close(grad(lambda a: vmap(call.loss)(a, *rest).sum())(a), first, 1e4)
    changes = jvp(lambda a: vmap(call.loss)(a, *rest), (a,), (da,))[1]
    assert_close(changes, (first.conj() * da).sum((1, 2)).real, 1e4)
    assert_close(jvp(lambda a: grad(call.loss)(a, *rest), (a,), (da,))[1], second, 1e5)
    assert_close(jvp(slope, (a,), (da,))[1], (second.conj() * da).sum().real, 1e5)


@pytest.mark.parametrize("name", SAMPLES)
def test_vmap_gives_what_a_batch_does(name):
    call = problem(name, "float64", (5, 4, 4))
    moved = [x.movedim(0, -1) for x in call.members()]
    assert_close(vmap(call, in_dims=-1)(*moved), call(*call.members()))


@each_function
def test_a_gradient_does_not_factor_again(name, solves):
    call = problem(name, "float64")
    tensors = call.tensors(requires_grad=True)
    call(*call.tensors())
    plain = [line[0] for line in solves()]
    torch.autograd.grad(call.smooth(*tensors)[0].abs().sum(), tensors)
    both = [line[0] for line in solves()]
    for operation in set(plain) - REPEATED:
        assert both.count(operation) == plain.count(operation), operation


@each_of(DIFFERENTIABLE, quick=["eig", "matrix_function"])
def test_checkpointing(name):
    call = problem(name, "complex128")
    tensors = call.tensors(requires_grad=True)
    expected = gradients(call, tensors)
    loss = checkpoint(call.loss, *tensors, use_reentrant=False)
    assert_close(torch.autograd.grad(loss, tensors), expected)


def test_a_hessian_and_the_nan_of_one_at_a_tie():
    hessian = torch.func.hessian(lambda a: (ht.eigvals(a) ** 2).sum().real)
    assert_close(hessian(random((3, 3))), 2 * np.einsum("il,jk->ijkl", np.eye(3), np.eye(3)))
    assert hessian(tensor(np.eye(3))).isnan().any()


def test_members_of_a_vmap_may_share_their_results_but_not_their_derivatives():
    def loss(a, broadening):
        return ht.eig(a, broadening=broadening).eigenvectors.real.sum()

    a, widths = random((4, 4)), tensor([0.0, 0.5, 2.0])
    found = grad(lambda a: vmap(loss, in_dims=(None, 0))(a, widths).sum())(a)
    assert_close(found, sum(grad(loss)(a, x) for x in widths))


def test_jacobians_in_both_modes():
    a = random((3, 3))

    def square(a):
        root = ht.sqrtm(a)
        return (root @ root).real

    identity = np.eye(9).reshape(3, 3, 3, 3)
    assert_close(torch.func.jacrev(square)(a), identity)
    assert_close(torch.func.jacfwd(square)(a), identity)


def test_a_complex_gradient_has_pytorchs_convention():
    """The eigenvalues' squares sum to the trace of a², whose gradient here is 2 aᴴ."""
    a = random((5, 5), "complex128", requires_grad=True)
    (ht.eigvals(a) ** 2).sum().real.backward()
    assert_close(a.grad, 2 * a.mH)


def lags():
    """0.9, and a Jordan block."""
    a = np.eye(4, k=-1)
    a[0, 0] = 0.9
    return a


def test_a_simple_eigenvalue_and_its_vector_keep_their_gradient_beside_a_jordan_block():
    def loss(a):
        w, v = ht.eig(a)
        top = w.real.argmax(-1, keepdim=True)
        return w.real.max() + torch.take_along_dim(abs(v[0]) ** 2, top, -1).sum()

    a, da, step = tensor(lags()), random((4, 4)), 1e-6
    expected = (loss(a + step * da) - loss(a - step * da)) / (2 * step)
    for gradient in (grad(loss)(a), vmap(grad(loss))(torch.stack([random((4, 4)), a]))[1]):
        assert (gradient * da).sum().item() == pytest.approx(expected.item(), rel=1e-7)
    assert_close(grad(lambda a: ht.eigvals(a).real.max())(a)[0], 0.9 ** -np.arange(4))


def test_the_vectors_of_a_tie_give_nan_unless_they_are_broadened():
    def loss(a, broadening):
        return (ht.eig(a, broadening=broadening).eigenvectors * random((3, 3))).real.sum()

    a = tensor(np.diag([1.0, 1.0, 2.0]))
    assert grad(loss)(a, 0.0).isnan().any()
    assert grad(loss)(a, torch.tensor(1e-6)).isfinite().all()


def test_matrix_function_differentiates_what_its_function_closes_over():
    a, time = tensor(np.diag([1.0, 1.0, 2.0]), requires_grad=True), tensor(0.7, requires_grad=True)
    weights = random((3, 3))
    ours = ht.matrix_function(a, lambda w: torch.exp(time * w)).real
    found, expected = (
        torch.autograd.grad((x * weights).sum(), (a, time))
        for x in (ours, torch.matrix_exp(time * a))
    )
    assert_close(found, expected, 1e4)


def test_matrix_function_has_its_slopes_in_inference_mode():
    a = tensor(np.diag([1.0, 1.0 + 1e-15, 2.0]) + np.eye(3, k=2))
    with torch.inference_mode():
        assert_close(ht.matrix_function(a, torch.exp).real, torch.matrix_exp(a))
        xp = Torch(a.device)
        assert_close(xp.with_slopes(torch.exp, a + 1j), [torch.exp(a + 1j)] * 2)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda a: ht.schur(a, "complex", sort="lhp").z, "invariant_subspace"),
        (ht.hessenberg, "invariant_subspace"),
        (lambda a: ht.svd(a[1:]).Vh, "full_matrices=False"),
    ],
)
def test_a_derivative_that_does_not_exist_is_refused_once_it_is_asked_for(call, advice):
    a = random((4, 4), requires_grad=True)
    loss = call(a).abs().sum() + a.sum()
    with pytest.raises(NotImplementedError, match=advice):
        loss.backward()
    with pytest.raises(NotImplementedError, match=advice):
        jvp(call, (a,), (a,))


def test_a_result_may_be_changed_in_place():
    a = random((4, 4), requires_grad=True)
    w, v = ht.eig(a)
    v.zero_()
    w.mul_(3).sum().real.backward()
    assert_close(a.grad, 3 * np.eye(4))


def hard_matrices(dtype):
    """Ties, Jordan blocks, singular matrices and NaN, none of which rounding disturbs."""
    nan = np.where(np.eye(4, k=2), np.nan, 1)
    triangle = np.triu(gaussian(4, np.dtype(dtype)))
    singular = triangle * [1, 1, 1, 0]
    ties = np.diag([2, 2, 3, 3])
    found = [lags(), lags() + np.eye(4), np.eye(4), np.zeros((4, 4)), ties, triangle, singular, nan]
    return np.array(found, dtype)


@each_of(DIFFERENTIABLE, quick=["eig", "lstsq"])
def test_at_hard_matrices_the_gradient_is_jaxs(name):
    call = Problem(name, hard_matrices("complex128"))

    def loss(face, *operands):
        found = leaves(call.by(face, *operands))
        return sum((x * x + x).real.sum() for x in found if "int" not in str(x.dtype))

    expected = unoptimised(jax.grad(lambda x: loss(hybrid, *x)))(call.arrays)
    tensors = call.tensors(requires_grad=True)
    found = torch.autograd.grad(loss(ht, *tensors), tensors)
    for ours, theirs in zip(found, expected, strict=True):
        for x, y in zip(ours.conj(), theirs, strict=True):
            assert_close(x, y, 1e4)


def test_what_a_rule_leaves_unused_spoils_nothing():
    """The second derivative of this function is infinite at zero, and is not needed."""
    a = tensor(np.diag([0.0, 1.0, 4.0]), requires_grad=True)
    ht.matrix_function(a, lambda w: w**1.5).real.sum().backward()
    assert_close(a.grad, np.array([[0, 1, 2], [1, 1.5, 7 / 3], [2, 7 / 3, 3]]))
