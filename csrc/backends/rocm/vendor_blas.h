// rocBLAS, as the code in backends/cuda_hip names it.
#pragma once

// rocBLAS 4 marks rocblas_set_atomics_mode deprecated, only to announce its new default.
#define ROCBLAS_NO_DEPRECATED_WARNINGS
#include <rocblas/rocblas.h>

#include <memory>
#include <tuple>

#include "backends/cuda_hip/check.h"
#include "device/backend.h"

namespace hybrid::gpu {

// One queue's handle, which manages a workspace of its own.
class Blas {
 public:
  using Scalars = std::tuple<float, double, rocblas_float_complex, rocblas_double_complex>;
  static auto gemms() {
    return std::make_tuple(rocblas_sgemm_64, rocblas_dgemm_64, rocblas_cgemm_64, rocblas_zgemm_64);
  }
  static auto gemvs() {
    return std::make_tuple(rocblas_sgemv_64, rocblas_dgemv_64, rocblas_cgemv_64, rocblas_zgemv_64);
  }
  static bool may_overlap(const Properties&) { return true; }

  static rocblas_operation operation(Op op) {
    return op == Op::none ? rocblas_operation_none : rocblas_operation_conjugate_transpose;
  }

  static void check(rocblas_status status, const char* call) {
    if (status == rocblas_status_success) return;
    throw std::runtime_error(std::string("rocBLAS ") + call +
                             " failed: " + rocblas_status_to_string(status));
  }

  // A new handle takes scalars from the host and does not use XF32. Before ROCm 7 it uses atomics.
  Blas() {
    rocblas_handle handle;
    check(rocblas_create_handle(&handle), "create_handle");
    handle_.reset(handle);
    check(rocblas_set_atomics_mode(handle, rocblas_atomics_not_allowed), "set_atomics_mode");
  }

  rocblas_handle handle_for(ScalarType) const { return handle_.get(); }
  void set_stream(Stream stream) { check(rocblas_set_stream(handle_.get(), stream), "set_stream"); }

 private:
  std::unique_ptr<std::remove_pointer_t<rocblas_handle>, decltype(&rocblas_destroy_handle)> handle_{
      nullptr, rocblas_destroy_handle};
};

}  // namespace hybrid::gpu
