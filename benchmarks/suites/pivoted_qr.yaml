# Square, tall and wide pivoted QR, against JAX's. For a GPU.
solvers: [hybrid, hybrid method=panel, jax]
cases:
  - {operation: pivoted_qr, sizes: [256, 1024, 2048, 4096, 65536x512, 256x32768]}
