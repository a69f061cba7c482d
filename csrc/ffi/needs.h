// How much memory each target takes, so that a call which cannot fit is refused before it starts.
#pragma once

#include "ffi/call.h"

namespace hybrid::ffi {

// `redirected` says that the arrays are on the host, and will be copied to the session's device.
MemoryNeeds memory_needs(const Call& call, const Session& session, bool redirected);

}  // namespace hybrid::ffi
