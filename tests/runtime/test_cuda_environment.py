"""What a user is told whose driver and CUDA packages do not agree."""

import importlib.metadata
import subprocess
from unittest import mock

import pytest

from hybrid._core import backends, cuda
from tests.support.processes import advertise, run_python

JAX_12 = ["jax-cuda12-plugin", "jax-cuda12-pjrt", "nvidia-nccl-cu12", "nvidia-cublas-cu12"]
JAX_13 = ["jax-cuda13-plugin", "jax-cuda13-pjrt", "nvidia-nccl-cu13"]
TORCH_12 = ["torch", "nvidia-nccl-cu12", "nvidia-cublas-cu12"]


@pytest.fixture
def machine(monkeypatch):
    def pretend(driver, *packages, torch_needs=12):
        monkeypatch.setattr(cuda, "driver_major", lambda: driver)
        monkeypatch.setattr(cuda, "installed_version", dict.fromkeys(packages, "2.5").get)
        monkeypatch.setattr(
            importlib.metadata, "requires", lambda name: [f"nvidia-nccl-cu{torch_needs}==2.5"]
        )

    return pretend


@pytest.mark.parametrize(
    "driver, packages",
    [
        (None, []),
        (None, [*JAX_13, "hybrid-linalg-cuda"]),
        (13, [*JAX_13, "hybrid-linalg-cuda"]),
        (13, [*JAX_13, "hybrid-linalg-cuda12"]),
        (13, [*JAX_12, "hybrid-linalg-cuda12"]),
        (12, [*TORCH_12, *JAX_12, "hybrid-linalg-cuda12"]),
    ],
)
def test_a_sound_environment_has_no_problem(driver, packages, machine):
    machine(driver, *packages)
    assert cuda.problems() == []


def test_a_driver_too_old_for_any_cuda(machine):
    machine(11, *JAX_12)
    (problem,) = cuda.problems()
    assert "runs CUDA 11" in problem and "525" in problem


def test_a_driver_too_old_for_the_packages(machine):
    machine(12, *JAX_13, "hybrid-linalg-cuda")
    (problem,) = cuda.problems()
    assert "580" in problem and "hybrid_linalg_cuda12" in problem
    assert "`pip uninstall jax-cuda13-plugin jax-cuda13-pjrt hybrid-linalg-cuda`" in problem


@pytest.mark.parametrize("driver, torch_needs, keep", [(13, 12, 12), (13, 13, 13), (12, 13, 12)])
def test_a_clash_keeps_what_pytorch_and_the_driver_can_use(driver, torch_needs, keep, machine):
    machine(driver, "torch", *JAX_12, *JAX_13, torch_needs=torch_needs)
    problem, drop = cuda.problems()[-1], 25 - keep
    assert f"uninstall jax-cuda{drop}-plugin jax-cuda{drop}-pjrt nvidia-nccl-cu{drop}`" in problem
    assert f"jax-cuda{keep}-pjrt==2.5 nvidia-nccl-cu{keep}==2.5`" in problem


def test_jax_clashes_with_a_pytorch_for_the_other_cuda(machine):
    machine(13, *TORCH_12, *JAX_13)
    (problem,) = cuda.problems()
    assert f"`pip uninstall {' '.join(JAX_13)}`" in problem
    assert "--no-deps nvidia-nccl-cu12==2.5`" in problem


def test_both_plugins_clash(machine):
    machine(13, *JAX_13, "hybrid-linalg-cuda", "hybrid-linalg-cuda12")
    (problem,) = cuda.problems()
    assert "`pip uninstall hybrid-linalg-cuda12 hybrid-linalg-cuda`" in problem


@pytest.mark.parametrize("driver, packages", [(12, []), (13, JAX_12), (None, TORCH_12)])
def test_a_user_of_cuda_12_is_not_told_to_install_cuda_13(driver, packages, machine):
    machine(driver, *packages)
    advice = backends.how_to_install("cuda")
    assert "hybrid_linalg_cuda12" in advice and "plugins/cuda" not in advice


@pytest.mark.parametrize(
    "plugin, helps", [("hybrid-linalg-cuda", True), ("hybrid-linalg-cuda12", False)]
)
def test_installing_again_is_advised_only_if_it_brings_cublas(plugin, helps, machine, monkeypatch):
    machine(13, plugin)
    plugins = mock.Mock()
    plugins.select.return_value = [mock.Mock(load=mock.Mock(side_effect=ImportError("no cuBLAS")))]
    monkeypatch.setattr(backends, "_plugins", lambda: plugins)
    with pytest.raises(backends.BackendError, match="no cuBLAS") as caught:
        backends._load("cuda")
    assert ("Install it again" in str(caught.value)) == helps


@pytest.mark.jax
def test_the_self_check_asks_the_driver_and_the_packages(tmp_path):
    driver = b"int cuDriverGetVersion(int* version) { *version = 12040; return 0; }"
    compile_it = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(compile_it, input=driver, check=True)
    for major in (12, 13):
        advertise(tmp_path, f"jax_cuda{major}_pjrt", "unused", "unused", "unused")
    done = run_python("-m", "hybrid", "--size", 4, path=tmp_path, LD_LIBRARY_PATH=str(tmp_path))
    assert "Problem: The NVIDIA driver runs CUDA 12, and is too old for jax-cuda13" in done.stdout
    assert "Problem: Packages for CUDA 12 and CUDA 13 clash. To keep CUDA 12" in done.stdout
