# Small and middling sizes, where the choice of method matters.
solvers: [hybrid, hybrid method=lapack, hybrid method=panel, hybrid method=resident, jax, jax-lapack]
cases:
  - operation: eig
    dtypes: [float64, complex128]
    sizes: [2, 4, 8, 16, 32, 48, 64, 96, 128, 192]
