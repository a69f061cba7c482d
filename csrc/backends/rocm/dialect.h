// The kernel dialect on HIP: a warp is a wavefront.
#pragma once

#include <hip/hip_runtime.h>
// The next header needs the one above.
#include <hip/hip_cooperative_groups.h>

#include "device/kernel.h"

namespace hybrid::gpu {

struct Warp {
  // Device code is compiled once for each target. The host asks the device for its width.
#ifdef __GFX9__
  static constexpr int kLanes = 64;
#else
  static constexpr int kLanes = 32;
#endif

  // A target or compiler option that contradicts kLanes must not give wrong answers.
  HYBRID_KERNEL Warp() {
    if (__builtin_amdgcn_wavefrontsize() != kLanes) __builtin_trap();
  }

  // The hardware's barrier counts wavefronts, wherever they are.
  static constexpr bool kWarpsMayPart = true;
  HYBRID_KERNEL void sync_apart() const { __syncthreads(); }

  // A wavefront runs in lockstep, so only its memory accesses need ordering.
  HYBRID_KERNEL void sync_warp() const {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
  }
  template <class T>
  HYBRID_KERNEL T shuffle(T value, int lane) const {
    return __shfl(value, lane, kLanes);
  }
  template <class T>
  HYBRID_KERNEL T shuffle_xor(T value, int mask) const {
    return __shfl_xor(value, mask, kLanes);
  }

  HYBRID_KERNEL std::uint64_t load_relaxed(const std::uint64_t* word) const {
    return __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
  HYBRID_KERNEL void store_relaxed(std::uint64_t* word, std::uint64_t value) const {
    __hip_atomic_store(word, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
};

}  // namespace hybrid::gpu

#define HYBRID_KERNEL_PARAMETER

#include "backends/cuda_hip/block.h"
