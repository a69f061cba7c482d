// Device memory for a matrix that a solver works on in place.
#pragma once

#include "runtime/session.h"

namespace hybrid {

// Columns start on whole cache lines, and not all in the same set of a host's cache.
template <class T>
Matrix<T> square_workspace(Session& session, Index n) {
  const Index stride = n < 128 ? n : round_up(n, 16) + (round_up(n, 16) % 256 == 0 ? 16 : 0);
  return session.device_matrix<T>(stride, n).top_left(n, n);
}

}  // namespace hybrid
