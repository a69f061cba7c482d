"""Fast nonsymmetric eigendecomposition and pivoted QR for JAX on GPUs."""
