"""The `jax_plugins` entry point, which JAX runs before its first back end starts."""


def initialize() -> None:
    """Runs at JAX's start-up, so it must not touch devices."""
