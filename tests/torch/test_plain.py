"""Tensors that nothing follows take fewer operators, which must give what the general ones give."""

import numpy as np
import pytest
import torch

from hybrid._torch.front_end import Torch
from tests.torch.support import DEVICE, assert_same_bits, tensor

xp = Torch(torch.device(DEVICE))


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("rows", [1, 2000])
def test_scaling_is_exact_across_the_whole_range(rows, requires_grad, dtype):
    info = np.finfo(dtype)
    span, unit = info.maxexp - info.minexp - 2, 1 + 0.5j if np.dtype(dtype).kind == "c" else 1
    sizes = np.array([3 * info.smallest_normal, 0.75 * info.max, 1.25, 1.25, 1.25], info.dtype)
    shifts = np.array([[[span - 1, 1 - span, 0, -7, -(2**14)]], [[0, -1, 1, 9, 2]]], np.int32)
    a = tensor(np.tile(sizes * unit, (rows, 1)).astype(dtype), requires_grad=requires_grad)
    expected = np.tile(np.ldexp(sizes, shifts) * unit, (rows, 1)).astype(dtype)
    assert torch.equal(xp.rescaled(a, tensor(shifts)), tensor(expected))
    assert torch.equal(xp.rescaled(a.conj(), tensor(shifts)), tensor(expected.conj()))


def test_scaling_down_has_its_derivative():
    a, shifts = tensor([3.0, 5.0]), tensor([-3, 70], dtype=torch.int32)
    expected = tensor([2.0**-3, 2.0**70])
    for scale in (xp.rescaled, xp.times_power_of_two):
        (gradient,) = torch.autograd.grad(scale(x := a.clone().requires_grad_(), shifts).sum(), x)
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(a, torch.ones_like(a))
            tangent = torch.autograd.forward_ad.unpack_dual(scale(dual, shifts)).tangent
        assert_same_bits([gradient, tangent], [expected, expected])


def test_only_nan_and_inf_are_not_finite(dtype):
    info = np.finfo(dtype)
    a = np.array([0, info.smallest_subnormal, info.max, -info.max, np.inf, -np.inf, np.nan], dtype)
    if a.dtype.kind == "c":
        a = np.repeat(a[:, None], len(a), 1)
        a.imag = a.real.T
    assert_same_bits(xp.isfinite(tensor(a)), np.isfinite(a))
