# Which method of the SVD is fastest, and where it overtakes JAX. For a GPU, with --seconds 0.05.
solvers: [hybrid method=lapack, hybrid method=resident, hybrid method=resident jacobi_size=0, jax]
cases:
  - operation: svd
    dtypes: [float32, float64]
    sizes: [4, 16, 32, 64, 128, 8x32x32, 8x64x64, 8x128x128]
  - operation: svd
    dtypes: [float32, float64]
    sizes: [256, 512, 16x256x256, 4096x32, 64x8x8, 16384x3x3, 4096x8x8, 4096x16x16, 4096x32x32, 64x64x64]
    solvers: &usual [hybrid method=lapack, hybrid method=resident, jax]
  - {operation: svd, dtypes: complex128, sizes: [16, 64, 256, 1024x16x16], solvers: *usual}
