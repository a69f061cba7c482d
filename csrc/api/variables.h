// The options' environment variables, for a process without Python.
#pragma once

#include "ffi/defaults.h"

namespace hybrid {

struct Variables {
  ffi::DefaultAttributes attributes;
  bool log = false;
};

// Throws for a bad value, and names its variable.
Variables read_variables();

}  // namespace hybrid
