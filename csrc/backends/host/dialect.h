// Kernels on the host: each block is one thread, and blocks are spread over the workers.
#pragma once

#include "backends/host/queue.h"
#include "device/registry.h"

namespace hybrid {

struct HostBlock {
  static constexpr int kLanes = 1;
  static constexpr bool kWarpsMayPart = false;
  Index block_index, block_count;
  char* shared_memory;

  static constexpr int thread() { return 0; }
  static constexpr int threads() { return 1; }
  static constexpr int lane() { return 0; }
  static constexpr int warp() { return 0; }
  static constexpr int warps() { return 1; }
  Index index() const { return block_index; }
  Index count() const { return block_count; }
  char* shared() const { return shared_memory; }

  static void sync() {}
  static void sync_apart() {}
  static void sync_warp() {}
  static void sync_grid() {}
  template <class V>
  static V shuffle(V value, int) {
    return value;
  }
  template <class V>
  static V shuffle_xor(V value, int) {
    return value;
  }

  static int atomic_add(int* target, int value) {
    return __atomic_fetch_add(target, value, __ATOMIC_RELAXED);
  }
  static int atomic_max(int* target, int value) {
    int old = __atomic_load_n(target, __ATOMIC_RELAXED);
    while (old < value && !__atomic_compare_exchange_n(target, &old, value, true, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
    }
    return old;
  }
  static std::uint64_t load_relaxed(const std::uint64_t* word) {
    return __atomic_load_n(word, __ATOMIC_RELAXED);
  }
  static void store_relaxed(std::uint64_t* word, std::uint64_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
  }
};

template <class K>
void run_kernel(Queue& queue, const Grid& grid, const K& kernel) {
  static_cast<HostQueue&>(queue).run_blocks(grid, [&](Range indices, char* shared) {
    // A local copy, so that the compiler knows that the kernel's stores leave its fields alone.
    const K local = kernel;
    for (Index index = indices.begin; index < indices.end; ++index) {
      HostBlock block{index, grid.blocks, shared};
      local(block);
    }
  });
}

}  // namespace hybrid
