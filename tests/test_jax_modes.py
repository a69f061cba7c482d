"""Every function and its gradient follow JAX's rules of promotion and sharding."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import hybrid

WITHOUT_DERIVATIVE = {
    "hessenberg": lambda a: hybrid.hessenberg(a, calc_q=True),
    "schur": lambda a: hybrid.schur(a, "complex", sort="lhp"),
}
FUNCTIONS = WITHOUT_DERIVATIVE | {
    "eig": lambda a: hybrid.eig(a, left=True),
    "eigvals": hybrid.eigvals,
    "eigh_jacobi": lambda a: (hybrid.eigh_jacobi(a), hybrid.eigh_jacobi(a, a)),
    "pivoted_qr": lambda a: hybrid.pivoted_qr(a[..., :2], "full"),
    "truncated_qr": lambda a: hybrid.truncated_qr(a, 2, rtol=1e-3),
    "lstsq": lambda a: hybrid.lstsq(a, a),
    "sqrtm": hybrid.sqrtm,
    "solve_sylvester": lambda a: hybrid.solve_sylvester(a, a, a),
    "matrix_function": lambda a: hybrid.matrix_function(a, jnp.exp),
    "svd": hybrid.svd,
}
every_function = pytest.mark.parametrize("name", FUNCTIONS)


def traced(name):
    """The gradient if there is one, or else a result. Either has the type of the input."""

    def loss(a):
        results = jax.tree.leaves(FUNCTIONS[name](a))
        return sum(abs(x).sum() for x in results if jnp.issubdtype(x.dtype, jnp.inexact))

    if name in WITHOUT_DERIVATIVE:
        return lambda a: FUNCTIONS[name](a)[0].real.astype(a.dtype)
    return jax.grad(loss)


@every_function
@pytest.mark.parametrize("kind", [np.float32, np.complex128])
def test_strict_promotion(name, kind):
    with jax.numpy_dtype_promotion("strict"):
        found = jax.eval_shape(traced(name), np.ones((2, 3, 3), kind))
    assert (found.shape, found.dtype) == ((2, 3, 3), kind)


@every_function
def test_explicit_sharding_and_shard_map(name):
    mesh = jax.make_mesh((2,), ("x",), (AxisType.Explicit,), devices=jax.devices("cpu")[:2])
    a = jax.device_put(np.ones((2, 3, 3)), NamedSharding(mesh, P("x")))
    assert jax.tree.leaves(jax.eval_shape(FUNCTIONS[name], a))[0].sharding.spec[0] == "x"
    mapped = jax.shard_map(traced(name), mesh=mesh, in_specs=P("x"), out_specs=P("x"))
    assert jax.eval_shape(traced(name), a).sharding.spec[0] == "x"
    with jax.set_mesh(mesh):
        assert jax.eval_shape(mapped, a).sharding.spec[0] == "x"


@pytest.mark.parametrize(
    "solve", [lambda a, b: hybrid.lstsq(a, b).x, lambda a, b: hybrid.solve_sylvester(a, 0 * a, b)]
)
def test_integers_take_the_precision_of_the_other_operands(solve):
    a = np.array([[2**24 + 1, 0], [0, 1]], np.int32)
    np.testing.assert_allclose(solve(a, a.astype(np.float64)), np.eye(2), rtol=0, atol=1e-15)
    assert jax.eval_shape(solve, a, a.astype(np.float32)).dtype == np.float32


@every_function
def test_an_empty_batch(name):
    assert jax.eval_shape(traced(name), np.ones((0, 3, 3))).shape == (0, 3, 3)
