# Generalized eigenproblems and QZ, each beside the standard problem of its shape. For a GPU.
# The peer "numpy" is SciPy on all cores here.
solvers: [hybrid]
cases:
  - {operation: generalized_eig, sizes: [512, 1024], solvers: [hybrid, numpy]}
  - {operation: generalized_eig, sizes: [4096, 4096x32x32, 1024x64x64]}
  - {operation: eig, sizes: [512, 1024, 4096, 4096x32x32, 1024x64x64]}
  - {operation: generalized_eig, sizes: [1024, 4096, 32x256x256], dtypes: complex128}
  - {operation: eig, sizes: [1024, 4096, 32x256x256], dtypes: complex128}
  - {operation: qz, sizes: 4096}
  - {operation: ordqz, sizes: 4096}
  - {operation: schur, sizes: 4096}
  - {operation: polyeig, sizes: 512}
