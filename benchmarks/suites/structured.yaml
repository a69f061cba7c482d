# eig of matrices from applications, and of those that deflate slowly. For a GPU.
solvers: [hybrid, jax]
cases:
  - {operation: eig, file: ../../examples/rcwa_sweep.py, function: layer_matrices, arguments: [1, 15]}
  - {operation: eig, file: &own ../matrices.py, function: kerr_lindbladian, arguments: [45]}
  # cuSOLVER can fail on such matrices, and take the CUDA context with it.
  - {operation: eig, sizes: 2500, solvers: hybrid}
  - {operation: eig, file: *own, function: orthogonal, arguments: [2500], solvers: hybrid}
  - {operation: eig, file: *own, function: cyclic_shift, arguments: [2500], solvers: hybrid}
  - {operation: eig, file: *own, function: coupled_swaps, arguments: [2500, 1e-9], solvers: hybrid}
