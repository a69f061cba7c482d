# One large eig, against JAX's default. For a GPU.
solvers: [hybrid, jax]
cases:
  - {operation: eig, sizes: [256, 1024, 2048]}
  - {operation: eig, sizes: 4096, solvers: [hybrid, hybrid method=panel, jax]}
  - {operation: eig, sizes: 8192}
  - {operation: eig, dtypes: complex128, sizes: [256, 1024, 2048, 4096]}
  - {operation: eig, dtypes: [float32, complex64], sizes: 4096}
  - {operation: eigvals, sizes: 4096}
  # JAX finds left vectors on the host only.
  - {operation: eig_left_right, sizes: [256, 1024, 4096], solvers: hybrid}
