"""Which CUDA an environment has, and what to do if its parts disagree. Touches no device."""

import contextlib
import ctypes
import importlib.metadata

_OLDEST_DRIVER = {12: 525, 13: 580}
# Each comes for CUDA 12 and 13. JAX's claim the same GPU, and NVIDIA's install the same files.
_TWINS = (
    "jax-cuda{}-plugin",
    "jax-cuda{}-pjrt",
    "nvidia-nccl-cu{}",
    "nvidia-cudnn-cu{}",
    "nvidia-nvshmem-cu{}",
    "nvidia-cusparselt-cu{}",
)
_PLUGINS = {12: "hybrid-linalg-cuda12", 13: "hybrid-linalg-cuda"}

ADVICE_FOR_12 = (
    "For CUDA 12, install the wheels hybrid_linalg and hybrid_linalg_cuda12 of one release, which "
    "`scripts/build-release.sh dist` builds in a checkout of hybrid. They bring no CUDA library."
)


def driver_major() -> int | None:
    """The newest CUDA that the driver runs."""
    version = ctypes.c_int()
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000 or None


def installed_version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def is_on_12() -> bool:
    """Whether to keep CUDA 13's packages, which plugins/cuda would bring, out of here."""
    signs = ("jax-cuda12-plugin", "nvidia-cublas-cu12", _PLUGINS[12])
    return driver_major() == 12 or any(map(installed_version, signs))


def problems() -> list[str]:
    return [problem for problem in (_old_driver(), _clash(), _two_plugins()) if problem]


def _old_driver() -> str | None:
    driver = driver_major()
    for_13 = list(filter(installed_version, ("jax-cuda13-plugin", "jax-cuda13-pjrt", _PLUGINS[13])))
    if driver is not None and driver < 12:
        return (
            f"The NVIDIA driver is too old: it runs CUDA {driver}. CUDA 12 needs driver "
            f"{_OLDEST_DRIVER[12]} or newer, and CUDA 13 driver {_OLDEST_DRIVER[13]}."
        )
    if driver == 12 and for_13:
        return (
            f"The NVIDIA driver runs CUDA 12, and is too old for {', '.join(for_13)}. Update it to "
            f"{_OLDEST_DRIVER[13]} or newer; or run `pip uninstall {' '.join(for_13)}`, and for "
            f"JAX `pip install 'jax[cuda12]'`. {ADVICE_FOR_12}"
        )
    return None


def _clash() -> str | None:
    both = [name for name in _TWINS if all(installed_version(name.format(m)) for m in (12, 13))]
    if not both:
        return None
    keep, drop = (13, 12) if _torch_needs_13() and driver_major() != 12 else (12, 13)
    dropped = " ".join(filter(installed_version, (name.format(drop) for name in _TWINS)))
    # Uninstalling one twin deletes the other's files too.
    kept = " ".join(f"{n}=={installed_version(n)}" for n in (name.format(keep) for name in both))
    return (
        f"Packages for CUDA 12 and CUDA 13 clash. To keep CUDA {keep}, run `pip uninstall "
        f"{dropped}`, then `pip install --force-reinstall --no-deps {kept}`, and for JAX "
        f"`pip install 'jax[cuda{keep}]'`."
    )


def _torch_needs_13() -> bool:
    requirements = installed_version("torch") and importlib.metadata.requires("torch")
    return any("-cu13" in requirement for requirement in requirements or ())


def _two_plugins() -> str | None:
    if not all(map(installed_version, _PLUGINS.values())):
        return None
    return (
        f"{' and '.join(_PLUGINS.values())} clash, as they install the same files. Run `pip "
        f"uninstall {' '.join(_PLUGINS.values())}`, and install one again. {ADVICE_FOR_12}"
    )
