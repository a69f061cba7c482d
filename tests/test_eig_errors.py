"""Bad input, and faults inside a solve."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import _hybrid_native as native
import hybrid
from tests.eig_support import SMALL_BLOCKS, assert_same_bits
from tests.matrices import gaussian

# JAX raises the second for a program that it has run before.
SOLVE_ERRORS = (jax.errors.JaxRuntimeError, ValueError)


@pytest.mark.parametrize("function", [hybrid.eig, hybrid.eigvals])
@pytest.mark.parametrize(
    ("a", "error", "cause"),
    [
        (np.ones((2, 3)), ValueError, r"square matrices, got shape \(2, 3\)"),
        (np.ones((3, 3, 2)), ValueError, "square"),
        (np.ones(3), ValueError, r"at least 2 dimensions, got shape \(3,\)"),
        (1.0, ValueError, "at least 2 dimensions"),
        (np.ones((2, 2), np.float16), TypeError, "does not support float16"),
        (np.ones((2, 2), jnp.bfloat16), TypeError, "does not support bfloat16"),
    ],
)
def test_bad_matrices(function, a, error, cause):
    with pytest.raises(error, match=f"{function.__name__} .*{cause}"):
        function(a)


@pytest.mark.parametrize("broadening", [-1e-3, np.nan, np.inf, 1j, "0.1", None, np.ones(2)])
def test_bad_broadening(broadening):
    with pytest.raises(ValueError, match="broadening must be"):
        hybrid.eig(np.eye(2), broadening=broadening)


@pytest.mark.parametrize("name", ["left", "balance"])
def test_flags_must_be_boolean(name):
    with pytest.raises(TypeError, match=f"{name} must be True or False"):
        hybrid.eig(np.eye(2), **{name: "no"})


@pytest.mark.parametrize("kind", [bool, np.int8, np.int32, np.int64, np.uint64])
def test_integers_are_promoted_as_in_jax(kind):
    a = np.array([[0, 1], [1, 0]], kind)
    w = hybrid.eigvals(a)
    assert w.dtype == jax.eval_shape(jnp.linalg.eigvals, a).dtype
    np.testing.assert_allclose(np.sort(w.real), [-1, 1], rtol=1e-6)


def test_float16_through_jax_names_the_cause(installed):
    with pytest.raises(TypeError, match="float16"):
        jnp.linalg.eig(np.eye(2, dtype=np.float16))


@pytest.mark.contract
def test_a_failed_operation_raises_and_the_next_call_is_right(method):
    a = gaussian((2, 13, 13))

    def solve():
        with hybrid.options(host_threads=2, parameters=SMALL_BLOCKS):
            return jax.block_until_ready(hybrid.eig(a, left=True))

    plenty = 10**9
    native.fail_operation(plenty)
    try:
        expected = solve()
        operations = plenty - native.fail_operation(0)
        assert operations > 0
        # A few allocations depend on how many workers take part.
        for countdown in np.unique(np.linspace(1, 0.9 * operations, 12, dtype=int)):
            native.fail_operation(countdown)
            with pytest.raises(SOLVE_ERRORS, match="hybrid: eig failed in stage"):
                solve()
            native.fail_operation(0)
            assert_same_bits(solve(), expected)
    finally:
        native.fail_operation(0)
