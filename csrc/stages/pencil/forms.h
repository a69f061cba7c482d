// The small steps that every solver of pencils takes, each on a whole batch.
#pragma once

#include "kernels/pencil/pencil.h"
#include "runtime/session.h"

namespace hybrid {

// Each includes those before it. All permute, and bring each matrix's norm to about one.
enum class PencilScaling { none, rows, rows_and_columns };

template <class T>
struct BalancedPencils : ScaledPencils<T> {
  // The host's copy of each status, as it was before any decomposition.
  std::vector<PencilStatus<Real<T>>> known;

  bool any_is_scaled() const {
    for (const auto& one : known) {
      if (one.scaled) return true;
    }
    return false;
  }
};

// The result's arrays belong to the caller's scope.
template <class T>
BalancedPencils<T> balance_pencils(Session& session, Batch<const T> a, Batch<const T> b,
                                   PencilScaling scaling);

// See kernels/pencil/standard_form.h. `status` may be null.
template <class T>
void standardise_forms(Session& session, PencilForms<T> forms, const PencilStatus<Real<T>>* status,
                       Ratios<Real<T>> values);

// What those two take for each row of a pencil.
inline Index pencil_bytes_per_row(Index entry) { return 10 * entry + 96; }

// c = op_a(a)·op_b(b) for square matrices.
template <class T>
void multiply_each(Session& session, Batch<const T> a, Op op_a, Batch<const T> b, Op op_b,
                   Batch<T> c);

}  // namespace hybrid
