"""The `jax_plugins` entry point behind HYBRID_INSTALL.

JAX imports this in every process, so it lies outside `hybrid` and costs nothing unless asked for.
"""

import importlib
import os


def initialize() -> None:
    """Runs before JAX's first back end starts."""
    if os.environ.get("HYBRID_INSTALL"):
        importlib.import_module("hybrid._jax.install").warn_if_nothing_is_taken_over()
