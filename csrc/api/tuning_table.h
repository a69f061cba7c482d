// The tuning tables, for a process without Python. The format is described in docs/options.md.
#pragma once

#include "runtime/settings.h"

namespace hybrid {

// The user's rules, and then those of hybrid/tuning.yaml, which is built in. A mistake is thrown
// with its file and line.
std::vector<TuningRule> read_tuning_tables();

}  // namespace hybrid
