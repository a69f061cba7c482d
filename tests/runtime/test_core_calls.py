"""The Python module's calls without XLA. tests/native does more with devices and streams."""

import threading
import weakref

import jax
import numpy as np
import pytest

import _hybrid_native as native
from hybrid._core import backends
from tests.support.core_calls import dense, each_choice_of_flags, empty_results, operands_for, solve
from tests.support.processes import run_python


def unaligned(x):
    memory = np.zeros(x.nbytes + 1, np.uint8)
    return memory[1:].view(x.dtype).reshape(x.shape[::-1]).T


def half_aligned(x):
    """Dense, and aligned as NumPy may leave a complex array."""
    memory, half = np.zeros(x.nbytes + 32, np.uint8), x.real.itemsize
    start = -memory.ctypes.data % 16 + half
    flat = memory[start : start + x.nbytes].view(x.dtype)
    return np.lib.stride_tricks.as_strided(flat, x.shape, x.strides)


# Each makes room for the entries of x.
LAYOUTS = {
    "row-major": lambda x: np.zeros(x.shape, x.dtype),
    "Fortran": lambda x: np.zeros(x.shape, x.dtype, order="F"),
    "backwards": lambda x: np.flip(np.zeros(x.shape, x.dtype)),
    "with gaps": lambda x: np.zeros((*x.shape, 3), x.dtype)[..., 1],
    "a field": lambda x: np.zeros(x.shape, [("tag", "u1"), ("x", x.dtype)])["x"],
    "unaligned": unaligned,
    "half aligned": half_aligned,
}


def assert_same_bits(found, expected):
    assert [x.tobytes() for x in found] == [x.tobytes() for x in expected]


def test_known_answers():
    a = np.array([[2.0, 1], [0, 3]])
    values, vectors = solve("eig", [a])
    np.testing.assert_allclose(values, [2, 3])
    np.testing.assert_allclose(abs(vectors), [[1, 0.5**0.5], [0, 0.5**0.5]], atol=1e-15)
    np.testing.assert_allclose(*solve("triangular_sqrt", [a @ a]), a)


@pytest.mark.contract
@pytest.mark.parametrize("operation", native.OPERATIONS)
def test_any_strides_give_the_same_bits(operation, dtype, backend):
    loaded = backends.require(backend)
    operands = operands_for(operation, dtype, 37, 34, (2, 1, 3))
    expected = solve(operation, operands, backend=loaded)
    for layout in LAYOUTS.values():
        laid_out, results = list(map(layout, operands)), list(map(layout, expected))
        for to, x in zip(laid_out, operands, strict=True):
            to[...] = x
            to.flags.writeable = False
        native.solve(operation, laid_out, results, backend=loaded)
        assert_same_bits(results, expected)
        assert_same_bits(laid_out, operands)


@pytest.mark.jax
@pytest.mark.parametrize("operation", native.OPERATIONS)
def test_xla_gives_the_same_bits(operation):
    operands = operands_for(operation, "float64", 9, 7, (2,))
    *_, flags = each_choice_of_flags(operation)
    expected = solve(operation, operands, flags)

    def layout(x):
        return (0, 2, 1) if x.ndim == 3 else tuple(range(x.ndim))

    call = jax.ffi.ffi_call(
        native.operation(operation).target,
        [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in expected],
        input_layouts=list(map(layout, operands)),
        output_layouts=list(map(layout, expected)),
    )
    found = call(*jax.device_put(operands, jax.devices("cpu")[0]), **flags)
    assert_same_bits(map(np.asarray, found), expected)


@pytest.mark.contract
def test_strides_of_zero(backend):
    loaded = backends.require(backend)
    (a,) = operands_for("svd", "float32", 5, 4, (3,))
    repeated = np.broadcast_to(a[0, :1], (3, 5, 4))
    expected = solve("svd", [dense(repeated, 1)], backend=loaded)
    assert_same_bits(solve("svd", [repeated], backend=loaded), expected)

    values, u, vh = solve("svd", [a], backend=loaded)
    last = np.zeros((5, 5), np.float32)
    shared = np.lib.stride_tricks.as_strided(last, u.shape, (0, *last.strides))
    native.solve("svd", [a], [values, shared, vh], backend=loaded)
    assert_same_bits([last], [u[-1]])


@pytest.mark.parametrize("operation", ["pivoted_qr", "schur", "triangular_sylvester"])
def test_a_result_may_overwrite_an_operand(operation, method):
    operands = operands_for(operation, "float64", 12, 12)
    expected = solve(operation, operands, {"method": method})
    results = [operands[-1 if operation == "triangular_sylvester" else 0]]
    results += [np.zeros_like(x) for x in expected[1:]]
    native.solve(operation, operands, results, {"method": method})
    assert_same_bits(results, expected)


@pytest.mark.parametrize("wanted", [0, 1])
def test_an_operand_may_have_no_axes(wanted):
    x, _, _ = solve("unbalanced_sqrt", [np.diag([0.25 + 0j, 1]), np.array(wanted, np.int32)])
    np.testing.assert_allclose(x, wanted * np.diag([0.5, 1]))


def test_arrays_by_their_addresses():
    (a,) = operands_for("eig", "complex64", 6, 6)
    expected = solve("eig", [a.T])
    values, vectors = (np.zeros_like(x) for x in expected)
    native.solve(
        "eig",
        [native.Array(a.ctypes.data, "complex64", a.shape, a.T.strides)],
        [native.Array(x.ctypes.data, "complex64", x.shape) for x in (values, vectors)],
        on_device=True,
    )
    assert_same_bits([values, vectors], expected)


@pytest.mark.jax
def test_shapes_may_be_symbolic():
    m, n = jax.export.symbolic_shape("m, n")
    functions = jax.core.min_dim, jax.core.max_dim
    k = jax.core.min_dim(m, n)
    thin = native.operation("svd").result_shapes([(m, n)], {"full_matrices": False}, *functions)
    assert thin == [(k,), (m, k), (k, n)]
    packed = native.operation("hessenberg").result_shapes([(n, n)], {"packed": True}, *functions)
    assert packed == [(n, n), (n - 1,)]


def test_results_follow_the_attributes():
    a = [native.Array(0, "complex64", (7, 5, 3))]
    assert native.results_of("svd", a, {"compute_uv": np.False_}) == [((7, 3), "float32")]
    assert native.results_of("truncated_qr", a, {"steps": np.int64(2), "rtol": 0}) == [
        ((7, 5, 3), "complex64"),
        ((7, 3), "int32"),
        ((7, 2), "complex64"),
    ]


A, W = np.eye(3), np.zeros(3, complex)
VALUES = {"right": False}


@pytest.mark.parametrize(
    ("arguments", "how", "error", "cause"),
    [
        (("eigg", [A], [W]), {}, ValueError, "unknown operation 'eigg'; choose from .*, eig, "),
        (
            ("eig", [A], [W], {"rigth": False}),
            {},
            ValueError,
            "no attribute 'rigth'; it takes",
        ),
        (("eig", [A], [W], {"right": 0}), {}, ValueError, "right has the wrong type"),
        (("eig", [A], [W], {"right": None}), {}, TypeError, "right must be a flag"),
        (("eig", [A], [W], VALUES | {"shifts": 1}), {}, ValueError, "shifts must be from 2"),
        (("eig", [A], [W]), {}, ValueError, "number of results must be 2, not 1"),
        (("eig", [], [W]), {}, ValueError, "number of operands must be 1, not 0"),
        (("eig", [A[:2]], [W]), {}, ValueError, r"a must be float64 of shape \(2, 2\), not"),
        (("eig", [A], [W.real], VALUES), {}, ValueError, "values must be complex128"),
        (("eig", [A], [W[None]], VALUES), {}, ValueError, "must have 1 dimensions"),
        (("eig", [A.astype(">f8")], [W]), {}, TypeError, "byte order"),
        (("eig", [A.astype(int)], [W]), {}, TypeError, "not a buffer of format 'l'"),
        (("eig", [A.tolist()], [W]), {}, TypeError, "list"),
        (("eig", [A], [np.broadcast_to(W, 3)]), {}, ValueError, "read-only"),
        (
            ("eig", [native.Array(0, "float64", (3, 3))], [W], VALUES),
            {},
            ValueError,
            "address",
        ),
        (("eig", [native.Array(8, "float64", (-3, -3))], [W]), {}, ValueError, "negative length"),
        (("eig", [native.Array(8, "float64", (3, 3), (8,))], [W]), {}, ValueError, "a stride for"),
        (
            ("eig", [A], [W], VALUES),
            {"device": 1},
            ValueError,
            "there is no device 1",
        ),
        (("eig", [A], [W], VALUES), {"device": -1}, ValueError, "must not be negative"),
        (("eig", [A], [W], VALUES), {"on_device": True}, ValueError, "in host memory"),
        (("unbalanced_sqrt", [A, np.array(1, "i4")], []), {}, ValueError, "must be complex64 or"),
        (("form_q", [A, np.zeros(3)], [A[:, :2].copy()]), {}, ValueError, "a column for each"),
    ],
)
def test_mistakes_are_named(arguments, how, error, cause):
    with pytest.raises(error, match=cause):
        native.solve(*arguments, **how)


def test_what_cannot_fit_is_a_memory_error():
    n = 10**7
    with pytest.raises(MemoryError, match=r"eig failed in stage setup: out of host memory.*needs"):
        native.solve("eig", [np.broadcast_to(1.0, (n, n))], [np.empty(n, complex)], VALUES)


@pytest.mark.parametrize("batch", [(), (4,)])
def test_an_allocator_gives_the_workspace_and_gets_it_back(batch):
    operands, attributes = operands_for("schur", "float64", 90, 90, batch), {"method": "panel"}
    expected, blocks = solve("schur", operands, attributes), []

    def allocate(size):
        assert native.usage()["workspace_bytes"] == 0
        assert all(block() is not None for block in blocks)
        block = np.full(size + 1, 255, np.uint8)
        blocks.append(weakref.ref(block))
        return block.ctypes.data + 1, block

    assert_same_bits(solve("schur", operands, attributes, allocate=allocate), expected)
    assert blocks and all(block() is None for block in blocks)


@pytest.mark.parametrize("batch", [(), (4,)])
def test_what_an_allocator_raises_comes_through(batch):
    operands, attributes = operands_for("schur", "float64", 9, 9, batch), {"method": "panel"}
    raised = KeyboardInterrupt("mine")

    def interrupted(size):
        raise raised

    with pytest.raises(KeyboardInterrupt) as caught:
        solve("schur", operands, attributes, allocate=interrupted)
    assert caught.value is raised
    with pytest.raises(MemoryError, match="the allocator cannot allocate"):
        solve("schur", operands, attributes, allocate=lambda size: (0, None))
    with pytest.raises(TypeError, match="not subscriptable"):
        solve("schur", operands, attributes, allocate=lambda size: 4096)
    assert native.usage()["queue_sets_in_use"] == 0


def test_other_threads_run_during_a_solve():
    operands = operands_for("eig", "float64", 300, 300)
    results = empty_results("eig", operands, {})
    has_seen_a_solve = threading.Event()

    def keep_solving():
        for _ in range(100):
            if not has_seen_a_solve.is_set():
                native.solve("eig", operands, results)

    solver = threading.Thread(target=keep_solving)
    solver.start()
    while solver.is_alive() and not has_seen_a_solve.is_set():
        if native.usage()["queue_sets_in_use"] > 0:
            has_seen_a_solve.set()
    solver.join()
    assert has_seen_a_solve.is_set()


def test_the_cpu_is_one_device():
    assert native.host_backend().count_devices() == 1


WITHOUT_JAX = """
import os, sys, threading, numpy as np, _hybrid_native as native
from scipy.linalg import cython_blas, cython_lapack
width = getattr(cython_lapack, "_blas_int_size", lambda: 4)()
native.load_lapack(cython_blas.__pyx_capi__, cython_lapack.__pyx_capi__, width)

def values(pause=None):
    def allocate(size):
        pause()
        block = np.empty(size, np.uint8)
        return block.ctypes.data, block
    w = np.empty(2, complex)
    attributes = {"right": False, "method": "panel"}
    native.solve("eig", [np.diag([1.0, 2])], [w], attributes, allocate=pause and allocate)
    return w.real.tolist()
"""

FORKS = """
def in_child():
    if os.fork() == 0:
        try:
            print(values(), flush=True)
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

values()
in_child()
inside, go_on = threading.Event(), threading.Event()
threading.Thread(target=values, args=[lambda: (inside.set(), go_on.wait())]).start()
inside.wait()
in_child()
go_on.set()
"""

EXITS = """
started = threading.Barrier(5)
def for_ever(pause):
    started.wait()
    try:
        while True:
            values(pause)
    except RuntimeError:
        pass
for pause in (None, None, os.sched_yield, os.sched_yield):
    threading.Thread(target=for_ever, args=[pause], daemon=True).start()
started.wait()
print(values(), "jax" in sys.modules)
"""


def test_a_forked_child_solves_or_says_why_not():
    between, during = run_python("-c", WITHOUT_JAX + FORKS).stdout.splitlines()
    assert between == "[1.0, 2.0]"
    assert "this process was forked during a solve" in during


def test_python_exits_while_daemon_threads_solve():
    assert run_python("-c", WITHOUT_JAX + EXITS).stdout == "[1.0, 2.0] False\n"
