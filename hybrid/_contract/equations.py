"""Residuals of the discrete Lyapunov and the Riccati equations and of logarithms.

They are for problems that have a solution, and whose entries are far from the ends of the range.
"""

import numpy as np
import scipy.linalg

from hybrid._contract.measure import Array, epsilon, frobenius, widened
from hybrid._contract.report import Report


def check_discrete_lyapunov(a: Array, q: Array, x: Array) -> Report:
    """Checks a x aᴴ − x + q = 0."""
    unit, (a, q, x) = _unit(x), _on_host(a, q, x)
    size = (_norm(a) ** 2 + 1) * _norm(x) + _norm(q)
    return _bounded(_norm(a @ x @ a.mT.conj() - x + q) / (unit * size))


def check_riccati(a: Array, b: Array, q: Array, r: Array, x: Array, *, discrete: bool) -> Report:
    """Checks that x is Hermitian, solves the equation, and stabilises."""
    unit, (a, b, q, r, x) = _unit(x), _on_host(a, b, q, r, x)
    reach = b.mT.conj() @ x
    gain = np.linalg.solve(r + reach @ b, reach @ a) if discrete else np.linalg.solve(r, reach)
    loop, of_loop = a - b @ gain, _norm(a) + _norm(b) * _norm(gain)
    moved = loop.mT.conj() @ x @ loop - x if discrete else loop.mT.conj() @ x + x @ loop
    size = (
        (of_loop**2 + 1 if discrete else 2 * of_loop) * _norm(x)
        + _norm(q)
        + _norm(r) * _norm(gain) ** 2
    )
    report = _bounded(_norm(moved + q + gain.mT.conj() @ r @ gain) / (unit * size))
    if report.expect(np.array_equal(x, x.mT.conj()), "x is not Hermitian"):
        poles = np.linalg.eigvals(loop)
        report.expect(
            (abs(poles) < 1 if discrete else poles.real < 0).all(), "x does not stabilise"
        )
    return report


def check_logm(a: Array, x: Array) -> Report:
    """Checks exp(x) = a, which a relative change of ε in x misses by about ε ‖x‖ ‖a‖."""
    unit, (a, x) = _unit(x), _on_host(a, x)
    return _bounded(_norm(scipy.linalg.expm(x) - a) / (unit * _norm(a) * np.maximum(_norm(x), 1)))


def _unit(x: Array) -> float:
    return x.shape[-1] * epsilon(x)


def _on_host(*arrays: Array) -> list[np.ndarray]:
    return [widened(np.asarray(x)) for x in arrays]


def _norm(x: np.ndarray) -> np.ndarray:
    return frobenius(np, x)


def _bounded(ratios: np.ndarray) -> Report:
    report = Report()
    report.bound("residual", float(np.max(ratios, initial=0)))
    return report
