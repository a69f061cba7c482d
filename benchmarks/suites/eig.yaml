# One large eig, against JAX's default. For a GPU.
solvers: [hybrid, jax]
cases:
  - {operation: eig, sizes: [256, 512, 1024, 2048, 4096, 8192]}
  - {operation: eig, dtypes: complex128, sizes: [256, 512, 1024, 2048, 4096]}
  - {operation: eig, dtypes: [float32, complex64], sizes: [1024, 4096]}
  - {operation: eigvals, sizes: [1024, 4096]}
  # JAX finds left vectors on the host only.
  - {operation: eig_left_right, sizes: [1024, 4096], solvers: hybrid}
