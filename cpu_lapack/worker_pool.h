// The process's worker threads. They start at first use and sleep when idle.
#pragma once

#include <functional>

#include "device/scalar.h"

namespace hybrid::cpu {

// The cores that this process may use, given its affinity and its CPU quota.
int available_cores();

// Runs task(0) … task(count − 1) on at most `threads` threads, of which the caller is one. Returns
// when all have ended, or rethrows the first exception. Concurrent and nested calls share the
// workers.
void parallel_for(Index count, int threads, const std::function<void(Index)>& task);

}  // namespace hybrid::cpu
