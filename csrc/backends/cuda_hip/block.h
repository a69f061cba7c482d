// The Block and the launch of CUDA and HIP. The vendor's dialect.h defines gpu::Warp first.
#pragma once

#include "backends/cuda_hip/queue.h"
#include "device/registry.h"

namespace hybrid {
namespace gpu {

struct Block : Warp {
  HYBRID_KERNEL int thread() const { return threadIdx.x; }
  HYBRID_KERNEL int threads() const { return blockDim.x; }
  HYBRID_KERNEL int lane() const { return threadIdx.x % kLanes; }
  HYBRID_KERNEL int warp() const { return threadIdx.x / kLanes; }
  HYBRID_KERNEL int warps() const { return blockDim.x / kLanes; }
  HYBRID_KERNEL Index index() const { return blockIdx.x; }
  HYBRID_KERNEL Index count() const { return gridDim.x; }

  HYBRID_KERNEL void sync() const { __syncthreads(); }
  HYBRID_KERNEL void sync_grid() const { cooperative_groups::this_grid().sync(); }
  HYBRID_KERNEL int atomic_add(int* target, int value) const { return atomicAdd(target, value); }
  HYBRID_KERNEL int atomic_max(int* target, int value) const { return atomicMax(target, value); }

  HYBRID_KERNEL char* shared() const {
    extern __shared__ __attribute__((aligned(16))) char memory[];
    return memory;
  }
};

// The bound leaves registers for a whole block, so one block per multiprocessor is always resident.
template <class K>
__global__ void __launch_bounds__(K::kThreads) entry(const HYBRID_KERNEL_PARAMETER K kernel) {
  Block block;
  kernel(block);
}

// Whether K's blocks may take their places while the kernel before it still runs. That suits only
// brief ones, as they crowd where there is room at the time.
template <class K>
inline constexpr bool kIsBrief = false;
template <class K>
inline constexpr bool kIsBrief<Merged<K>> = kIsBrief<K>;

}  // namespace gpu

template <class K>
void run_kernel(Queue& queue, const Grid& grid, const K& kernel) {
  auto& gpu_queue = static_cast<gpu::StreamQueue&>(queue);
  gpu_queue.launch_entry(reinterpret_cast<const void*>(&gpu::entry<K>), grid,
                         block_threads<K>(grid, gpu_queue.limits()), &kernel, gpu::kIsBrief<K>);
}

}  // namespace hybrid
