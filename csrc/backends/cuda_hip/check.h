// Turns the runtime's error codes into exceptions.
#pragma once

#include <stdexcept>
#include <string>

#include "vendor.h"

// HYBRID_GPU_CALL(Malloc, ...) calls cudaMalloc or hipMalloc, and throws if that fails.
#define HYBRID_GPU_CALL(name, ...) \
  ::hybrid::gpu::check(HYBRID_GPU(name)(__VA_ARGS__), HYBRID_GPU_PREFIX #name)

namespace hybrid::gpu {

using Error = HYBRID_GPU(Error_t);
using Stream = HYBRID_GPU(Stream_t);

// The runtime remembers an error until it is read, and would blame a later call for it.
inline void forget(Error error) noexcept {
  if (error != HYBRID_GPU(Success)) static_cast<void>(HYBRID_GPU(GetLastError)());
}

inline void check(Error error, const char* call) {
  if (error == HYBRID_GPU(Success)) return;
  forget(error);
  throw std::runtime_error(std::string(call) + " failed: " + HYBRID_GPU(GetErrorString)(error));
}

}  // namespace hybrid::gpu
