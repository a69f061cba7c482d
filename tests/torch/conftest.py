"""These tests run on the GPU if PyTorch and JAX both have one."""

import importlib.util

import pytest
import torch

import _hybrid_native as native
from tests.torch.support import DEVICE

_CAN_RUN = {
    "test_gpu.py": DEVICE == "cuda",
    "test_cupy.py": DEVICE == "cuda" and importlib.util.find_spec("cupy"),
    "test_torcwa.py": importlib.util.find_spec("torcwa"),
}
collect_ignore = [name for name, can_run in _CAN_RUN.items() if not can_run]

torch.set_num_threads(1)
# A missing rule for vmap is an error, not a slow loop.
torch._C._functorch._set_vmap_fallback_enabled(False)


@pytest.fixture(params=["float64", "complex128"])
def double(request):
    return request.param


@pytest.fixture
def solves(capfd):
    """Gives the log's line for each solve since it was last called, as a list of words."""

    def read():
        lines = capfd.readouterr().err.splitlines()
        return [line.split()[1:] for line in lines if line.startswith("hybrid: ")]

    native.set_log(True)
    yield read
    native.set_log(False)
