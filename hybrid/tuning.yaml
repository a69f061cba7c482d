# What method="auto" does. Each setting comes from the first matching rule that sets it.
# The format is described in docs/options.md.
version: 1
rules:
  # Batches on a GPU go to the fused kernels while a matrix fits shared memory, and beyond that to
  # merged launches.
  - backend: gpu
    operation: &fused [eig, schur, reorder_schur, triangular_sylvester, triangular_sqrt, sided_sqrt, unbalanced_sylvester, unbalanced_sqrt]
    dtypes: complex128
    min_batch: 8
    parameters: {fused_size: 117}
  - {backend: gpu, operation: *fused, dtypes: float32, min_batch: 128, parameters: {fused_size: 192}}
  - {backend: gpu, operation: *fused, min_batch: 48, method: resident, parameters: {fused_size: 160}}
  - {backend: gpu, operation: *fused, min_batch: 17, min_size: 24, method: resident, parameters: {fused_size: 144}}
  - backend: gpu
    operation: *fused
    dtypes: &complex [complex64, complex128]
    min_batch: 8
    min_size: 48
    method: resident
    parameters: {fused_size: 128}

  # A few small matrices go to the host.
  - {backend: gpu, operation: [eig, schur], dtypes: *complex, min_size: 97, method: resident}
  - {backend: gpu, operation: [eig, schur], max_size: 128, method: lapack}
  - {backend: gpu, operation: eig, method: resident}
  - {backend: cpu, operation: eig, max_size: 256, method: lapack}
  - {backend: cpu, operation: eig, method: panel}

  # Schur forms, and what is solved on them.
  - {backend: gpu, operation: hessenberg, min_size: 48, min_batch: 128, method: resident}
  - {backend: gpu, operation: sided_sqrt, min_size: 48, max_batch: 1, method: resident}
  - backend: gpu
    operation: &schur [hessenberg, schur, reorder_schur, triangular_sylvester, triangular_sqrt, sided_sqrt, unbalanced_sylvester, unbalanced_sqrt]
    max_size: 64
    method: lapack
  - {backend: gpu, operation: *schur, method: resident}
  - backend: cpu
    operation: [triangular_sylvester, triangular_sqrt, sided_sqrt, unbalanced_sylvester, unbalanced_sqrt]
    parameters: {sylvester_block: 16, sylvester_tile: 16}
  - {backend: cpu, operation: *schur, max_size: 256, method: lapack}
  - {backend: cpu, operation: *schur, method: panel}
  - {backend: all, operation: [balance, on_cut], method: resident}

  # Pivoted QR. On the CPU, "lapack" gives each matrix one thread, and "panel" gives it all of them.
  - {backend: gpu, operation: &qr [pivoted_qr, truncated_qr, form_q], method: resident}
  - {backend: gpu, operation: form_q, min_size: 1024, parameters: {reflector_block: 128}}
  - {backend: cpu, operation: truncated_qr, max_size: 32, method: lapack}
  - {backend: cpu, operation: [pivoted_qr, form_q], max_entries: 65536, method: lapack}
  - {backend: cpu, operation: [pivoted_qr, form_q], min_batch: 2, max_entries: 524288, method: lapack}
  - {backend: cpu, operation: [pivoted_qr, form_q], min_batch: 8, method: lapack}
  - {backend: cpu, operation: *qr, method: panel}
  - {backend: all, operation: leading_conditions, method: resident}

  # The SVD. Jacobi's method pays while a matrix and its vectors fit shared memory.
  - {backend: gpu, operation: svd, max_size: 16, max_batch: 16, max_entries: 4096, method: lapack}
  - {backend: gpu, operation: svd, max_size: 80, max_batch: 1, max_entries: 6400, method: lapack}
  - {backend: gpu, operation: svd, max_batch: 1, parameters: {jacobi_size: 64, block_entries: 1024}}
  - {backend: gpu, operation: svd, dtypes: float32, min_batch: 64, parameters: {jacobi_size: 128}}
  - {backend: gpu, operation: svd, dtypes: complex128, parameters: {jacobi_size: 80}}
  - {backend: gpu, operation: svd, parameters: {jacobi_size: 96}}
  - {backend: gpu, operation: svd, method: resident, parameters: {reflector_block: 128}}
  - {backend: cpu, operation: svd, max_size: 256, max_entries: 262144, method: lapack}
  - {backend: cpu, operation: svd, min_batch: 8, method: lapack}
  - {backend: cpu, operation: svd, method: panel}

  # Where a default jnp.linalg.svd comes to us after install(). JAX's batched kernel for matrices up to
  # 32 × 32 starts sooner than ours.
  - backend: cuda
    operation: svd
    max_size: 32
    max_entries: 1024
    min_batch: 2
    max_batch: 255
    faster_than_jax: false
  - {backend: cuda, operation: svd, faster_than_jax: true}

  # Where arrays in host memory are worth the trip to the GPU and back, against 16 host cores.
  - {backend: cuda, operation: [eig, hessenberg, schur, pivoted_qr], min_size: 192, offload: true}
  - {backend: cuda, operation: svd, min_size: 128, offload: true}
  - {backend: cuda, operation: [eig, svd], min_size: 32, min_batch: 64, offload: true}
  - {backend: cuda, operation: [eig, svd], min_size: 16, min_batch: 256, offload: true}
  - {backend: cuda, operation: [eig, svd], min_size: 4, min_batch: 4096, offload: true}
  - backend: cuda
    operation: [truncated_qr, form_q, reorder_schur, triangular_sylvester, sided_sqrt]
    min_size: 512
    offload: true

  # Pencils. Small ones go to QZ, a batch of them in one launch, and the others through a quotient's
  # Schur form, with that solver's parameters.
  - {backend: gpu, operation: &pencils [generalized_eig, qz, reorder_qz], min_batch: 48, method: resident, parameters: {fused_size: 96}}
  - {backend: gpu, operation: *pencils, min_batch: 17, min_size: 24, method: resident, parameters: {fused_size: 80}}
  - {backend: gpu, operation: *pencils, max_size: 128, method: lapack, parameters: {fused_size: 24}}
  - {backend: gpu, operation: *pencils, method: resident}
  - {backend: gpu, operation: *pencils, min_size: 3072, parameters: {reflector_block: 128}}
  - {backend: cpu, operation: *pencils, max_size: 256, method: lapack, parameters: {fused_size: 24}}
  - {backend: cpu, operation: *pencils, method: panel}
  - {backend: all, operation: [triangular_stein, discrete_sylvester], method: resident}
  - {backend: cuda, operation: [generalized_eig, qz], min_size: 192, offload: true}
  - {backend: cuda, operation: [generalized_eig, qz], min_size: 16, min_batch: 256, offload: true}
  - {backend: cuda, operation: [reorder_qz, triangular_stein, discrete_sylvester], min_size: 512, offload: true}

  # The QR iteration. These rules come last, so that the first one chooses no method: where "panel"
  # is asked for, each window costs several BLAS calls, so large windows pay.
  - backend: gpu
    operation: &iteration [eig, hessenberg, schur, generalized_eig, qz]
    method: panel
    parameters: {shifts: 32, chase_window: 96, chain_bulges: 16, sweeps_in_flight: 3, overlap_ticks: 6}
  # A larger deflation window costs the host more, and needs fewer sweeps of the device.
  - {backend: gpu, operation: *iteration, method: resident, parameters: {sweeps_in_flight: 32, one_pass_kib: 384}}
  - {backend: gpu, operation: *iteration, min_size: 3072, method: resident, parameters: {panel_width: 64}}
  - {backend: gpu, operation: *iteration, dtypes: float64, min_size: 6144, parameters: {shifts: 32, overlap_ticks: 4, late_q: 1, reflector_block: 128}}
  - backend: gpu
    operation: *iteration
    dtypes: &real [float32, float64]
    min_size: 3072
    parameters: {deflation_window: 96, shifts: 64, chase_window: 96, chain_bulges: 16, overlap_ticks: 3}
  - {backend: gpu, operation: *iteration, min_size: 6144, parameters: {deflation_window: 96, shifts: 60, overlap_ticks: 10}}
  - {backend: gpu, operation: *iteration, max_size: 768, max_batch: 1, parameters: {overlap_ticks: 1}}
  # Two groups pay only where each has more members than the host has cores.
  - {backend: gpu, operation: *iteration, max_batch: 47, method: resident, parameters: {batch_groups: 1}}
  # A batch's members share the host's cores, and so take smaller windows.
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    max_size: 160
    min_batch: 8
    parameters: &narrow {deflation_window: 24, shifts: 16, chase_window: 64, chain_bulges: 8, overlap_ticks: 4}
  - {backend: gpu, operation: *iteration, dtypes: *complex, max_size: 320, min_batch: 64, parameters: *narrow}
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    max_size: 320
    parameters: {deflation_window: 32, shifts: 28, chase_window: 72, chain_bulges: 14, overlap_ticks: 3}
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    max_size: 640
    min_batch: 2
    max_batch: 23
    parameters: {deflation_window: 40, shifts: 32, chase_window: 80, chain_bulges: 16, overlap_ticks: 4}
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    max_size: 640
    parameters: {deflation_window: 32, shifts: 24, chain_bulges: 12, overlap_ticks: 3}
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    min_size: 768
    min_batch: 8
    parameters: {batch_groups: 1, batch_gemm_size: 2048, late_q: 1}
  - {backend: gpu, operation: *iteration, dtypes: *complex, min_size: 768, max_size: 1536, min_batch: 8, parameters: {deflation_window: 56}}
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    max_size: 1536
    parameters: {deflation_window: 48, shifts: 32, chase_window: 80, chain_bulges: 16, overlap_ticks: 2}
  - backend: gpu
    operation: *iteration
    dtypes: *complex
    max_size: 3071
    parameters: {deflation_window: 56, shifts: 48, chase_window: 64, chain_bulges: 12, overlap_ticks: 3}
  - backend: gpu
    operation: *iteration
    dtypes: complex128
    max_size: 6143
    parameters: {shifts: 32, chase_window: 80, chain_bulges: 16, overlap_ticks: 3}
  - {backend: gpu, operation: *iteration, dtypes: *real, max_size: 320, min_batch: 128, parameters: {deflation_window: 32}}
  - backend: gpu
    operation: *iteration
    dtypes: *real
    max_size: 768
    min_batch: 2
    parameters: {deflation_window: 48, shifts: 32, chase_window: 64, chain_bulges: 8, overlap_ticks: 6}
  # One chain with all the shifts leaves the matrix in a single tick.
  - {backend: gpu, operation: *iteration, dtypes: *real, max_size: 320, max_batch: 1, parameters: {deflation_window: 40, chase_window: 80}}
  - backend: gpu
    operation: *iteration
    dtypes: *real
    max_size: 1280
    max_batch: 7
    parameters: {deflation_window: 48, shifts: 32, chase_window: 80, chain_bulges: 16, overlap_ticks: 1}
  - backend: gpu
    operation: *iteration
    dtypes: *real
    min_size: 1281
    parameters: {shifts: 32, chase_window: 96, chain_bulges: 16, overlap_ticks: 2}
  - backend: cpu
    operation: *iteration
    min_size: 257
    parameters: {deflation_window: 96, sweeps_in_flight: 4, late_q: 1}
