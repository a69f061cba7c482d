# Schur forms, the equations that they solve, and eig's gradient. For a GPU.
# The peer "numpy" is SciPy on all cores here, and takes minutes in all.
solvers: [hybrid, numpy]
cases:
  - {operation: hessenberg, sizes: [4096]}
  - {operation: schur, sizes: [1024, 4096]}
  - {operation: sorted_schur, sizes: [1024, 4096]}
  - {operation: sqrtm, sizes: [1024, 2048]}
  - {operation: solve_sylvester, sizes: [1024, 2048]}
  - {operation: eig, dtypes: [float64, complex128], sizes: [2048], solvers: hybrid}
  - {operation: eig_gradient, dtypes: [float64, complex128], sizes: [2048], solvers: hybrid}
  - {operation: matrix_function, sizes: [2048], solvers: hybrid}
  # JAX's own, whose loops take one entry at a time.
  - {operation: sqrtm, sizes: [64], solvers: [hybrid, jax-installed]}
  - {operation: matrix_function, sizes: [64], solvers: [hybrid, jax-installed]}
  - {operation: solve_sylvester, sizes: [128], solvers: [hybrid, jax-installed]}
