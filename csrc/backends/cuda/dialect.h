// The kernel dialect on CUDA.
#pragma once

#include <cooperative_groups.h>

#include "device/kernel.h"

namespace hybrid::gpu {

struct Warp {
  static constexpr int kLanes = 32;
  static constexpr unsigned kAllLanes = 0xffffffff;

  HYBRID_KERNEL void sync_warp() const { __syncwarp(); }
  template <class T>
  HYBRID_KERNEL T shuffle(T value, int lane) const {
    return __shfl_sync(kAllLanes, value, lane);
  }
  template <class T>
  HYBRID_KERNEL T shuffle_xor(T value, int mask) const {
    return __shfl_xor_sync(kAllLanes, value, mask);
  }
};

}  // namespace hybrid::gpu

// Reads the kernel's fields from constant memory, even those that are indexed at run time.
#define HYBRID_KERNEL_PARAMETER __grid_constant__

#include "backends/cuda_hip/block.h"
