"""What the named tuples of results share."""

import jax


def exportable(result: type) -> type:
    """Registers a named tuple for `jax.export`. Saved programs hold its name, so that must stay."""
    jax.export.register_namedtuple_serialization(
        result, serialized_name=f"hybrid.{result.__name__}"
    )
    return result
