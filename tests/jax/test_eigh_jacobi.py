"""Jacobi's method for Hermitian matrices."""

import jax
import mpmath
import numpy as np
import pytest
from jax.sharding import PartitionSpec

import hybrid
from hybrid._contract import check_eigh
from tests.support.derivatives import assert_close, central_difference, point_and_direction, tangent
from tests.support.matrices import gaussian, grading, haar


def hermitian(shape, dtype=np.float64, seed=0):
    a = gaussian(shape, dtype, seed)
    return a + a.conj().swapaxes(-1, -2)


@pytest.mark.parametrize(("n", "dtype"), [(1, "f"), (2, "D"), *((33, code) for code in "fdFD")])
def test_a_batch_of_hard_matrices(n, dtype):
    q, info = haar(n, dtype), np.finfo(dtype)
    a = hermitian(n, dtype)
    spectra = [np.arange(n) % 3 - 1.0, 1 + 10 * info.eps * np.arange(n), grading(n, 20)]
    members = [a, 0 * a, 1 + 0 * a, a * (info.max / 100), a * info.tiny**0.9]
    members += [a - np.diag(np.diag(a)), *((q * s) @ q.conj().T for s in spectra)]
    batch = np.stack([*members, a * np.nan, a + np.diag(np.full(n, np.inf))]).astype(dtype)
    check_eigh(batch, *hybrid.eigh_jacobi(batch)).require()


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_small_eigenvalues_of_a_graded_matrix_are_relatively_accurate(dtype):
    # In single precision, the eigenvalues span more than a normal number does.
    scales = 1e10 * np.random.default_rng(0).permutation(grading(12, 22))
    a = ((hermitian(12, dtype) + 20 * np.eye(12)) * np.outer(scales, scales)).astype(dtype)
    with mpmath.workdps(100):
        exact = np.sort(
            [float(x) for x in mpmath.eigh(mpmath.matrix(a.tolist()), eigvals_only=True)]
        )
    np.testing.assert_allclose(
        hybrid.eigh_jacobi(a).eigenvalues, exact, rtol=20 * np.finfo(dtype).eps
    )
    assert abs(np.linalg.eigvalsh(a) / exact - 1).max() > 1


def test_a_warm_start_needs_under_half_the_sweeps():
    before = hermitian(40)
    a = before + 1e-5 * hermitian(40, seed=1)
    v0 = hybrid.eigh_jacobi(before).eigenvectors
    check_eigh(a, *hybrid.eigh_jacobi(a, v0, max_sweeps=2)).require()
    assert 20 < check_eigh(a, *hybrid.eigh_jacobi(a, max_sweeps=5)).residual < np.inf


def test_a_start_that_is_not_unitary_does_not_spoil_the_result():
    a = hermitian(6)
    v = np.linalg.eigh(a).eigenvectors
    starts = [v.astype(np.float32), v + 0.01 * a, 3 * v, 0 * v, np.ones((6, 6)), v * np.nan]
    w, v = map(np.asarray, hybrid.eigh_jacobi(a, np.stack(starts)))
    check_eigh(np.stack([a] * 5 + [a * np.nan]), w, v).require()


def test_the_program_does_not_grow_with_the_order():
    def program(n):
        a = jax.ShapeDtypeStruct((n, n), np.float32)
        return jax.jit(hybrid.eigh_jacobi).lower(a).as_text()

    small, large = program(80), program(1024)
    assert large.count("\n") <= small.count("\n")
    assert len(large) < 1.05 * len(small)  # Its shapes have more digits.


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_derivatives(dtype):
    a, direction = point_and_direction(dtype)
    forward = tangent(hybrid.eigh_jacobi, a, direction)
    assert_close(forward, central_difference(hybrid.eigh_jacobi, a, direction))

    def loss(a):
        w, v = hybrid.eigh_jacobi(a, haar(5, dtype))
        return (w**3).sum() + (v**3).real.sum()

    slope = (jax.jit(jax.grad(loss))(a) * direction).real.sum()
    assert_close(slope, central_difference(loss, a, direction))


def test_shard_map():
    spec, mesh = PartitionSpec("batch"), jax.sharding.Mesh(jax.devices(), ["batch"])
    a = hermitian((2 * mesh.size, 4, 4))
    w, _ = jax.jit(jax.shard_map(hybrid.eigh_jacobi, mesh=mesh, in_specs=spec, out_specs=spec))(a)
    assert_close(w, np.linalg.eigvalsh(a), 1e-14)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3)])
def test_empty_shapes(shape):
    w, v = hybrid.eigh_jacobi(np.zeros(shape, np.complex64))
    assert (w.shape, w.dtype, v.shape) == (shape[:-1], np.float32, shape)


def test_bad_arguments_name_the_cause():
    with pytest.raises(ValueError, match="square"):
        hybrid.eigh_jacobi(np.ones((2, 3)))
    with pytest.raises(ValueError, match="v0 of shape"):
        hybrid.eigh_jacobi(np.eye(3), np.eye(2))
    with pytest.raises(ValueError, match="max_sweeps"):
        hybrid.eigh_jacobi(np.eye(3), max_sweeps=-1)
    with pytest.raises(TypeError, match="max_sweeps must be an integer"):
        hybrid.eigh_jacobi(np.eye(3), max_sweeps=2.5)
