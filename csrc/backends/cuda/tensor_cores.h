// Products on the double-precision tensor cores. Single precision is widened to use them too.
#pragma once

#include <cuda_pipeline.h>

#include "backends/cuda/dialect.h"

namespace hybrid::gpu {

// A 16×8 product. A lane holds rows g and g + 8, and columns 2t and 2t + 1, for g = lane / 4 and
// t = lane % 4.
struct ProductTile {
  double upper[2] = {}, lower[2] = {};

  // Adds a 16×4 times a 4×8 matrix, of which a lane holds entries (g, t), (g + 8, t) and (t, g).
  HYBRID_KERNEL void add([[maybe_unused]] double a_upper, [[maybe_unused]] double a_lower,
                         [[maybe_unused]] double b) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(a_upper), "d"(a_lower), "d"(b));
#elif __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(upper[0]), "+d"(upper[1])
        : "d"(a_upper), "d"(b));
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(lower[0]), "+d"(lower[1])
        : "d"(a_lower), "d"(b));
#else
    __trap();
#endif
  }
};

// The same for any scalar type. A complex tile has 8 rows, whose two parts stand in for 16.
template <class T>
struct ScalarTile {
  static constexpr int kRows = kIsComplex<T> ? 8 : 16;
  // A lane's share of four columns of the left factor.
  struct Left {
    double upper, lower;
  };
  ProductTile by_real, by_imag;

  // entry(h) is the one in row g + 8h.
  template <class Entry>
  HYBRID_KERNEL static Left left_of(Entry entry) {
    const T first = entry(0);
    if constexpr (kIsComplex<T>) {
      return {first.re, first.im};
    } else {
      return {first, entry(1)};
    }
  }
  HYBRID_KERNEL void add(Left a, T b) {
    by_real.add(a.upper, a.lower, real(b));
    if constexpr (kIsComplex<T>) by_imag.add(a.upper, a.lower, imag(b));
  }
  // The entry in row g + 8h and column 2t + e, as it is or had the left factor been conjugated.
  HYBRID_KERNEL T operator()(int h, int e, [[maybe_unused]] bool conjugates_left = false) const {
    if constexpr (kIsComplex<T>) {
      const double sign = conjugates_left ? -1 : 1;
      return {Real<T>(by_real.upper[e] - sign * by_imag.lower[e]),
              Real<T>(by_imag.upper[e] + sign * by_real.lower[e])};
    } else {
      return T(h == 0 ? by_real.upper[e] : by_real.lower[e]);
    }
  }
};

// Starts a copy to shared memory, for the next __pipeline_commit().
template <class T>
HYBRID_KERNEL void copy_or_clear(T* to, const T* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  // It reads this many bytes, and clears the rest. Only the largest copies can bypass the L1 cache.
  const unsigned place = __cvta_generic_to_shared(to), bytes = exists ? sizeof(T) : 0;
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(place), "l"(from), "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :
                 : "r"(place), "l"(from), "n"(sizeof(T)), "r"(bytes)
                 : "memory");
  }
#else
  *to = exists ? *from : T(0);
#endif
}

// Only the data-centre chips have fast ones, and only code built for 8.0 or later can use them.
template <class K>
bool has_fast_tensor_cores(hybrid::Queue& queue) {
  const Properties& properties = static_cast<StreamQueue&>(queue).properties();
  if (properties.major < 8 || properties.major > 10 || properties.minor != 0) return false;
  static const bool compiled = [] {
    cudaFuncAttributes attributes;
    HYBRID_GPU_CALL(FuncGetAttributes, &attributes, entry<K>);
    return attributes.ptxVersion >= 80;
  }();
  return compiled;
}

}  // namespace hybrid::gpu
