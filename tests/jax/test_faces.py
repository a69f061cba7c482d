"""Each function gives the same results by both faces. tests/contract checks NumPy's."""

import jax
import numpy as np
import pytest

import hybrid
import hybrid.numpy as hnp
from hybrid._cli.catalogue import FUNCTIONS, IN_NUMPY
from tests.support.matrices import gaussian

# The arithmetic between calls of the core may round differently, and the problems are mild.
ROUNDINGS = 500


@pytest.mark.parametrize("name", IN_NUMPY)
def test_jax_gives_what_numpy_gives(name, dtype, backend):
    a = gaussian((3, 6, 6), dtype)
    a[1, 2, 3] = np.nan
    # All of polyeig(a, a)'s eigenvalues are −1, so rounding orders its vectors.
    is_plain = dtype in ("float32", "complex128") and name != "polyeig"
    call = FUNCTIONS[name].call if is_plain else FUNCTIONS[name].sample
    found = jax.jit(lambda a: call(hybrid, a))(a)
    with hybrid.options(backend=backend):
        expected = call(hnp, a)
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert np.isfinite(y[::2]).all()
        tolerance = ROUNDINGS * np.finfo(dtype).eps * abs(y[::2]).max()
        np.testing.assert_allclose(np.asarray(x), y, rtol=0, atol=tolerance, strict=True)
