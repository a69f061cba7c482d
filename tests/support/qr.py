"""What the tests of pivoted QR share."""

import numpy as np

from benchmarks.matrices import with_singular_values
from tests.support.matrices import gaussian, grading, kahan, low_rank

NEVER = 2**30
# No block size divides the sides of the shapes below, and persistent kernels get several blocks.
SMALL_BLOCKS = {"panel_width": 4, "reflector_block": 3, "cholesky_block": 3, "block_entries": 40}
TALL, SQUARE, WIDE = SHAPES = [(47, 19), (23, 23), (19, 22)]

_BLOCKED = SMALL_BLOCKS | {"unblocked_bytes": 0, "gram_rows": NEVER, "tall_ratio": NEVER}
ROUTES = {
    "lapack": {"method": "lapack"},
    "panel": {"method": "panel", "parameters": SMALL_BLOCKS},
    "unblocked": {"method": "resident", "parameters": SMALL_BLOCKS},
    "classical": {"method": "resident", "parameters": _BLOCKED},
    "gram": {"method": "resident", "parameters": _BLOCKED | {"gram_rows": 1}},
    # Where the device has several multiprocessors, the unblocked kernel takes the last steps.
    "gram_first": {
        "method": "resident",
        "parameters": _BLOCKED | {"gram_rows": 1, "unblocked_bytes": 128},
    },
    "triangle": {"method": "resident", "parameters": _BLOCKED | {"tall_ratio": 2}},
}


def matrix_types(shape, dtype):
    """Those of LAPACK's xchkq3, and then some that break careless norms or predictions."""
    (m, n), k, limits = shape, min(shape), np.finfo(dtype)
    a, decades = gaussian(shape, dtype), -np.log10(limits.tiny)
    columns, wide = np.arange(n), np.promote_types(dtype, np.float64)
    near_overflow = a * (limits.max / 1000)
    near_overflow[0, 0] = 0.7 * limits.max
    types = {
        "zero": 0 * a,
        "one_small_value": with_singular_values(shape, [1] * (k - 1) + [limits.eps], dtype),
        "geometric": with_singular_values(shape, np.geomspace(1, limits.eps, k), dtype),
        "first_columns_zero": a * (columns >= n // 2),
        "last_columns_zero": a * (columns < n // 2),
        "alternate_columns_zero": a * (columns % 2),
        "gaussian": a,
        "identity": np.eye(m, n),
        "ones": np.ones(shape),
        "low_rank": low_rank(m, n, 5, dtype),
        "hilbert": 1 / (1 + np.add.outer(np.arange(m), columns)),
        "kahan": kahan(max(shape), 0.6)[:m, :n],
        "kahan_nudged": kahan(max(shape), 0.6)[:m, :n] * (1 - limits.eps**0.4) ** columns,
        "near_parallel": a[:, :1] + limits.eps**0.6 * a * grading(n, 3)[::-1],
        "graded_rows": a * grading(m, 0.8 * decades)[:, None],
        "graded_columns": a.astype(wide) * np.logspace(-0.8 * decades, 0.8 * decades, n),
        "huge": a * (limits.max / 1000),
        "tiny": a * (limits.tiny / limits.eps),
        "near_overflow": near_overflow,
    }
    return {name: x.astype(dtype) for name, x in types.items()}
