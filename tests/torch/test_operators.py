"""The operators, of which there is one for each of the core's operations."""

import jax
import numpy as np
import pytest
import torch

import _hybrid_native as native
from hybrid._jax.solver import SOLVERS
from tests.support.core_calls import each_choice_of_flags, operands_for
from tests.torch.support import assert_same_bits, tensor

pytestmark = pytest.mark.parametrize("operation", native.OPERATIONS)


def operands(operation, dtype, batch):
    return [tensor(x) for x in operands_for(operation, dtype, 5, 4, batch)]


def test_opcheck(operation, double):
    operator = getattr(torch.ops.hybrid, operation).default
    *others, last = each_choice_of_flags(operation)
    given = operands(operation, double, (2,))
    torch.library.opcheck(operator, given, last)
    for flags in others:
        torch.library.opcheck(operator, given, flags, test_utils="test_faketensor")


def test_it_gives_the_bits_that_jax_gets(operation, dtype):
    given = operands_for(operation, dtype, 37, 35, (3,))
    attributes = native.operation(operation).attributes
    expected = jax.jit(lambda *x: SOLVERS[operation](*x, **attributes))(*given)
    assert_same_bits(getattr(torch.ops.hybrid, operation)(*map(tensor, given)), expected)


def test_vmap_takes_any_axis_and_shares_an_operand_without_one(operation):
    operator = getattr(torch.ops.hybrid, operation)
    first, *rest = operands(operation, np.float64, (3,))
    shared = [x[0] for x in rest]
    found = torch.vmap(lambda x: operator(x, *shared), in_dims=2)(first.movedim(0, 2))
    assert_same_bits(found, operator(first, *(torch.stack([x] * 3) for x in shared)))


def test_it_refuses_a_derivative(operation):
    first, *rest = operands(operation, np.float64, ())
    results = getattr(torch.ops.hybrid, operation)(first.requires_grad_(), *rest)
    if results[0].dtype == torch.int32:
        assert not results[0].requires_grad
    else:
        with pytest.raises(NotImplementedError, match=r"the functions of hybrid\.torch have"):
            results[0].abs().sum().backward()
