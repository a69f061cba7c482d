// The kernel dialect on CUDA.
#pragma once

#include <cooperative_groups.h>

#include "device/kernel.h"

namespace hybrid::gpu {

struct Warp {
  static constexpr int kLanes = 32;
  static constexpr unsigned kAllLanes = 0xffffffff;
  static constexpr bool kWarpsMayPart = true;

  // A kernel may have been launched early (see vendor.h), and lets the next one be.
  HYBRID_KERNEL Warp() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory");
#endif
  }

  // Unlike __syncthreads(), this may be met from different places in the code.
  HYBRID_KERNEL void sync_apart() const { asm volatile("barrier.sync 1;" : : : "memory"); }
  HYBRID_KERNEL void sync_warp() const { __syncwarp(); }
  template <class T>
  HYBRID_KERNEL T shuffle(T value, int lane) const {
    return __shfl_sync(kAllLanes, value, lane);
  }
  template <class T>
  HYBRID_KERNEL T shuffle_xor(T value, int mask) const {
    return __shfl_xor_sync(kAllLanes, value, mask);
  }

  HYBRID_KERNEL std::uint64_t load_relaxed(const std::uint64_t* word) const {
    std::uint64_t value;
    asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(value) : "l"(word));
    return value;
  }
  HYBRID_KERNEL void store_relaxed(std::uint64_t* word, std::uint64_t value) const {
    asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" : : "l"(word), "l"(value));
  }
};

}  // namespace hybrid::gpu

// Reads the kernel's fields from constant memory, even those that are indexed at run time.
#define HYBRID_KERNEL_PARAMETER __grid_constant__

#include "backends/cuda_hip/block.h"

namespace hybrid {

// The QR iteration launches these by the thousand, each waiting for the last.
template <class T>
struct ChaseChains;
template <class T>
struct FetchWindow;
template <class T>
struct StoreWindow;
template <class T>
struct CopyWords;

namespace gpu {
template <class T>
inline constexpr bool kIsBrief<ChaseChains<T>> = true;
template <class T>
inline constexpr bool kIsBrief<FetchWindow<T>> = true;
template <class T>
inline constexpr bool kIsBrief<StoreWindow<T>> = true;
template <class T>
inline constexpr bool kIsBrief<CopyWords<T>> = true;

}  // namespace gpu
}  // namespace hybrid
