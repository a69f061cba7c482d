# What method="auto" does. Each setting comes from the first matching rule that sets it.
# The format is described in docs/options.md.
version: 1
rules:
  - {backend: gpu, operation: eig, max_size: 64, method: lapack}
  - {backend: gpu, operation: eig, method: resident}
  - {backend: cpu, operation: eig, max_size: 256, method: lapack}
  - {backend: cpu, operation: eig, method: panel}
  - backend: gpu
    operation: &schur [hessenberg, schur, reorder_schur, triangular_sylvester, triangular_sqrt]
    max_size: 64
    method: lapack
  - {backend: gpu, operation: *schur, method: resident}
  - backend: cpu
    operation: [triangular_sylvester, triangular_sqrt]
    parameters: {sylvester_block: 16, sylvester_tile: 16}
  - {backend: cpu, operation: *schur, max_size: 256, method: lapack}
  - {backend: cpu, operation: *schur, method: panel}
