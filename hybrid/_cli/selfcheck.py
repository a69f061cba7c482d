"""Lists the back ends, and solves a sample problem beside stock JAX."""

import jax
import jax.numpy as jnp

import _hybrid_native as native
import hybrid
from hybrid._cli.catalogue import MAIN_OPERATIONS, OPERATIONS
from hybrid._cli.workloads import backend_in_use, compiled, format_seconds, gaussian, timed_runs
from hybrid._core import backends, cuda, tuning
from hybrid._jax import platforms


def run(size: int | None) -> bool:
    """Returns whether hybrid's results meet the contract."""
    cores = native.available_cores()
    print(f"hybrid {hybrid.__version__}, JAX {jax.__version__}, {cores} host cores")
    for problem in cuda.problems():  # First, since JAX may not start with one.
        print(f"Problem: {problem}", flush=True)
    print("Back ends:")
    for name in backends.PLATFORMS:
        print(f"  {name:<7}{_status(name)}")
    print("Tuning:", ", then ".join(map(str, tuning.tables())))

    backend = backend_in_use()
    backends.require(backend)
    n = size or (512 if jax.default_backend() == "cpu" else 1024)
    print(f"\nA Gaussian float64 matrix of order {n}, on the {backend} back end.")
    print("Residuals are in units of n ε ‖A‖; up to 20 passes.\n")
    a = jnp.asarray(gaussian(n))
    print(f"{'':<23}{'time':>10}{'residual':>10}")
    passed = [_compare(name, a) for name in MAIN_OPERATIONS]
    return all(passed)


def _status(name: str) -> str:
    backend = backends.discover()[name]
    if isinstance(backend, backends.BackendError):
        matters = backends.is_installed(name) or platforms.has_devices(name)
        return str(backend) if matters else "not installed"
    try:
        device = backend.describe_device()
    except RuntimeError as error:
        return f"installed, but has no device: {error}"
    return device if platforms.has_devices(name) else f"{device} (JAX has no {name} device)"


def _compare(name: str, a: jax.Array) -> bool:
    operation = OPERATIONS[name]
    hybrid.uninstall()  # HYBRID_INSTALL would make JAX's calls ours.
    passed = True
    for who, solve in (("hybrid", operation.ours), ("stock JAX", operation.stock)):
        runs = list(timed_runs(compiled(solve, a), seconds=1.0, least=2))
        seconds, results = min(runs, key=lambda run: run[0])
        report = operation.check(a, *results, conventions=who == "hybrid")
        verdict = f"  FAILED: {'; '.join(report.violations)}" if report.violations else ""
        print(f"{name:<12}{who:<11}{format_seconds(seconds):>10}{report.residual:>10.2g}{verdict}")
        passed &= who != "hybrid" or not report.violations
    return passed
