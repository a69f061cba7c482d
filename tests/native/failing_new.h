// This program's operator new, which fails on demand.
#pragma once

#include <atomic>

namespace hybrid::stress {

// Counts down to zero, and says whether this was the last step.
inline bool take_last(std::atomic<long>& countdown) {
  long left = countdown.load(std::memory_order_relaxed);
  while (left > 0 && !countdown.compare_exchange_weak(left, left - 1, std::memory_order_relaxed)) {
  }
  return left == 1;
}

// The allocation that takes this from one to zero throws.
inline std::atomic<long> new_countdown{0};

// Keeps the checks' own allocations on this thread out of the count.
struct SafeAllocations {
  SafeAllocations() { ++depth; }
  ~SafeAllocations() { --depth; }

  static inline thread_local int depth = 0;
};

}  // namespace hybrid::stress
