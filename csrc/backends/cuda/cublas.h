// The cuBLAS that the process has. It is not linked, so one build serves CUDA 12 and CUDA 13.
#pragma once

#include <cublas_v2.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <tuple>

namespace hybrid::gpu {

// One that is loaded already, else one on the loader's path; but none that is too new for the
// driver.
inline void* open_cublas() {
  int driver = 0;  // stays 0 without a driver
  cudaDriverGetVersion(&driver);
  for (int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (int major : {13, 12}) {
      if (driver > 0 && driver < 1000 * major) continue;
      const std::string name = "libcublas.so." + std::to_string(major);
      if (void* found = dlopen(name.c_str(), RTLD_NOW | only_if_loaded)) return found;
    }
  }
  throw std::runtime_error("found no cuBLAS 12 or 13 that this driver can run");
}

class Cublas {
  void* const library_ = open_cublas();

  template <class Routine>
  Routine* find(const char* name) const {
    void* const routine = dlsym(library_, name);
    if (!routine) throw std::runtime_error(std::string("cuBLAS has no ") + name);
    return reinterpret_cast<Routine*>(routine);
  }

  template <class... Routines>
  using Pointers = const std::tuple<Routines*...>;

 public:
#define HYBRID_FIND(name) find<decltype(name)>(#name)
  decltype(&cublasCreate_v2) const create = HYBRID_FIND(cublasCreate_v2);
  decltype(&cublasDestroy_v2) const destroy = HYBRID_FIND(cublasDestroy_v2);
  decltype(&cublasGetProperty) const get_property = HYBRID_FIND(cublasGetProperty);
  decltype(&cublasGetStatusString) const status_string = HYBRID_FIND(cublasGetStatusString);
  decltype(&cublasSetMathMode) const set_math_mode = HYBRID_FIND(cublasSetMathMode);
  decltype(&cublasSetStream_v2) const set_stream = HYBRID_FIND(cublasSetStream_v2);
  decltype(&cublasSetWorkspace_v2) const set_workspace = HYBRID_FIND(cublasSetWorkspace_v2);
  Pointers<decltype(cublasSgemm_v2_64), decltype(cublasDgemm_v2_64), decltype(cublasCgemm_v2_64),
           decltype(cublasZgemm_v2_64)>
      gemms{HYBRID_FIND(cublasSgemm_v2_64), HYBRID_FIND(cublasDgemm_v2_64),
            HYBRID_FIND(cublasCgemm_v2_64), HYBRID_FIND(cublasZgemm_v2_64)};
  Pointers<decltype(cublasSgemv_v2_64), decltype(cublasDgemv_v2_64), decltype(cublasCgemv_v2_64),
           decltype(cublasZgemv_v2_64)>
      gemvs{HYBRID_FIND(cublasSgemv_v2_64), HYBRID_FIND(cublasDgemv_v2_64),
            HYBRID_FIND(cublasCgemv_v2_64), HYBRID_FIND(cublasZgemv_v2_64)};
#undef HYBRID_FIND

  // Major and minor.
  std::pair<int, int> version() const {
    int major = 0, minor = 0;
    get_property(MAJOR_VERSION, &major);
    get_property(MINOR_VERSION, &minor);
    return {major, minor};
  }
};

inline const Cublas& cublas() {
  static const Cublas routines;
  return routines;
}

}  // namespace hybrid::gpu
