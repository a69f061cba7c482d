// The kernel dialect on SYCL: a block is a work-group, and a warp is a sub-group.
#pragma once

#include "backends/oneapi/queue.h"
#include "device/registry.h"

namespace hybrid {
namespace oneapi {

class Block {
 public:
  static constexpr int kLanes = kSubGroupSize;
  static constexpr bool kWarpsMayPart = false;

  Block(sycl::nd_item<1> item, char* shared, GridBarrier* barrier)
      : item_(item), shared_(shared), barrier_(barrier) {}

  int thread() const { return warp() * kLanes + lane(); }
  int threads() const { return item_.get_local_range(0); }
  int lane() const { return item_.get_sub_group().get_local_linear_id(); }
  int warp() const { return item_.get_sub_group().get_group_linear_id(); }
  int warps() const { return threads() / kLanes; }
  Index index() const { return item_.get_group(0); }
  Index count() const { return item_.get_group_range(0); }
  char* shared() const { return shared_; }

  void sync() const { sycl::group_barrier(item_.get_group()); }
  void sync_apart() const { sync(); }
  void sync_warp() const { sycl::group_barrier(item_.get_sub_group()); }

  // By a counter, since the root group's barrier does not wait for other groups on the CPU device.
  void sync_grid() const {
    sycl::group_barrier(item_.get_group(), sycl::memory_scope::device);
    if (thread() == 0) {
      const Atomic<unsigned> arrived(barrier_->arrived), generation(barrier_->generation);
      const unsigned current = generation.load();
      if (arrived.fetch_add(1, sycl::memory_order::acq_rel) + 1 == count()) {
        arrived.store(0);
        generation.store(current + 1, sycl::memory_order::release);
      }
      while (generation.load(sycl::memory_order::acquire) == current) continue;
    }
    sycl::group_barrier(item_.get_group(), sycl::memory_scope::device);
  }

  template <class T>
  T shuffle(T value, int lane) const {
    return sycl::select_from_group(item_.get_sub_group(), value, lane);
  }
  template <class T>
  T shuffle_xor(T value, int mask) const {
    return sycl::permute_group_by_xor(item_.get_sub_group(), value, mask);
  }

  int atomic_add(int* target, int value) const { return Atomic<int>(*target).fetch_add(value); }
  int atomic_max(int* target, int value) const { return Atomic<int>(*target).fetch_max(value); }
  std::uint64_t load_relaxed(std::uint64_t* word) const {
    return Atomic<std::uint64_t>(*word).load();
  }
  void store_relaxed(std::uint64_t* word, std::uint64_t value) const {
    Atomic<std::uint64_t>(*word).store(value);
  }

 private:
  template <class T>
  using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                  sycl::access::address_space::global_space>;

  sycl::nd_item<1> item_;
  char* shared_;
  GridBarrier* barrier_;
};

struct alignas(16) SharedUnit {
  char bytes[16];
};

template <class K>
struct Entry {
  K kernel;
  sycl::local_accessor<SharedUnit> shared;
  GridBarrier* barrier;

  [[sycl::reqd_sub_group_size(kSubGroupSize)]] void operator()(
      [[maybe_unused]] sycl::nd_item<1> item) const {
#ifdef __SYCL_DEVICE_ONLY__  // The host's copy is never run, and would take long to compile.
    Block block(item, reinterpret_cast<char*>(&shared[0]), barrier);
    kernel(block);
#endif
  }
};

}  // namespace oneapi

template <class K>
void run_kernel(Queue& queue, const Grid& grid, const K& kernel) {
  auto& sycl_queue = static_cast<oneapi::SyclQueue&>(queue);
  const Limits limits = sycl_queue.device().limits();
  // The CPU device would run these, and deadlock or overrun its memory.
  if (grid.shared_bytes > limits.shared_bytes ||
      (grid.persistent && grid.blocks > limits.max_resident)) {
    throw std::length_error(std::string("the grid of ") + kernel_name<K>() +
                            " exceeds the device's limits");
  }
  const std::size_t threads = block_threads<K>(grid, limits);
  const std::size_t units =
      ceil_div(kReservedShared + grid.shared_bytes, sizeof(oneapi::SharedUnit));
  const auto enqueue = [&](sycl::handler& handler, oneapi::GridBarrier* barrier) {
    handler.parallel_for(sycl::nd_range<1>(grid.blocks * threads, threads),
                         oneapi::Entry<K>{kernel, {units, handler}, barrier});
  };
  if (grid.persistent) {
    sycl_queue.device().submit_persistent(sycl_queue.stream(), enqueue);
  } else {
    sycl_queue.stream().submit([&](sycl::handler& handler) { enqueue(handler, nullptr); });
  }
}

}  // namespace hybrid
