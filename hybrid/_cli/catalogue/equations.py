"""The entries for matrix equations and matrix functions."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import scipy.linalg

import hybrid
from hybrid._cli.catalogue.entry import Function, Operation, not_in_jax
from hybrid._cli.workloads import gaussian
from hybrid._contract import (
    Report,
    check_discrete_lyapunov,
    check_logm,
    check_riccati,
    check_sqrtm,
    check_sylvester,
)


def _sylvester_operands(a: Any) -> tuple[Any, Any, Any]:
    """An equation made of one matrix. The reversed rows have eigenvalues of their own."""
    return a, a[..., ::-1, :], a.mT


def _stable(a: Any, *, discrete: bool) -> Any:
    """Its poles are stable if `a` is large and Gaussian."""
    n = a.shape[-1]
    return a / (2 * n**0.5) if discrete else a / n**0.5 - 2 * _identities(a, n)


def _identities(a: Any, n: int) -> np.ndarray:
    return np.eye(n, dtype=a.dtype)[(None,) * (a.ndim - 2)]


def _regulator(a: Any) -> tuple[Any, Any, Any, Any]:
    """a, b, q and r, with an input for every four states."""
    n, m = a.shape[-1], max(a.shape[-1] // 4, 1)
    return a / n**0.5, a.mT[..., ::-1, :m], _identities(a, n), _identities(a, m)


def _gradient(
    solve: Callable[[Any, Any], Any], growth: Callable[[np.ndarray], np.ndarray] = lambda x: x
) -> Operation:
    """Of ½‖x‖² for x = solve(a, t), in both. At t = 1, x grows with t at the rate growth(x)."""

    def loss(a: Any, t: Any) -> tuple[Any, Any]:
        x = solve(a, t)
        return (abs(x) ** 2).sum() / 2, x

    def ours(a: Any) -> tuple[Any, ...]:
        one = jnp.ones_like(a.real[..., :1, :1])
        gradients, x = jax.grad(loss, (0, 1), has_aux=True)(a, one)
        return x, *gradients

    def check(a: Any, x: Any, gradient: Any, slope: Any, **how: bool) -> Report:
        report, terms = Report(), np.conj(x) * growth(np.asarray(x))
        error = abs(np.sum(slope) - terms.real.sum()) / abs(terms).sum()
        report.bound("gradient's error", float(error), np.finfo(a.dtype).eps ** (1 / 3))
        return report

    return Operation(ours, not_in_jax, check)


def _riccati(name: str, *, discrete: bool) -> Function:
    def solve(face: Any, a: Any) -> Any:
        return getattr(face, name)(*_regulator(a))

    def with_scaled_weights(a: Any, t: Any) -> Any:
        a, b, q, r = _regulator(a)
        return getattr(hybrid, name)(a, b, t * q, t * r)

    def with_plain_weights(face: Any, a: Any, idle: int = 0) -> Any:
        weights = np.eye(np.shape(a)[-1], dtype=np.float32)
        b = a[..., idle:] if idle else a
        return getattr(face, name)(a, b, weights, weights[idle:, idle:])

    job = Operation(
        lambda a: (solve(hybrid, a),),
        not_in_jax,
        lambda a, x, **how: check_riccati(*_regulator(a), x, discrete=discrete),
        on_the_host=lambda a: (solve(scipy.linalg, a),),
    )
    return Function(
        with_plain_weights,
        {name: job, f"{name}_gradient": _gradient(with_scaled_weights)},
        variant=functools.partial(with_plain_weights, idle=1),
        uses_jax_lu=True,
    )


def _check_square(a: Any, x: Any, **how: bool) -> Report:
    report, a = Report(), np.asarray(a)
    error = np.linalg.norm(np.asarray(x) - a @ a) / np.linalg.norm(a @ a)
    report.bound("residual", float(error), np.finfo(a.dtype).eps ** (1 / 3))
    return report


def _near_identity(a: Any) -> np.ndarray:
    """One dense matrix for the whole batch."""
    n = a.shape[-1]
    return (np.eye(n) + gaussian(n) / (10 * n)).astype(a.dtype)


FUNCTIONS = {
    "sqrtm": Function(
        lambda face, a: face.sqrtm(a),
        {
            "sqrtm": Operation(
                lambda a: (hybrid.sqrtm(a),),
                lambda a: (jax.scipy.linalg.sqrtm(a),),
                lambda a, x, **how: check_sqrtm(a, x),
                on_the_host=lambda a: (
                    scipy.linalg.sqrtm(a).astype(np.result_type(a, 1j), copy=False),
                ),
            ),
        },
    ),
    "solve_sylvester": Function(
        lambda face, a: face.solve_sylvester(a, a, a),
        {
            "solve_sylvester": Operation(
                lambda a: (hybrid.solve_sylvester(*_sylvester_operands(a)),),
                lambda a: (jax.scipy.linalg.solve_sylvester(*_sylvester_operands(a)),),
                lambda a, x, **how: check_sylvester(*_sylvester_operands(a), x),
                on_the_host=lambda a: (scipy.linalg.solve_sylvester(*_sylvester_operands(a)),),
            ),
        },
        variant=lambda face, a: face.solve_sylvester(a, _near_identity(a) * 9, a),
    ),
    "solve_continuous_lyapunov": Function(
        lambda face, a: face.solve_continuous_lyapunov(a, a),
        {
            "solve_continuous_lyapunov": Operation(
                lambda a: (hybrid.solve_continuous_lyapunov(_stable(a, discrete=False), a),),
                not_in_jax,
                lambda a, x, **how: check_sylvester(
                    _stable(a, discrete=False), _stable(a, discrete=False).mT.conj(), a, x
                ),
                on_the_host=lambda a: (
                    scipy.linalg.solve_continuous_lyapunov(_stable(a, discrete=False), a),
                ),
            ),
            "solve_continuous_lyapunov_gradient": _gradient(
                lambda a, t: hybrid.solve_continuous_lyapunov(_stable(a, discrete=False), t * a)
            ),
        },
    ),
    "solve_discrete_lyapunov": Function(
        lambda face, a: face.solve_discrete_lyapunov(a, a),
        {
            "solve_discrete_lyapunov": Operation(
                lambda a: (hybrid.solve_discrete_lyapunov(_stable(a, discrete=True), a),),
                not_in_jax,
                lambda a, x, **how: check_discrete_lyapunov(_stable(a, discrete=True), a, x),
                on_the_host=lambda a: (
                    scipy.linalg.solve_discrete_lyapunov(_stable(a, discrete=True), a),
                ),
            ),
            "solve_discrete_lyapunov_gradient": _gradient(
                lambda a, t: hybrid.solve_discrete_lyapunov(_stable(a, discrete=True), t * a)
            ),
        },
    ),
    "solve_continuous_are": _riccati("solve_continuous_are", discrete=False),
    "solve_discrete_are": _riccati("solve_discrete_are", discrete=True),
    "logm": Function(
        lambda face, a: face.logm(a),
        {
            "logm": Operation(
                lambda a: (hybrid.logm(a),),
                not_in_jax,
                lambda a, x, **how: check_logm(a, x),
                on_the_host=lambda a: (
                    scipy.linalg.logm(a).astype(np.result_type(a, 1j), copy=False),
                ),
            ),
            "logm_gradient": _gradient(
                lambda a, t: hybrid.logm(t * a), lambda x: _identities(x, x.shape[-1])
            ),
        },
        uses_jax_lu=True,
    ),
    "fractional_matrix_power": Function(
        lambda face, a: face.fractional_matrix_power(a, 0.5),
        {
            "fractional_matrix_power": Operation(
                lambda a: (hybrid.fractional_matrix_power(a, 0.5),),
                not_in_jax,
                lambda a, x, **how: check_sqrtm(a, x),
            ),
        },
        uses_jax_lu=True,
    ),
    "matrix_function": Function(
        lambda face, a: face.matrix_function(a, lambda w: 2.0**w),
        {
            "matrix_function": Operation(
                lambda a: (hybrid.matrix_function(a, jnp.square),),
                lambda a: (jax.scipy.linalg.funm(a, jnp.square),),
                _check_square,
            ),
        },
        uses_jax_lu=True,
    ),
}
