"""Lyapunov and Riccati equations: known solutions, SciPy's, and problems that have none."""

import numpy as np
import pytest
import scipy.linalg

import hybrid
import hybrid.numpy as hnp
from hybrid._algorithms.riccati_equation import Riccati
from hybrid._algorithms.riccati_newton import refined
from hybrid._contract import check_discrete_lyapunov, check_riccati
from hybrid._numpy.front_end import NumPy
from tests.support.matrices import error_of, gaussian, haar, rotated, turn

LYAPUNOV = {False: hnp.solve_continuous_lyapunov, True: hnp.solve_discrete_lyapunov}
NAMES = {False: "solve_continuous_are", True: "solve_discrete_are"}
both_times = pytest.mark.parametrize("discrete", [False, True], ids=["continuous", "discrete"])
MIRROR = np.eye(3) - 2 / 3


def riccati(discrete, *operands, face=hnp, **more):
    return getattr(face, NAMES[discrete])(*map(np.atleast_2d, operands), **more)


def right_side(a, x, discrete):
    return x - a @ x @ a.mT.conj() if discrete else a @ x + x @ a.mT.conj()


def stable(shape, dtype, discrete):
    a = gaussian(shape, dtype) / (2 * shape[-1] ** 0.5)
    return a if discrete else a - np.eye(shape[-1], dtype=dtype)


@pytest.mark.contract
@both_times
def test_lyapunov_with_a_solution_that_is_not_hermitian(discrete, dtype):
    a, x = stable((2, 1, 37, 37), dtype, discrete), gaussian((3, 37, 37), dtype, seed=1)
    found = LYAPUNOV[discrete](a, right_side(a, x, discrete))
    assert found.dtype == dtype and error_of(found, np.stack([x, x])) < 200 * np.finfo(dtype).eps


@both_times
def test_lyapunov_with_a_real_unstable_matrix_and_a_complex_right_side(discrete):
    a, x = gaussian((12, 12)), gaussian((12, 12), complex)
    assert error_of(LYAPUNOV[discrete](a, right_side(a, x, discrete)), x) < 1e-12


@both_times
def test_lyapunov_in_mixed_units_and_near_overflow(discrete):
    solve = LYAPUNOV[discrete]
    a, x = stable((20, 20), np.float64, discrete), gaussian((20, 20), seed=1)
    d = 2.0 ** np.random.default_rng(0).integers(-20, 21, (20, 1))
    found = solve(d * a / d.T, 1e280 * d * right_side(a, x, discrete) * d.T)
    assert error_of(found / (1e280 * d * d.T), x) < 1e-13


def test_a_discrete_pole_near_minus_one_costs_only_its_own_digits():
    a = rotated(np.diag([-1 + 1e-7, *np.linspace(-0.5, 0.5, 11)]) + 0.3 * np.triu(gaussian(12), 1))
    x = gaussian((12, 12), seed=1)
    assert error_of(hnp.solve_discrete_lyapunov(a, right_side(a, x, True)), x) < 1e-6


@pytest.mark.parametrize("step", [2.0**-20, 2.0**-40])
def test_a_finely_sampled_system_keeps_its_digits(step):
    """The entries have so few bits that only the last term of q is rounded."""
    d = np.round(8 * stable((3, 9, 9), np.float64, False)) * step
    x = np.round(8 * gaussian((9, 9), seed=1))
    q = -(d @ x + x @ d.mT) - d @ x @ d.mT
    assert error_of(hnp.solve_discrete_lyapunov(np.eye(9) + d, q), np.stack([x] * 3)) < 1e-11


def test_a_nilpotent_matrix_has_a_finite_sum():
    x = hnp.solve_discrete_lyapunov(np.eye(70, k=-1), np.eye(70), method="bilinear")
    assert np.array_equal(x, np.diag(np.arange(1, 71)))


def test_a_discrete_solution_that_balancing_spoils_is_corrected():
    a, q = np.triu(gaussian((2, 9, 9))) / 3, gaussian((2, 9, 9), seed=1)
    a[0] = np.triu(a[0], 1) + 1e-9 * np.eye(9)
    a[0, -1, 0] = 1e-30
    check_discrete_lyapunov(a, q, hnp.solve_discrete_lyapunov(a, q)).require()


@pytest.mark.parametrize(("discrete", "poles"), [(False, [1, -1]), (True, [2, 0.5])])
def test_mirrored_poles_give_nan_for_their_member_alone(discrete, poles):
    a = np.stack([rotated(np.diag([*poles, -0.3, -0.2])), -0.5 * np.eye(4)])
    x = LYAPUNOV[discrete](a, np.eye(4))
    assert np.isnan(x[0]).all()
    np.testing.assert_allclose(x[1], np.eye(4) * (4 / 3 if discrete else -1))


def badly_scaled():
    size, k = 1e6, np.arange(1, 4)
    weights = np.array([1 / size, 1, size])
    diagonals = size * k, weights, k * size**2 + np.sqrt(k**2 * size**4 + size * weights)
    a, q, x = (MIRROR * d @ MIRROR for d in diagonals)
    return False, (a, np.eye(3), q, size * np.eye(3)), x, 1e-13


def without_cost():
    """Zero solves this too, and is what doubling finds."""
    u, w = haar(4, complex), np.array([1 + 2j, 0.5, -1, -2 + 1j])
    a, x = (u * d @ u.conj().T for d in (w, np.maximum(2 * w.real, 0)))
    return False, (a, np.eye(4), np.zeros((4, 4)), np.eye(4)), x, 1e-13


def slow_pole():
    a = np.eye(4, k=-1) + np.diag([1 - 1e-8, 0, 0, 0])
    gain, step = 1e-8, 1 - a[0, 0]
    p = gain**2 - step * (2 - step) / 4
    x = np.diag([(p + np.hypot(p, gain)) / (2 * gain**2), 1, 1, 1])
    return True, (a, gain * np.eye(4, 1), np.diag([0, 0, 0, 1]), 0.25), x, 1e-7


RANK_ONE, LAST, ROOT = np.outer([3, 2], [3, 2]), [[0], [1]], (1 + 2e6) ** 0.5
# Each gives whether it is discrete, the operands, the solution and a tolerance.
KNOWN = {
    "uncontrollable": lambda: (
        False,
        ([[4, 3], [-4.5, -3.5]], [[1], [-1]], RANK_ONE, 1),
        (1 + 2**0.5) * RANK_ONE,
        1e-14,
    ),
    "large_coupling": lambda: (
        False,
        ([[0, 1e6], [0, 0]], LAST, np.eye(2), 1),
        [[ROOT / 1e6, 1], [1, ROOT]],
        1e-14,
    ),
    "poles_on_the_axis": lambda: (
        False,
        ([[3, 1], [4, 2]], [[1], [1]], [[-11, -5], [-5, -2]], 1),
        [[2, 1], [1, 1]],
        1e-6,
    ),
    "badly_scaled": badly_scaled,
    "without_cost": without_cost,
    "no_input": lambda: (False, (-2.0, np.zeros((1, 0)), 8, np.zeros((0, 0))), [[2]], 1e-15),
    "r_zero": lambda: (True, ([[2, -1], [1, 0]], [[1], [0]], np.diag([0, 1]), 0), np.eye(2), 1e-14),
    "r_and_a_singular": lambda: (
        True,
        ([[0, -1], [0, 2]], [[1, 0], [1, 1]], np.diag([1, 0]), [[4, 2], [2, 1]]),
        np.diag([1, 0]),
        1e-7,
    ),
    "nilpotent": lambda: (
        True,
        (1e6 * np.eye(2, k=1), LAST, np.eye(2), 1),
        np.diag([1, 1 + 1e12]),
        1e-14,
    ),
    "slow_pole": slow_pole,
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_riccati_solutions(name):
    discrete, operands, x, tolerance = KNOWN[name]()
    assert error_of(riccati(discrete, *operands), x) < tolerance


def with_unstable_zero(price, side):
    """The operands for y = (s − 1) / ((s + 2) (s + 3)) u, and the x whose slow pole is near `side`.

    The poles' sum and product give the gain, and that gives x.
    """
    product = -side * np.sqrt(36 + 1 / price)
    last = price * np.array([product - 6, np.sqrt(13 + 1 / price + 2 * product) - 5])
    first = 5 * last[0] + 6 * last[1] + last[0] * last[1] / price + 1
    given = [[0, 1], [-6, -5]], LAST, [[1, -1], [-1, 1]], [[price]], [[first, last[0]], last]
    return [np.array(x, float) for x in given]


@pytest.mark.parametrize("price", [1e-8, 1e-12, 1e-14, 1e-15])
def test_cheap_inputs_mirror_an_unstable_zero(price):
    a, b, q, r, x = with_unstable_zero(price, -1)
    u = np.linalg.qr(gaussian((20, 2, 2))).Q
    assert error_of(riccati(False, u @ a @ u.mT, u @ b, u @ q @ u.mT, r), u @ x @ u.mT) < 1e-13


@pytest.mark.parametrize("side", [-1, 1])
def test_the_check_tells_a_slow_poles_side_beside_a_fast_one(side):
    """Beside the pole at −3e7, both are within √ε of the axis."""
    a, b, q, r, x = with_unstable_zero(1e-15, side)
    checked = NumPy().enter(refined, Riccati(a, b, q, r, 0 * b), x, discrete=False)
    assert checked.holds.item() == (side < 0)


def test_cheap_discrete_inputs_may_outnumber_the_outputs():
    """They cancel the output in one step, so that x is q."""
    a, b, c = gaussian((4, 4)) / 4, gaussian((4, 3), seed=1), gaussian((1, 4), seed=2)
    assert error_of(riccati(True, a, b, c.T @ c, 1e-12 * np.eye(3)), c.T @ c) < 1e-11


@both_times
def test_riccati_with_every_argument_is_scipys(discrete, dtype):
    n, m = 9, 4
    a, e, c = gaussian((3, n, n), dtype)
    b, s = gaussian((2, n, m), dtype, seed=1)
    operands = a / 3, b, c @ c.conj().T + 9 * np.eye(n, dtype=dtype), np.eye(m, dtype=dtype)
    more = {"e": np.eye(n, dtype=dtype) + e / 9, "s": s / 3}
    wide = [x.astype(complex) for x in operands]
    expected = riccati(
        discrete,
        *wide[:2],
        (wide[2] + wide[2].conj().T) / 2,
        wide[3],
        face=scipy.linalg,
        **more,
        balanced=False,
    )
    for balanced in True, False:
        x = riccati(discrete, *operands, **more, balanced=balanced)
        assert x.dtype == dtype and error_of(x, expected) < 2000 * np.finfo(dtype).eps


@both_times
def test_the_units_of_states_inputs_and_cost_do_not_matter(discrete):
    a, b = gaussian((12, 12)) / 3, gaussian((12, 3), seed=1)
    x = riccati(discrete, a, b, np.eye(12), np.eye(3))
    check_riccati(a, b, np.eye(12), np.eye(3), x, discrete=discrete).require()
    d, u = np.logspace(-6, 6, 12)[:, None], np.array([1e-8, 1, 1e5])
    for cost in 1e-30, 1e30:
        found = riccati(
            discrete, a / d * d.T, b / d * u, cost * np.diagflat(d**2), cost * np.diag(u**2)
        )
        assert error_of(found / (cost * d * d.T), x) < 1e-11


@both_times
@pytest.mark.parametrize("face", [hnp, pytest.param(hybrid, marks=pytest.mark.thorough)])
def test_each_member_takes_its_own_route(discrete, face):
    """An easy one, one that needs QZ, two that no input can stabilise, and one with Inf."""
    on_boundary = turn(1.0) if discrete else turn(np.pi / 2)
    u = haar(3)
    plain, stuck = u * [2, -0.5, 1.5] @ u.T, u @ scipy.linalg.block_diag(on_boundary, 0.5) @ u.T
    a = np.stack([plain, plain, plain, stuck, np.full((3, 3), np.inf)])
    b = np.stack([u, u, u * [0, 1, 1], u * [0, 0, 1], u])
    q = np.eye(3) * np.array([1, 0, 1, 1, 1])[:, None, None]
    x = np.asarray(riccati(discrete, a, b, q, np.eye(3), face=face))
    check_riccati(a[:2], b[:2], q[:2], np.eye(3), x[:2], discrete=discrete).require()
    assert np.isnan(x[2:]).all()
    if face is hnp:
        assert np.array_equal(x[0], riccati(discrete, a[[0] * 5], u, np.eye(3), np.eye(3))[0])


def with_unreached_pole(pole, count, n, m, dtype):
    """a and b, in which no input reaches the first state, and a basis that would hide that."""
    a, b = gaussian((2, count, n, n), dtype) / n
    a[:, 0], b[:, 0] = np.eye(n)[0] * pole, 0
    return a, b[..., :m], np.linalg.qr(gaussian((count, n, n), dtype, seed=1)).Q


@both_times
def test_no_random_unstabilisable_system_gets_a_number(discrete, dtype):
    """One input needs a large gain, which hides the unstable pole in the closed loop's norm."""
    edge = 1.0 if discrete else 0.0
    many_inputs = (1.5, 40, 2, 2), (1.01, 40, 6, 6), (edge, 40, 6, 6)
    for pole, count, n, m in *many_inputs, (edge + 0.01, 200, 3, 1), (edge, 200, 3, 1):
        a, b, u = with_unreached_pole(pole, count, n, m, dtype)
        q, r = np.eye(n, dtype=dtype), np.eye(m, dtype=dtype)
        assert np.isnan(riccati(discrete, u @ a @ u.mT.conj(), u @ b, q, r)).all()


@both_times
def test_a_pole_that_no_input_reaches_may_be_barely_stable(discrete):
    a, b, u = with_unreached_pole(discrete - 1e-9, 20, 4, 2, np.float64)
    x = riccati(discrete, a, b, np.eye(4), np.eye(2))
    check_riccati(a, b, np.eye(4), np.eye(2), x, discrete=discrete).require()
    hidden = riccati(discrete, u @ a @ u.mT, u @ b, np.eye(4), np.eye(2))
    assert error_of(hidden, u @ x @ u.mT) < 1e-4


@both_times
def test_poles_on_the_boundary_that_the_inputs_reach(discrete, dtype):
    """The equation is made from its solution and its closed loop."""
    pair = turn(1.0 if discrete else np.pi / 2)
    loop = rotated(scipy.linalg.block_diag(pair, -0.5, -0.2))
    b, root = gaussian((20, 4, 2)), gaussian((20, 4, 4), seed=1)
    x = root @ root.mT / 4
    k = b.mT @ x @ loop if discrete else b.mT @ x
    q = (x - loop.T @ x @ loop if discrete else -loop.T @ x - x @ loop) - k.mT @ k
    found = riccati(discrete, *(m.astype(dtype) for m in (loop + b @ k, b, q, np.eye(2))))
    assert error_of(found, x) < 100 * np.finfo(dtype).eps ** 0.5


def test_errors_name_the_shapes():
    with pytest.raises(ValueError, match=r"got \(3, 3\) and \(3, 2\)"):
        hnp.solve_continuous_lyapunov(np.eye(3), np.eye(3, 2))
    with pytest.raises(ValueError, match="method must be"):
        hnp.solve_discrete_lyapunov(np.eye(3), np.eye(3), "fast")
    with pytest.raises(ValueError, match=r"\(3, 2\), \(3, 3\) and \(3, 3\) for a, b, q, r"):
        hnp.solve_discrete_are(np.eye(3), np.eye(3, 2), np.eye(3), np.eye(3))
    with pytest.raises(ValueError, match=r"broadcast, got \(2, 1, 1\), \(3, 1, 1\)"):
        hnp.solve_continuous_are(np.ones((2, 1, 1)), np.ones((3, 1, 1)), [[1]], [[1]])
