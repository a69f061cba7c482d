// Permutes, balances and scales a matrix, all on the device. The host only reads the status.
#pragma once

#include <optional>

#include "kernels/common/balancing.h"
#include "runtime/session.h"

namespace hybrid {

// Writes the result to h. With `enabled` off, the matrix is only brought into range. Returns
// nothing if a is not finite. The Balancing's arrays belong to the caller's scope.
template <class T>
std::optional<Balancing> balance(Session& session, In<T> a, bool enabled, Matrix<T> h);

}  // namespace hybrid
