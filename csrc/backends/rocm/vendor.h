// The HIP runtime, as the code in backends/cuda_hip names it.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>

#define HYBRID_GPU(name) hip##name
#define HYBRID_GPU_PREFIX "hip"

namespace hybrid::gpu {

inline constexpr char kLoweringPlatform[] = "rocm";
inline constexpr char kRegistrationPlatform[] = "ROCM";

using Properties = hipDeviceProp_t;
using PointerAttributes = hipPointerAttribute_t;

// Coherent, so that the host sees a kernel's writes after any event, whatever HIP_HOST_COHERENT is.
inline hipError_t allocate_pinned(void** pointer, std::size_t bytes) {
  return hipHostMalloc(pointer, bytes,
                       hipHostMallocMapped | hipHostMallocPortable | hipHostMallocCoherent);
}
inline hipError_t release_pinned(void* pointer) { return hipHostFree(pointer); }

inline bool may_launch_early(const void*) { return false; }
inline hipError_t launch_kernel(const void* entry, dim3 blocks, dim3 threads, void** parameters,
                                unsigned shared, hipStream_t stream, bool) {
  return hipLaunchKernel(entry, blocks, threads, parameters, shared, stream);
}

inline hipError_t find_device_of(hipStream_t stream, int* ordinal) {
  return hipStreamGetDevice(stream, ordinal);
}

}  // namespace hybrid::gpu
