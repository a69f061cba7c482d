"""Small pieces of dense linear algebra on batches of matrices."""

from hybrid._algorithms.front_end import Array, FrontEnd, compiled

# Like terms all round one way, so a plain sum's error grows in proportion to its length. For this
# many it is a few ε.
RUN_TERMS = 128


def inner_products(xp: FrontEnd, a: Array, b: Array) -> Array:
    """aᴴ b, with an error that does not grow with the rows."""
    (m, n), k = a.shape[-2:], b.shape[-1]
    # Runs of fewer than n rows would give more parts than b has entries.
    run = max(RUN_TERMS, n)
    if xp.is_traced(m) or m < 2 * run:
        return xp.product(adjoint(xp, a), b)
    runs = m // run
    end = runs * run

    def in_runs(x: Array) -> Array:
        return xp.reshape(x[..., :end, :], (*x.shape[:-2], runs, run, x.shape[-1]))

    parts = xp.product(adjoint(xp, in_runs(a)), in_runs(b))
    batch, ones = parts.shape[:-3], xp.ones((runs, 1), dtype=parts.dtype)
    total = inner_products(xp, ones, xp.reshape(parts, (*batch, runs, n * k)))
    rest = xp.product(adjoint(xp, a[..., end:, :]), b[..., end:, :])
    # The oldest JAX cannot drop one axis and split another in one reshape of a sharded array.
    return xp.reshape(total[..., 0, :], (*batch, n, k)) + rest


def adjoint(xp: FrontEnd, a: Array) -> Array:
    return xp.conj(a.mT)


def column_dots(xp: FrontEnd, x: Array, y: Array) -> Array:
    """As a row: the inner product of each column of x with that of y."""
    return xp.sum(xp.conj(x) * y, axis=-2, keepdims=True)


def is_complex(xp: FrontEnd, a: Array) -> bool:
    return a.dtype in (xp.complex128, xp.complex64)


def as_complex(xp: FrontEnd, x: Array) -> Array:
    return xp.astype(x, xp.complex128 if xp.finfo(x.dtype).bits == 64 else xp.complex64)


def with_rank(a: Array, rank: int) -> Array:
    """`a`, with leading axes of length one."""
    return a[(None,) * (rank - a.ndim)]


@compiled
def of_one_batch(xp: FrontEnd, *operands: Array) -> list[Array]:
    """The operands in one type, each with the batch axes of all and their sharding."""
    dtype, rank = xp.result_type(*operands), max(x.ndim for x in operands)
    operands = tuple(with_rank(xp.astype(x, dtype), rank) for x in operands)
    if not any(map(xp.is_traced, operands)) and len({x.shape[:-2] for x in operands}) == 1:
        return list(operands)
    zero = sum(
        xp.sum(xp.stop_gradient(x)[..., :0, :0], axis=(-2, -1), keepdims=True) for x in operands
    )
    return [x + zero for x in operands]


def mapped_like(xp: FrontEnd, row: Array, *matrices: Array) -> list[Array]:
    """Under `shard_map`, a solve's operands must vary over the same axes."""
    if not xp.is_traced(row):
        return list(matrices)
    zero = xp.zeros_like(row[..., None], dtype=matrices[0].dtype)
    return [x + zero for x in matrices]


def identities(xp: FrontEnd, a: Array, rows: int, columns: int) -> Array:
    """One for each matrix of `a`, mapped and sharded like it."""
    zero = xp.sum(a[..., :0, :0], axis=(-2, -1), keepdims=True)
    return zero + with_rank(xp.eye(rows, columns, dtype=a.dtype), a.ndim)


def diagonal_numbers(xp: FrontEnd, a: Array) -> Array:
    """j − i at each entry, with the shape and the sharding of `a`."""
    return xp.zeros_like(a, dtype=xp.int32) + xp.positions(a.shape, -1) - xp.positions(a.shape, -2)


def largest(xp: FrontEnd, a: Array, if_empty: float) -> Array:
    """Of shape (..., 1, 1): each matrix's largest entry."""
    if 0 in a.shape[-2:]:
        return xp.sum(a, axis=(-2, -1), dtype=a.dtype, keepdims=True) + if_empty
    return xp.max(a, axis=(-2, -1), keepdims=True)


def row_maxima(xp: FrontEnd, a: Array) -> Array:
    """As a column: the largest modulus in each row, or NaN if the row has one."""
    return xp.max(abs(a), axis=-1, keepdims=True)


def larger_parts(xp: FrontEnd, a: Array) -> Array:
    return xp.maximum(abs(xp.real(a)), abs(xp.imag(a))) if is_complex(xp, a) else abs(a)


def _largest_part(xp: FrontEnd, a: Array) -> Array:
    return largest(xp, xp.stop_gradient(larger_parts(xp, a)), 0)


def biased_exponents(xp: FrontEnd, a: Array) -> Array:
    """The exponent fields of real numbers that are not negative, as int32."""
    info = xp.finfo(a.dtype)
    return xp.astype(xp.bit_cast(a, getattr(xp, f"int{info.bits}")) >> info.nmant, xp.int32)


def exponent(xp: FrontEnd, a: Array) -> Array:
    """Of shape (..., 1, 1): an even e for which a / 2**e is about one, and 2**±e are normal."""
    biased, limit = biased_exponents(xp, _largest_part(xp, a)), xp.finfo(a.dtype).maxexp - 2
    return xp.clip((biased - limit) & -2, -limit, limit)


def frobenius_norm(xp: FrontEnd, a: Array) -> Array:
    """Of shape (..., 1, 1). The squares neither overflow nor underflow."""
    unit = xp.clip(_largest_part(xp, a), (tiny := xp.finfo(a.dtype).smallest_normal), 1 / tiny)
    return unit * xp.linalg.matrix_norm(a * xp.reciprocal(unit), keepdims=True)


def nan_unless(xp: FrontEnd, good: Array, a: Array) -> Array:
    """`a`, with NaN throughout each matrix for which any entry of `good` is false."""
    nan = complex(xp.nan, xp.nan) if is_complex(xp, a) else xp.nan
    return xp.where(xp.all(good, axis=(-2, -1), keepdims=True), a, nan)
