// The CUDA runtime, as the code in backends/cuda_hip names it.
#pragma once

#include <cuda.h>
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

// Whether a kernel has been compiled to wait for the one before it by itself.
inline bool may_launch_early(const void* entry) {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, entry) == cudaSuccess && attributes.ptxVersion >= 90;
}

// An `early` kernel's blocks take their places while the one before it still runs.
inline cudaError_t launch_kernel(const void* entry, dim3 blocks, dim3 threads, void** parameters,
                                 unsigned shared, cudaStream_t stream, bool early) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{blocks, threads, shared, stream, &attribute, early};
  return cudaLaunchKernelExC(&config, entry, parameters);
}

#if CUDART_VERSION >= 13000
inline cudaError_t find_device_of(cudaStream_t stream, int* ordinal) {
  return cudaStreamGetDevice(stream, ordinal);
}
#else
// Null if there is no driver.
template <class Function>
Function* from_driver(const char* name) {
  void* found = nullptr;
  cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault);
  return reinterpret_cast<Function*>(found);
}

// By way of its context, since cudaStreamGetDevice needs a driver for CUDA 12.8.
inline cudaError_t find_device_of(cudaStream_t stream, int* ordinal) {
  static const auto context_of = from_driver<CUresult(CUstream, CUcontext*)>("cuStreamGetCtx");
  static const auto enter = from_driver<CUresult(CUcontext)>("cuCtxPushCurrent");
  static const auto get_device = from_driver<CUresult(CUdevice*)>("cuCtxGetDevice");
  static const auto leave = from_driver<CUresult(CUcontext*)>("cuCtxPopCurrent");
  if (!context_of || stream == cudaStreamLegacy || stream == cudaStreamPerThread)
    return cudaGetDevice(ordinal);
  CUcontext context;
  if (context_of(stream, &context) != CUDA_SUCCESS || enter(context) != CUDA_SUCCESS)
    return cudaErrorInvalidResourceHandle;
  const CUresult found = get_device(ordinal);
  return leave(&context) == CUDA_SUCCESS && found == CUDA_SUCCESS ? cudaSuccess
                                                                  : cudaErrorInvalidDevice;
}
#endif

}  // namespace hybrid::gpu
