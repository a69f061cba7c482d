// How much memory each target takes, so that a call which cannot fit is refused before it starts.
#pragma once

#include "ffi/call.h"

namespace hybrid::ffi {

// The device workspace of one member of a batch, whose results have these sizes.
Index member_workspace(const Problem& problem, const Choices& choices,
                       const std::vector<Index>& result_bytes);

// `redirected` says that the arrays are on the host, and will be copied to the session's device.
MemoryNeeds memory_needs(const Call& call, const Session& session, bool redirected);

}  // namespace hybrid::ffi
