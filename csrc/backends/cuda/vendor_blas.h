// cuBLAS, as the code in backends/cuda_hip names it.
#pragma once

#include <cstdlib>
#include <memory>
#include <tuple>

#include "backends/cuda/cublas.h"
#include "backends/cuda_hip/check.h"
#include "device/backend.h"

namespace hybrid::gpu {

// One queue's handle. With a workspace of its own, its results do not depend on other streams.
class Blas {
 public:
  using Scalars = std::tuple<float, double, cuComplex, cuDoubleComplex>;
  static const auto& gemms() { return cublas().gemms; }
  static const auto& gemvs() { return cublas().gemvs; }

  // On compute capabilities 10 and 11, kernels of cuBLAS before 13.2 free tensor memory twice,
  // which can silently corrupt a kernel that runs beside them.
  static bool may_overlap(const Properties& properties) {
    return properties.major < 10 || properties.major > 11 || cublas().version() >= std::pair(13, 2);
  }

  static cublasOperation_t operation(Op op) { return op == Op::none ? CUBLAS_OP_N : CUBLAS_OP_C; }

  static void check(cublasStatus_t status, const char* call) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    throw std::runtime_error(std::string("cuBLAS ") + call +
                             " failed: " + cublas().status_string(status));
  }

  // A new handle takes scalars from the host, and does not use atomics.
  Blas() {
    void* workspace;
    HYBRID_GPU_CALL(Malloc, &workspace, kWorkspaceBytes);
    workspace_.reset(workspace);
    cublasHandle_t handle;
    check(cublas().create(&handle), "Create");
    handle_.reset(handle);
  }

  // Variables such as NVIDIA_TF32_OVERRIDE change what the default mode computes in, and only the
  // pedantic one promises the type's own arithmetic. It may cost double precision its tensor cores,
  // so that gets it only under the threat of emulation.
  cublasHandle_t handle_for(ScalarType type) {
    const bool is_single = type == kScalarType<float> || type == kScalarType<Complex<float>>;
    const cublasMath_t mode =
        is_single || emulates_double_ ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
    check(cublas().set_math_mode(handle_.get(), mode), "SetMathMode");
    return handle_.get();
  }

  void set_stream(Stream stream) {
    check(cublas().set_stream(handle_.get(), stream), "SetStream");
    // Setting the stream has reset the workspace.
    check(cublas().set_workspace(handle_.get(), workspace_.get(), kWorkspaceBytes), "SetWorkspace");
  }

 private:
  // What NVIDIA recommends for Hopper, and enough for the others.
  static constexpr std::size_t kWorkspaceBytes = 32 << 20;

  static bool is_switched_on(const char* variable) {
    const char* const value = std::getenv(variable);
    return value != nullptr && std::atoi(value) != 0;
  }

  const bool emulates_double_ = is_switched_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
  std::unique_ptr<void, decltype(&cudaFree)> workspace_{nullptr, cudaFree};
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> handle_{nullptr, cublas().destroy};
};

}  // namespace hybrid::gpu
