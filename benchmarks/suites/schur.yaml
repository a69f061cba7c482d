# Schur forms, the equations that they solve, and gradients. For a GPU.
# The peer "numpy" is SciPy on all cores here.
solvers: [hybrid, numpy]
cases:
  - {operation: hessenberg, sizes: 4096, solvers: hybrid}
  - {operation: schur, sizes: 4096}
  - {operation: sorted_schur, sizes: 4096, solvers: hybrid}
  - {operation: eig, sizes: 2048, dtypes: [float64, complex128], solvers: hybrid}
  - {operation: eig_gradient, sizes: 2048, dtypes: [float64, complex128], solvers: hybrid}
  - {operation: eig, sizes: 16x450x450, dtypes: complex128, solvers: hybrid}
  - {operation: eig_gradient, sizes: 16x450x450, dtypes: complex128, solvers: hybrid}
  - {operation: schur, sizes: 2048, dtypes: [float64, complex128], solvers: hybrid}
  - {operation: invariant_subspace_gradient, sizes: 2048, dtypes: [float64, complex128], solvers: hybrid}
  - {operation: schur, sizes: [16384x8x8, 4096x32x32, 256x100x100], solvers: hybrid}
  - {operation: sorted_schur, sizes: 4096x32x32, solvers: hybrid}
  - {operation: sqrtm, sizes: 4096x32x32, solvers: hybrid}
  - {operation: solve_sylvester, sizes: 4096x32x32, solvers: hybrid}
  - {operation: matrix_function, sizes: 2048, solvers: hybrid}
  # JAX's own, whose loops take one entry at a time.
  - {operation: sqrtm, sizes: 64, solvers: [hybrid, jax-installed]}
  - {operation: matrix_function, sizes: 64, solvers: [hybrid, jax-installed]}
  - {operation: solve_sylvester, sizes: 128, solvers: [hybrid, jax-installed]}
  - {operation: sqrtm, sizes: 2048}
  - {operation: solve_sylvester, sizes: 2048, solvers: hybrid}
