// What qz and the generalized eig share: the way to a standard generalized Schur form, and the
// frame that takes a batch through it.
#pragma once

#include <atomic>

#include "runtime/host_batch.h"
#include "stages/pencil/forms.h"

namespace hybrid {

// How many of a call's pencils took each route, for the log. Members may run on any thread.
struct RouteTally {
  std::atomic<Index> certified{0}, retries{0}, by_qz{0};

  void write(Report& report) const {
    report.count("certified", double(certified));
    report.count("retries", double(retries));
    report.count("by_qz", double(by_qz));
  }
};

// Small pencils go straight to QZ, and need only the bases that are wanted.
inline bool goes_to_qz(const Budget& budget, Index n) { return n <= budget.settings().fused_size; }

// Writes the forms of the scaled pencils, and their eigenvalues. Pencils that do not go to QZ come
// one at a time.
template <class T>
void decompose_pencils(Session& session, const BalancedPencils<T>& pencils, PencilForms<T> forms,
                       Ratios<Real<T>> values, RouteTally& tally);
// For one pencil: what that takes for a time.
template <class T>
Workspace decomposition_workspace(const Budget& budget, Index n);

// Workspace is kept until the call ends, and a stage's pieces seldom fit those of the last. So all
// stages take theirs from one piece of this size.
inline void reserve_workspace(Session& session, Index bytes) {
  const Session::Scope scope(session);
  session.device_matrix<char>(bytes);
}

// Calls solve(session, a slice of each batch...): for as many small pencils at a time as fit, or
// for each larger one where the method wants it. `one` is what a pencil takes at most.
template <class Solve, class First, class... Rest>
void solve_pencils(Session& session, Workspace one, Solve solve, Batch<First> first,
                   Batch<Rest>... rest) {
  if (first.flat().empty()) return;
  if (!session.fuses(first.rows)) {
    const auto solve_member = [&](Session& where, auto... matrices) {
      solve(where, batch_of_one(matrices)...);
    };
    return solve_each(session, one, solve_member, first, rest...);
  }
  for (Range some : blocks({0, first.count}, session.affordable(one.device))) {
    const Session::Scope scope(session);
    solve(session, first.slice(some), rest.slice(some)...);
  }
}

// What that takes, if `one` is what a pencil does with the results that are wanted.
template <class First, class... Rest>
Workspace pencils_workspace(const Budget& budget, Workspace most, Workspace one, Batch<First> first,
                            Batch<Rest>... rest) {
  if (first.flat().empty()) return {};
  if (!budget.fuses(first.rows)) return workspace_of_each(budget, most, one, first, rest...);
  return min(first.count, budget.affordable(most.device)) * one;
}

}  // namespace hybrid
