// The kernel dialect: one source for the host, CUDA, HIP and SYCL.
//
// A kernel is a trivially copyable struct template over the scalar type:
//
//   template <class T>
//   struct Negate {
//     static constexpr int kThreads = 256;  // the most threads that a block of it may get
//     Matrix<T> a;
//     template <class Block>
//     HYBRID_KERNEL void operator()(Block& block) const {
//       for (Index i = block.thread(); i < a.rows; i += block.threads()) ...
//     }
//   };
//   HYBRID_EXPORT_KERNEL(Negate)
//
// It must be right for any number of threads and any warp width: the host runs blocks of one
// thread. Every thread of a block reaches each sync(), and every lane of a warp each warp
// operation.
//
// A back end supplies the Block:
//
//   kLanes                     threads in a warp: a constant power of two
//   thread(), threads()        int; threads() is a multiple of kLanes, and at most 1024
//   lane(), warp(), warps()    int; thread() = warp()·kLanes + lane(), and warps() ≤ kMaxWarps
//   index(), count()           Index: this block, and the blocks in the grid
//   sync(), sync_warp()        barriers that order shared and device memory
//   sync_apart()               sync(), but if kWarpsMayPart, warps may call it in different places
//   sync_grid()                the same for all blocks; in persistent kernels only
//   shuffle(value, lane)       another lane's value, for a 4- or 8-byte arithmetic type
//   shuffle_xor(value, mask)   the value of lane() ^ mask
//   atomic_add(int*, int), atomic_max(int*, int)   relaxed, in device memory; return the old value
//   load_relaxed(p), store_relaxed(p, value)       of a std::uint64_t that other blocks use too
//   shared()                   char*, aligned to 16: kReservedShared + Grid::shared_bytes bytes
#pragma once

#include <typeinfo>

#include "device/matrix.h"

#if defined(__CUDACC__) || defined(__HIP__)
#define HYBRID_KERNEL __attribute__((device)) __attribute__((always_inline)) inline
#else
#define HYBRID_KERNEL inline
#endif

// The unit that compiles a kernel header for a back end redefines this (see registry.h). If a
// kernel `merges`, the members of a batch can launch it together (see merged.h).
#define HYBRID_EXPORT(merges, ...)
#define HYBRID_IN_FOUR_TYPES(Kernel) \
  Kernel<float>, Kernel<double>, Kernel<::hybrid::Complex<float>>, Kernel<::hybrid::Complex<double>>
#define HYBRID_EXPORT_KERNEL(Kernel) HYBRID_EXPORT(false, HYBRID_IN_FOUR_TYPES(Kernel))
#define HYBRID_EXPORT_MERGING_KERNEL(Kernel) HYBRID_EXPORT(true, HYBRID_IN_FOUR_TYPES(Kernel))
// For kernels that do not come in the four scalar types.
#define HYBRID_EXPORT_TYPES(...) HYBRID_EXPORT(false, __VA_ARGS__)
#define HYBRID_EXPORT_MERGING_TYPES(...) HYBRID_EXPORT(true, __VA_ARGS__)

namespace hybrid {

inline constexpr int kMaxWarps = 32;
// The start of shared memory belongs to the block-wide reductions.
inline constexpr int kReservedShared = kMaxWarps * 16;

struct Grid {
  // At least 1. A persistent kernel asks for at most Limits::max_resident.
  Index blocks = 1;
  // A wish. The back end rounds it up to whole warps, and down to K::kThreads and its own limit.
  int threads = 1024;
  Index shared_bytes = 0;
  // All blocks run at once, and may call sync_grid().
  bool persistent = false;
  // Launches of a persistent kernel that agree in this call sync_grid() equally often.
  Index steps = 0;
};

// The mangled name, on which all the compilers of the core and the plugins agree.
template <class K>
const char* kernel_name() {
  return typeid(K).name();
}

}  // namespace hybrid
