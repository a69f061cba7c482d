# Batches of eig. JAX's default on CUDA solves them one by one, so it is left out.
solvers: [hybrid, numpy]
cases:
  - {operation: eig, sizes: [65536x4x4, 16384x16x16, 4096x32x32, 1024x64x64]}
  - {operation: eig, dtypes: complex128, sizes: [4096x32x32, 32x256x256, 16x1024x1024]}
