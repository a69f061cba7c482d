# Pivoted QR and what is built on it, against JAX. For a GPU.
solvers: [hybrid, jax]
cases:
  - {operation: pivoted_qr, sizes: [256, 1024, 65536x512, 256x32768, 1024x64x64]}
  - {operation: pivoted_qr, sizes: 4096, solvers: [hybrid, hybrid method=panel, jax]}
  - {operation: pivoted_qr, sizes: 2048, dtypes: complex128}
  - {operation: pivoted_qr, function: ill_conditioned, arguments: [4096, 15], file: ../matrices.py}
  - {operation: triangular_factor, sizes: [4096, 8192]}
  - {operation: truncated_qr, sizes: 8192, solvers: hybrid}
  - {operation: lstsq, sizes: [2048, 65536x512]}
