// The CUDA runtime, as the code in backends/cuda_hip names it.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#define HYBRID_GPU(name) cuda##name
#define HYBRID_GPU_PREFIX "cuda"

namespace hybrid::gpu {

inline constexpr char kLoweringPlatform[] = "cuda";
inline constexpr char kRegistrationPlatform[] = "CUDA";

using Properties = cudaDeviceProp;
using PointerAttributes = cudaPointerAttributes;

inline cudaError_t allocate_pinned(void** pointer, std::size_t bytes) {
  return cudaHostAlloc(pointer, bytes, cudaHostAllocMapped | cudaHostAllocPortable);
}
inline cudaError_t release_pinned(void* pointer) { return cudaFreeHost(pointer); }

}  // namespace hybrid::gpu
