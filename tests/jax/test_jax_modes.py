"""Every function and its gradient follow JAX's rules of promotion, and take empty batches."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

import hybrid
from hybrid._cli.catalogue import SAMPLES
from tests.support.operations import WITHOUT_GRADIENT, with_gradient

every_function = pytest.mark.parametrize("name", SAMPLES)


@pytest.mark.thorough
@every_function
@pytest.mark.parametrize("kind", [np.float32, np.complex128])
def test_strict_promotion(name, kind):
    a = np.ones((2, 3, 3), kind)
    with jax.numpy_dtype_promotion("strict"):
        found = jax.eval_shape(with_gradient(name), a)
    assert name in WITHOUT_GRADIENT or found[-1].dtype == kind


@pytest.mark.parametrize(
    "solve", [lambda a, b: hybrid.lstsq(a, b).x, lambda a, b: hybrid.solve_sylvester(a, 0 * a, b)]
)
def test_integers_take_the_precision_of_the_other_operands(solve):
    a = np.array([[2**24 + 1, 0], [0, 1]], np.int32)
    np.testing.assert_allclose(solve(a, a.astype(np.float64)), np.eye(2), rtol=0, atol=1e-15)
    assert jax.eval_shape(solve, a, a.astype(np.float32)).dtype == np.float32


@pytest.mark.thorough
@every_function
def test_an_empty_batch(name):
    found = jax.eval_shape(with_gradient(name), np.ones((0, 3, 3)))
    assert {len(x) for x in found} == {0}


@pytest.mark.parametrize("kind", [bool, np.int8, np.int32, np.int64, np.uint64])
def test_eig_promotes_integers_as_jax_does(kind):
    a = np.array([[0, 1], [1, 0]], kind)
    w = hybrid.eigvals(a)
    assert w.dtype == jax.eval_shape(jnp.linalg.eigvals, a).dtype
    np.testing.assert_allclose(np.sort(w.real), [-1, 1], rtol=1e-6)


def test_float16_through_jax_names_the_cause(installed):
    with pytest.raises(TypeError, match="float16"):
        jnp.linalg.eig(np.eye(2, dtype=np.float16))


@pytest.mark.parametrize("kind", [bool, np.int32, np.int64])
def test_svd_promotes_integers_as_jax_does(kind):
    a = np.array([[1, 1], [1, 1]], kind)
    s = hybrid.svd(a, compute_uv=False)
    assert s.dtype == jax.eval_shape(jnp.linalg.svdvals, a).dtype
    np.testing.assert_allclose(s, [2, 0], atol=1e-6)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "solve",
    [lambda a, b: hybrid.solve_sylvester(a, b, a), lambda a, b: hybrid.eigh_jacobi(a, b)[1]],
)
@pytest.mark.parametrize("kind", [np.float32, np.complex128])
def test_strict_promotion_with_an_operand_of_another_type(solve, kind):
    def loss(a):
        return abs(solve(a, np.eye(3))).sum()

    with jax.numpy_dtype_promotion("strict"):
        assert jax.eval_shape(jax.grad(loss), np.ones((2, 3, 3), kind)).dtype == kind


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float64, np.complex128])
def test_rounding_the_input_is_warned_of(kind):
    with jax.enable_x64(False):
        hybrid.eigvals(np.eye(2, dtype=np.float32))
        with pytest.warns(RuntimeWarning, match=f"{kind.__name__} input of eig.*jax_enable_x64"):
            hybrid.eigvals(np.eye(2, dtype=kind))
    assert hybrid.eigvals(np.eye(2, dtype=kind)).dtype == np.complex128


def test_a_sparse_matrix_is_refused_with_the_cure():
    with pytest.raises(TypeError, match=r"call toarray\(\)"):
        hybrid.eig(scipy.sparse.eye_array(3))
