"""Pivoted QR under JAX's transformations, and JAX's own calls after install."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import _hybrid_native as native
import hybrid
from hybrid._contract import check_pivoted_qr
from hybrid._jax import private
from tests.support.matrices import gaussian
from tests.support.qr import TALL, WIDE

BATCH = gaussian((4, 7, 5))
through_jax = functools.partial(jax.scipy.linalg.qr, pivoting=True)
FUNCTIONS = {
    "pivoted_qr": hybrid.pivoted_qr,
    "through_jax": through_jax,
    "truncated_qr": lambda a: hybrid.truncated_qr(a, 3, rtol=1e-3),
    "lstsq": lambda a: hybrid.lstsq(a, a[..., 0] ** 2),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def assert_close(found, expected):
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(x, y, atol=1e-12)


def sharded(axis_type):
    mesh = jax.make_mesh((2,), ("x",), (axis_type,), devices=jax.devices("cpu")[:2])
    return mesh, jax.device_put(BATCH, NamedSharding(mesh, P("x")))


@every_function
def test_vmap_scan_and_shard_map(function, installed):
    expected = function(BATCH)
    assert_close(jax.jit(jax.vmap(function, in_axes=1))(BATCH.swapaxes(0, 1)), expected)
    assert_close(jax.lax.map(function, BATCH), expected)
    mesh, a = sharded(AxisType.Auto)
    assert_close(
        jax.jit(jax.shard_map(function, mesh=mesh, in_specs=P("x"), out_specs=P("x")))(a), expected
    )


@every_function
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_batch_is_solved_where_it_lies(function, axis_type, installed):
    _, a = sharded(axis_type)
    program = jax.jit(function).lower(a).compile()
    assert "all-gather" not in program.as_text()
    assert_close(program(a), function(BATCH))


@every_function
def test_export_with_a_symbolic_batch(function, installed):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 7, 5"), np.float64)
    allowed = map(jax.export.DisabledSafetyCheck.custom_call, native.host_backend().handlers)
    exported = jax.export.export(jax.jit(function), disabled_checks=list(allowed))(shape)
    assert_close(exported.call(BATCH), function(BATCH))


@pytest.mark.parametrize(
    "kind",
    [hybrid.PivotedQRResult, hybrid.PivotedRResult, hybrid.TruncatedQRResult, hybrid.LstsqResult],
)
def test_result_types_can_be_serialized(kind):
    result = kind(*[1.0] * len(kind._fields))
    saved = jax.export.export(jax.jit(lambda x: x))(result).serialize()
    assert type(jax.export.deserialize(saved).call(result)) is kind


@pytest.mark.parametrize("platform", ["cpu", "cuda", "rocm", "oneapi"])
def test_install_takes_only_pivoted_calls(platform, installed):
    def is_ours(function):
        lowered = jax.jit(function).trace(BATCH).lower(lowering_platforms=(platform,))
        return "hybrid_pivoted_qr_v1" in lowered.as_text()

    assert is_ours(through_jax)
    assert is_ours(lambda a: jax.scipy.linalg.qr_multiply(a, a.mT, pivoting=True))
    assert not is_ours(jnp.linalg.qr)


def test_a_call_that_names_magma_stays_jaxs(installed):
    named = functools.partial(jax.lax.linalg.qr, pivoting=True, use_magma=False)
    assert "hybrid_pivoted_qr_v1" not in jax.jit(named).lower(BATCH).as_text()


def test_qr_multiply(installed, method):
    c = gaussian((4, 2, 7))
    product, r, p = jax.scipy.linalg.qr_multiply(BATCH, c, pivoting=True)
    q = hybrid.pivoted_qr(BATCH).q
    check_pivoted_qr(BATCH, q, r, p).require()
    assert_close(product, c @ np.asarray(q))


@pytest.mark.parametrize("shape", [pytest.param(WIDE, marks=pytest.mark.contract), TALL])
def test_packed_form_and_fixed_columns_are_lapacks(shape, route, installed):
    n, a = shape[1], gaussian((3, *shape), np.complex128)
    fixed = np.zeros((3, n), np.int32)
    fixed[1, [2, 3, 9, n - 1]] = [1, -1, 7, 1]
    fixed[2, 1:] = 1  # More than a wide matrix has steps.
    found = private.find("geqp3_p").bind(a, fixed, use_magma=None)
    hybrid.uninstall()
    with jax.default_device(jax.devices("cpu")[0]):
        expected = private.find("geqp3_p").bind(a, fixed, use_magma=None)
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_allclose(x, y, rtol=0, atol=1e-11)


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (0, 4, 3), (2, 0, 3)])
def test_empty_shapes(shape, installed):
    a = np.zeros(shape)
    check_pivoted_qr(a, *hybrid.pivoted_qr(a)).require()
    q, r, p = jax.scipy.linalg.qr(a, pivoting=True)
    check_pivoted_qr(a, q, r, p).require()
    np.testing.assert_array_equal(q, np.broadcast_to(np.eye(shape[-2]), q.shape))
    np.testing.assert_array_equal(private.find("geqp3_p").bind(a, 0 * p, use_magma=None)[1], p + 1)
