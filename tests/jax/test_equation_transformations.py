"""sqrtm and solve_sylvester: their derivatives, and sharded batches."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

import hybrid
from tests.support.derivatives import assert_close, central_difference, point_and_direction, tangent
from tests.support.matrices import gaussian, jordan, rotated


def root_of_shifted(a):
    return hybrid.sqrtm(a + 3 * np.eye(5)[None])


def sylvester_of_parts(a):
    return hybrid.solve_sylvester(a[:, :3, :3], a[:, 3:, 3:], a[:, :3, 3:])


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("f", [root_of_shifted, sylvester_of_parts])
def test_first_and_second_derivatives(f, dtype):
    def loss(a):
        return jnp.sum(gaussian(jax.eval_shape(f, a).shape, np.complex128, seed=5) * f(a)).real

    @jax.jit
    def derivatives(a):
        return jax.jvp(jax.value_and_grad(loss), (a,), (da,))

    a, da = point_and_direction(dtype)
    (_, gradient), found = derivatives(a)
    expected = central_difference(lambda a: derivatives(a)[0], a, da, compiled=True)
    assert_close(found, expected)
    assert_close(np.sum(np.asarray(gradient) * da).real, expected[0])


def test_the_derivative_of_sqrtm_holds_at_repeated_eigenvalues():
    a, da = np.array([4 * np.eye(5), rotated(jordan(5))]), gaussian((2, 5, 5))
    expected = [
        scipy.linalg.sqrtm(np.block([[x, dx], [0 * x, x]]))[:5, 5:]
        for x, dx in zip(a, da, strict=True)
    ]
    assert_close(tangent(hybrid.sqrtm, a, da), np.array(expected), 1e-12)


def test_a_sharded_batch_is_solved_where_it_lies():
    def solve(q):
        root = hybrid.sqrtm(q)
        return hybrid.solve_sylvester(a, root, q), hybrid.schur(q, sort="lhp").t

    a, q = gaussian(4), gaussian((2, 4, 4), seed=1)
    mesh, spec = Mesh(jax.devices("cpu")[:2], "batch"), PartitionSpec("batch")
    sharded = jax.device_put(q, NamedSharding(mesh, spec))
    program = jax.jit(solve).lower(sharded).compile()
    assert "all-gather" not in program.as_text()
    x, _ = whole = program(sharded)
    roots = np.stack([scipy.linalg.sqrtm(member) for member in q])
    assert_close(a @ np.asarray(x) + np.asarray(x) @ roots, q, 1e-12)
    mapped = jax.shard_map(solve, mesh=mesh, in_specs=spec, out_specs=spec)
    assert_close(jax.jit(mapped)(sharded), whole, 1e-12)


def test_explicit_sharding_is_kept():
    def loss(a):
        x = hybrid.solve_sylvester(np.eye(4), hybrid.sqrtm(a), hybrid.matrix_function(a, jnp.exp))
        return x.real.sum()

    mesh = Mesh(jax.devices("cpu")[:2], "batch", axis_types=AxisType.Explicit)
    with jax.set_mesh(mesh):
        a = jax.device_put(gaussian((2, 4, 4)), PartitionSpec("batch"))
        assert jax.eval_shape(jax.grad(loss), a).sharding.spec[0] == "batch"


@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray])
def test_a_large_constant_is_hidden_from_the_compiler(convert):
    def barriers(n):
        constant = convert(np.eye(n))
        return str(jax.make_jaxpr(lambda: hybrid.schur(constant))()).count("optimization_barrier")

    assert (barriers(8), barriers(72)) == (0, 1)


def test_large_operands_are_mapped_sharded_and_differentiated():
    def gradient(q):
        return jax.grad(lambda q: hybrid.solve_continuous_lyapunov(np.eye(72), q).trace())(q)

    mesh, spec = Mesh(jax.devices("cpu")[:2], "batch"), PartitionSpec("batch")
    q = jax.device_put(gaussian((2, 72, 72)), NamedSharding(mesh, spec))
    mapped = jax.shard_map(jax.vmap(gradient), mesh=mesh, in_specs=spec, out_specs=spec)
    assert_close(jax.jit(mapped)(q), np.stack([np.eye(72) / 2] * 2), 1e-14)
