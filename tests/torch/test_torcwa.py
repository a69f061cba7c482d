"""A library that knows nothing of hybrid gets the same design step after `install`."""

import runpy

import pytest
import torch

import hybrid.torch as ht
from tests.support.processes import ROOT
from tests.torch.support import DEVICE, assert_close


def test_the_value_and_the_gradient_stay_the_same(solves):
    step = runpy.run_path(str(ROOT / "examples" / "torcwa_step.py"))["step"]
    torch.manual_seed(0)
    density = torch.rand(64, 64, dtype=torch.float64).to(DEVICE).requires_grad_()
    value, gradient = step(density, [1.2, 1.6], 2)
    assert solves() == [] and 0 < value < 1
    ht.install("all")
    try:
        found = step(density, [1.2, 1.6], 2)
    finally:
        ht.uninstall()
    assert [line[:3] for line in solves()] == [["eig", "complex128", "50x50"]] * 2
    assert found[0] == pytest.approx(value, rel=1e-11)
    assert_close(found[1], gradient, 1e6)
