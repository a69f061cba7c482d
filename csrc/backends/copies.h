// Splits a Copy into what a vendor's one-dimensional copy can do.
#pragma once

#include "device/backend.h"

namespace hybrid {

inline bool is_contiguous(const Copy& copy) {
  return copy.lines == 1 ||
         (copy.from_pitch == copy.line_bytes && copy.to_pitch == copy.line_bytes);
}

inline Copy line_of(Copy copy, Index i) {
  copy.from = static_cast<const char*>(copy.from) + i * copy.from_pitch;
  copy.to = static_cast<char*>(copy.to) + i * copy.to_pitch;
  copy.lines = 1;
  return copy;
}

}  // namespace hybrid
