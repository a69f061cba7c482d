# The CPU back end against JAX's LAPACK calls. Run it with JAX_PLATFORMS=cpu.
solvers: [hybrid, jax]
cases:
  - {operation: eig, sizes: [64, 256, 512, 1024, 2048]}
  - {operation: pivoted_qr, sizes: [64, 256, 512, 1024, 2048]}
  - {operation: svd, sizes: [64, 256, 512, 1024, 2048]}
