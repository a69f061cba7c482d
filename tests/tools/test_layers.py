""".ci/check_layers.py finds what runs up the layers."""

import pytest

from tests.support.processes import ROOT, run_python

SOUND = {
    "csrc/device/backend.h": "",
    "csrc/runtime/session.h": '#include "device/backend.h"',
    "csrc/operations/operation.h": '#include "runtime/session.h"',
    "csrc/operations/eig/fused.h": '#include "operations/operation.h"',
    "csrc/operations/eig/eig.cpp": '#include "operations/eig/fused.h"',
    "csrc/bindings/xla/handlers.h": '#include "xla/ffi/api/ffi.h"',
    "csrc/bindings/c/hybrid.cpp": '#include "bindings/xla/handlers.h"',
    "hybrid/__init__.py": "from hybrid import _eig",
    "hybrid/_eig.py": "import jax\nfrom hybrid._core import options",
    "hybrid/_core/options.py": "import numpy",
    "hybrid/_core/tuning.py": "from hybrid._core import options\nfrom . import options",
}


def check(folder, files, status):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return run_python(ROOT / ".ci" / "check_layers.py", folder, status=status).stderr


def test_what_runs_downwards_passes(tmp_path):
    assert check(tmp_path, SOUND, 0) == ""


@pytest.mark.parametrize(
    ("file", "line", "fault"),
    [
        ("cpu_lapack/fortran.h", '#include "runtime/session.h"', "not below cpu_lapack"),
        ("csrc/device/x.h", '#include "../runtime/session.h"', "not below csrc/device"),
        ("csrc/stages/qr/x.h", "#include <operations/operation.h>", "not below csrc/stages"),
        ("csrc/operations/svd/x.h", '#include "operations/eig/fused.h"', "operations/svd"),
        ("csrc/runtime/x.h", "#include <cuda_runtime.h>", "not for this layer"),
        ("csrc/bindings/call.h", '#include "xla/ffi/api/ffi.h"', "not for this layer"),
        ("csrc/stages/qr/x.h", "// As XLA has it.", "a solver names XLA"),
        ("csrc/elsewhere/x.h", "", "is in no layer"),
        ("hybrid/_core/x.py", "from hybrid import _eig", "not below hybrid/_core"),
        ("hybrid/_core/x.py", "from .._eig import eig", "not below hybrid/_core"),
        ("hybrid/_core/x.py", "def f():\n    import hybrid", "not below hybrid/_core"),
        ("hybrid/_core/x.py", "import jax.numpy as jnp", "not for this layer"),
        ("hybrid/_algorithms/x.py", "from jax import lax", "not for this layer"),
        ("hybrid/_algorithms/x.py", "import hybrid", "not below hybrid/_algorithms"),
        ("hybrid/_numpy/x.py", "import jax", "not for this layer"),
        ("hybrid/numpy.py", "from hybrid._jax import solver", "not for this layer"),
        ("hybrid/_jax/x.py", "from jax._src import core", "not for this layer"),
        ("hybrid/_torch/x.py", "import jax", "not for this layer"),
        ("hybrid/_torch/x.py", "from torch.library import _del_library", "not for this layer"),
        ("hybrid/torch.py", "from hybrid._jax import solver", "not for this layer"),
        ("hybrid/__init__.py", "from hybrid import torch", "not for this layer"),
        ("hybrid/_cli/x.py", "import torch", "not for this layer"),
        ("hybrid/_numpy/front_end.py", "import cupy", "not for this layer"),
    ],
)
def test_a_planted_violation_is_named(tmp_path, file, line, fault):
    (printed,) = check(tmp_path, SOUND | {file: line}, 1).splitlines()
    assert printed.startswith(file) and fault in printed
