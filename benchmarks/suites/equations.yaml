# Lyapunov and Riccati equations and logarithms, beside the Schur form of their shape. For a GPU.
solvers: [hybrid]
cases:
  - {operation: schur, sizes: [2048, 4096x32x32]}
  - {operation: solve_continuous_lyapunov, sizes: [2048, 4096x32x32]}
  - {operation: solve_discrete_lyapunov, sizes: [2048, 4096x32x32]}
  - {operation: solve_continuous_are, sizes: [512, 2048, 1024x32x32]}
  - {operation: solve_discrete_are, sizes: [512, 2048, 1024x32x32]}
  - {operation: logm, sizes: 2048}
  - {operation: fractional_matrix_power, sizes: 2048}
  - {operation: solve_continuous_lyapunov_gradient, sizes: [2048, 4096x32x32]}
  - {operation: solve_discrete_lyapunov_gradient, sizes: [2048, 4096x32x32]}
  - {operation: solve_continuous_are_gradient, sizes: [512, 2048, 1024x32x32]}
  - {operation: solve_discrete_are_gradient, sizes: [512, 2048, 1024x32x32]}
  - {operation: logm_gradient, sizes: 2048}
