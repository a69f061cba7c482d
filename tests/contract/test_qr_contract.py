"""The accuracy contract of pivoted QR, on every route."""

import jax
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import hybrid
import hybrid.numpy as hnp
from hybrid._contract import check_pivoted_qr
from tests.support.eig import assert_same_bits
from tests.support.log import logged
from tests.support.matrices import gaussian, grading, kahan, structured
from tests.support.qr import ROUTES, SHAPES, TALL, WIDE, matrix_types

contract = pytest.mark.contract


@pytest.mark.parametrize("shape", [pytest.param(TALL, marks=contract), WIDE])
def test_matrix_types(shape, dtype, route):
    types = matrix_types(shape, dtype)
    results = [np.asarray(x) for x in hnp.pivoted_qr(np.stack(list(types.values())))]
    for i, (name, a) in enumerate(types.items()):
        assert check_pivoted_qr(a, *(x[i] for x in results)).violations == [], name

    # Where norms differ by more than rounding, pivots and signs are LAPACK's.
    for name in ("gaussian", "graded_columns", "alternate_columns_zero", "identity", "tiny"):
        i = list(types).index(name)
        r, p = scipy.linalg.qr(types[name], mode="r", pivoting=True)
        np.testing.assert_array_equal(results[2][i], p, name)
        np.testing.assert_allclose(np.diag(results[1][i]), np.diag(r), rtol=1e-3, err_msg=name)


@contract
def test_a_matrix_that_is_not_finite_spoils_only_itself(route):
    a = np.stack(list(matrix_types(TALL, np.float32).values()))
    clean = hnp.pivoted_qr(a)
    a[1, 5, 7], a[2, -1, -1], a[3] = np.nan, -np.inf, np.nan
    results = hnp.pivoted_qr(a)
    check_pivoted_qr(a, *results).require()
    assert_same_bits([np.asarray(x)[4:] for x in results], [np.asarray(x)[4:] for x in clean])


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (7, 1), (3, 300), (300, 3)])
def test_thin_shapes(shape, route):
    a = gaussian(shape, np.complex64)
    check_pivoted_qr(a, *hnp.pivoted_qr(a, "full")).require()


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (0, 4, 3), (2, 0, 3)])
def test_empty_shapes(shape):
    a = np.zeros(shape)
    check_pivoted_qr(a, *hnp.pivoted_qr(a)).require()


@pytest.mark.parametrize("shape", SHAPES)
def test_modes_agree(shape):
    a, k = gaussian(shape), min(shape)
    economic, full = hnp.pivoted_qr(a), hnp.pivoted_qr(a, "full")
    check_pivoted_qr(a, *full).require()
    assert full.q.shape == (shape[0], shape[0])
    assert_same_bits(hnp.pivoted_qr(a, "r"), (economic.r, economic.p))
    np.testing.assert_allclose(full.q[:, :k], economic.q, atol=1e-14)


@contract
@pytest.mark.parametrize("name", ROUTES)
def test_usual_block_sizes(name):
    """Long sums show rounding that small matrices hide."""
    options = dict(ROUTES[name])
    chosen = options.pop("parameters", {})
    keep = {x: chosen[x] for x in ("unblocked_bytes", "gram_rows", "tall_ratio") if x in chosen}
    types = matrix_types((330, 150), np.float64)
    with hybrid.options(**options, parameters=keep):
        for a in (types[x] for x in ("geometric", "hilbert", "ones", "gaussian")):
            report = check_pivoted_qr(a, *hnp.pivoted_qr(a)).require()
    lapacks = check_pivoted_qr(a, *scipy.linalg.qr(a, mode="economic", pivoting=True))
    assert report.ratios["residual"] <= 10 * lapacks.ratios["residual"]


@settings(max_examples=150)
@given(name=st.sampled_from(list(ROUTES)), a=structured(TALL))
def test_random_structure(name, a):
    with hybrid.options(**ROUTES[name]):
        check_pivoted_qr(a, *hnp.pivoted_qr(a)).require()


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("panel", "host_panels"),
        ("unblocked",) * 2,
        ("classical",) * 2,
        ("gram", "cholesky"),
        ("triangle",) * 2,
    ],
)
def test_each_route_does_the_work_itself(name, stage, capfd):
    with hybrid.options(**ROUTES[name]):
        _, log = logged(capfd, lambda: hnp.pivoted_qr(gaussian(TALL), "r"))
    others = {"host_panels", "unblocked", "classical", "cholesky", "triangle", "undo"} - {stage}
    assert stage in log
    assert not others & set(log)


@contract
def test_a_wrong_prediction_is_undone(capfd):
    a = kahan(120, 0.5) * (1 - 1e-7) ** np.arange(120)
    with hybrid.options(**ROUTES["gram"]):
        result, log = logged(capfd, lambda: hnp.pivoted_qr(a))
    assert log["undone_steps"] > 0
    check_pivoted_qr(a, *result).require()


def test_no_steps_are_spent_on_a_remainder_of_zeros(capfd):
    a = gaussian(TALL) * (np.arange(TALL[1]) % 2)
    with hybrid.options(**ROUTES["gram"]):
        assert "classical" not in logged(capfd, lambda: hnp.pivoted_qr(a, "r"))[1]


def test_columns_whose_squares_underflow_leave_the_finished_ones_alone(route, dtype):
    """What is left of a matrix of ones shrinks at each step. Its norms then tie, at 0 or -0."""
    a = np.ones((90, 45), dtype)
    check_pivoted_qr(a, *hnp.pivoted_qr(a)).require()


def test_graded_columns_need_one_gram_matrix(capfd):
    a = gaussian(TALL) * grading(TALL[1], 200)
    with hybrid.options(**ROUTES["gram"]):
        assert logged(capfd, lambda: hnp.pivoted_qr(a, "r"))[1]["gram_rounds"] == 1


@pytest.mark.jax
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(400, 400), (300, 440), (4000, 40), (40, 4000)])
def test_workspace_is_at_most_three_matrices(shape, kind, capfd):
    """Through JAX, since the copies of NumPy's arrays would count too."""
    a = gaussian(shape, kind) / (1 + np.add.outer(*map(np.arange, shape))).astype(kind)
    a[:, ::2] = 1
    with hybrid.options(method="resident", parameters={"unblocked_bytes": 0}):
        _, log = logged(capfd, lambda: jax.block_until_ready(hybrid.pivoted_qr(a, "r")))
    assert log["workspace"] <= 3 * a.nbytes


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((np.ones(3),), ValueError, "at least 2 dimensions"),
        ((np.ones((2, 2), np.float16),), TypeError, "does not support float16"),
        ((np.ones((2, 2)), "reduced"), ValueError, "unknown mode 'reduced'"),
    ],
)
def test_bad_input(arguments, error, cause, face):
    with pytest.raises(error, match=cause):
        face.pivoted_qr(*arguments)
