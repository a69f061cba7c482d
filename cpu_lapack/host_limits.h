// What the system and the process's control groups allow it. `root` stands for "/" in tests.
#pragma once

#include <string>

#include "device/scalar.h"

namespace hybrid::cpu {

inline constexpr Index kUnlimited = std::numeric_limits<Index>::max();

// The tightest CPU quota of the process's group and those above it, in whole cores and at least
// one.
Index quota_cores(const std::string& root = "");
// The cores that the main thread may run on.
Index affinity_cores();
// Lets this thread run on them, whichever thread started it.
void take_process_affinity();

// How many more bytes the process can touch without being killed for it.
Index free_memory(const std::string& root = "");
// How many more it can map under `ulimit -v`.
Index free_address_space();

}  // namespace hybrid::cpu
