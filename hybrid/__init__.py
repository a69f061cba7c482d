"""Fast nonsymmetric eigendecomposition and pivoted QR for JAX on GPUs."""

from hybrid import _install, _runtime
from hybrid._backends import BackendError
from hybrid._eig import EigResult, LeftRightEigResult, eig, eigvals
from hybrid._install import install, uninstall
from hybrid._options import options

__all__ = [
    "BackendError",
    "EigResult",
    "LeftRightEigResult",
    "eig",
    "eigvals",
    "install",
    "options",
    "uninstall",
]

_runtime.start()
_install.install_from_environment()
