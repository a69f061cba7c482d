"""The catalogue's calls, as functions of tensors."""

import types

import jax
import numpy as np
import pytest
import torch

import hybrid.torch as ht
from hybrid._cli.catalogue import FUNCTIONS, IN_NUMPY
from hybrid._jax import platforms
from tests.support.matrices import gaussian

DEVICE = "cuda" if torch.cuda.is_available() and platforms.has_devices("cuda") else "cpu"


def _regulator(face, a):
    one = np.eye(a.shape[-1], dtype=a.dtype)
    return face.solve_continuous_are(a / 2, a.mT / 8 + one, one, one, e=one + a / 16, s=a / 16)


# Each one's function, and a call of it. A sample counts as the last call that it makes.
SAMPLES = {name: (name, FUNCTIONS[name].sample) for name in IN_NUMPY} | {
    "eig_of_a_pencil": ("eig", lambda face, a: face.eig(a, a.mT[..., ::-1, :], left=True)),
    # With the catalogue's one input, it would be too ill-conditioned for differences.
    "solve_continuous_are": ("solve_continuous_are", _regulator),
    "subspace_of_a_matrix": ("invariant_subspace", FUNCTIONS["invariant_subspace"].call),
}
DIFFERENTIABLE = [case for case, (name, _) in SAMPLES.items() if FUNCTIONS[name].differentiable]
# These take any order, but may repeat one matrix for all their operands.
PLAIN_CALLS = {f"plain_{name}": (name, FUNCTIONS[name].call) for name in IN_NUMPY}
CASES = SAMPLES | PLAIN_CALLS

# For results that hold an arbitrary choice, what does not depend on it.
_INVARIANTS = {
    "invariant_subspace": lambda q, r, w: [q @ r @ q.mH, w],
    "svd": lambda u, s, vh: [u[..., :1] @ vh[..., :1, :], u @ vh, s],
}


def each_of(cases, *, quick):
    """Runs a slow test on the `quick` cases, and under -m thorough on the others."""
    marked = [pytest.param(x, marks=() if x in quick else pytest.mark.thorough) for x in cases]
    return pytest.mark.parametrize("name", marked)


def tensor(a, **how):
    return torch.tensor(np.array(a), device=DEVICE, **how)


def random(shape, dtype="float64", seed=0, **how):
    return tensor(gaussian(shape, np.dtype(dtype), seed), **how)


def on_the_host(tree):
    return [np.asarray(x.numpy(force=True) if torch.is_tensor(x) else x) for x in leaves(tree)]


def leaves(tree):
    return jax.tree.leaves(tree)


def assert_close(found, expected, roundings=500):
    """Within so many ε of each array's largest entry, and NaN in the same places."""
    for x, y in zip(on_the_host(found), on_the_host(expected), strict=True):
        eps = np.finfo(y.dtype).eps if y.dtype.kind in "fc" else 0
        tolerance = roundings * eps * abs(y[np.isfinite(y)]).max(initial=0)
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance, strict=True)


def assert_same_bits(found, expected):
    for x, y in zip(on_the_host(found), on_the_host(expected), strict=True):
        assert (x.dtype, x.shape, x.tobytes()) == (y.dtype, y.shape, y.tobytes())


class Problem:
    """A case's call on `a`, as a function of its array arguments."""

    def __init__(self, case, a):
        self.name, call = CASES[case]
        recorded = []
        face = {self.name: lambda *args, **kwargs: recorded.append((args, kwargs))}
        call(types.SimpleNamespace(**face), a)
        args, kwargs = recorded[-1]
        given = dict(enumerate(args)) | kwargs
        self._places = [place for place, x in given.items() if getattr(x, "ndim", 0)]
        # Differences need every operand in the precision of `a`.
        arrays, real = [given[place] for place in self._places], np.finfo(a.dtype).dtype
        self.arrays = [np.array(x, np.result_type(x, real)) for x in arrays]
        self._given, self._count = given | dict.fromkeys(self._places), len(args)

    def tensors(self, **how):
        return tuple(tensor(x, **how) for x in self.arrays)

    def members(self, **how):
        """The tensors, with a matrix that the batch shares repeated along its one axis."""
        count = len(self.arrays[0])
        shapes = [x.shape if len(x) == count else (count, *x.shape[-2:]) for x in self.arrays]
        return tuple(
            tensor(np.broadcast_to(*x), **how) for x in zip(self.arrays, shapes, strict=True)
        )

    def by(self, face, *operands):
        given = {**self._given, **dict(zip(self._places, operands, strict=True))}
        args = [given.pop(place) for place in range(self._count)]
        return getattr(face, self.name)(*args, **given)

    def __call__(self, *tensors):
        return self.by(ht, *tensors)

    def smooth(self, *tensors):
        """The results that have a derivative."""
        found = self(*tensors)
        found = [found] if torch.is_tensor(found) else list(found)
        found = _INVARIANTS[self.name](*found) if self.name in _INVARIANTS else found
        return tuple(x for x in found if x.dtype != torch.int32)

    def loss(self, *tensors):
        return sum((abs(x + 0.5) ** 3).sum() for x in self.smooth(*tensors))


def problem(case, dtype, shape=(2, 4, 4)):
    return Problem(case, gaussian(shape, np.dtype(dtype)))
