// Where a call from XLA enters the core.
#pragma once

#include <utility>

#include "ffi/plugin.h"

namespace hybrid::ffi {

// Makes a plugin's handlers call the core's solvers.
void connect_handlers(const Plugin& plugin);

// Of the FFI headers that the core was compiled with: major, minor.
std::pair<int, int> api_version();

}  // namespace hybrid::ffi
