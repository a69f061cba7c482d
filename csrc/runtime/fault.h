// Failures on demand, so that tests can reach every error path.
#pragma once

#include <atomic>
#include <stdexcept>
#include <string>

namespace hybrid {

// The fallible operation that takes this from one to zero throws.
inline std::atomic<long> fault_countdown{0};

inline void fault_point(const char* operation) {
  long left = fault_countdown.load(std::memory_order_relaxed);
  while (left > 0 && !fault_countdown.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 1) throw std::runtime_error(std::string("injected failure in ") + operation);
}

}  // namespace hybrid
