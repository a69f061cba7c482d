// The routines of window.h, for the instruction set of the unit that includes this.
#pragma once

#include "cpu_lapack/window/deflation.h"
#include "cpu_lapack/window/iteration.h"
#include "cpu_lapack/window/reduce.h"

namespace hybrid::cpu::window {
namespace {

template <class T>
bool schur_form(Matrix<T> h, Matrix<T> z, int most_sweeps) {
  const Workspace<T> w(h, z.empty() ? 0 : z.rows);
  w.load_basis(z);
  const bool converged =
      iterate(w, Goal::whole_matrix, most_sweeps, [](Range) { return true; }) == 0;
  w.store_matrix(h);
  w.store_basis(z);
  return converged;
}

// From the bottom up, as the QR iteration finds the most nearly converged eigenvalues first.
template <class T>
std::vector<ComplexOf<T>> list_shifts(const Workspace<T>& w, Range rows) {
  std::vector<ComplexOf<T>> shifts;
  shifts.reserve(rows.size());
  for (Index end = rows.end; end > rows.begin;) {
    const Range block{end - w.block_before(end), end};
    shifts.push_back(times_power_of_two(eigenvalue_of(w.h, block), -w.exponent));
    if (block.size() == 2) shifts.push_back(conj(shifts.back()));
    end = block.begin;
  }
  return shifts;
}

template <class T>
std::vector<ComplexOf<T>> rough_shifts(Matrix<T> h, Index wanted, int most_sweeps) {
  const Workspace<T> w(h, 0);
  const auto wants_more = [&](Range block) { return w.n - block.begin < wanted; };
  return list_shifts(w, {iterate(w, Goal::shifts, most_sweeps, wants_more), w.n});
}

template <class T>
Deflation<T> deflate(Matrix<T> h, T coupling, Matrix<T> v, int most_sweeps, Search search) {
  constexpr Index kMissesInLull = 4;
  const Workspace<T> w(h, h.rows, abs_max(coupling));
  w.load_identity();
  const bool graded = search == Search::falling && Grading::of(w.h, 0, int(w.n)).is_graded();
  const Real<T> scaled_coupling = times_power_of_two(abs1(coupling), w.exponent);
  Deflation<T> result;
  Index kept = w.n, misses = 0;
  bool has_split = false, has_lulled = false;
  const auto wants_more = [&](Range block) {
    if (block.end == w.n) has_split = w.spike(w.n - 1) == T(0);
    if (!(graded && passes_smaller(w, block, kept)) &&
        try_to_deflate(w, block, kept, scaled_coupling)) {
      kept -= block.size(), misses = 0;
      if (has_lulled) result.after_lull += block.size();
    } else {
      misses += block.size();
      has_lulled |= kept < w.n && misses >= kMissesInLull;
    }
    return !(has_lulled && search == Search::until_lull);
  };
  const Index unconverged =
      iterate(w, coupling == T(0) ? Goal::whole_matrix : Goal::window, most_sweeps, wants_more);
  // Few converge while the shifts are only beginning to reach a graded window, and its rows are out
  // of order then. Another sweep is safer, unless it would not pass the last rows.
  if (graded && 2 * kept > w.n && !has_split && coupling != T(0)) kept = w.n;

  result.deflated = w.n - kept;
  result.shifts = list_shifts(w, {unconverged, kept});
  // The way to the Schur form and back would only add rounding errors, and where the window is
  // graded or far from normal, those cost its eigenvalues their digits.
  if (result.deflated == 0) {
    result.coupling = coupling;
    set_to_identity(v);
    return result;
  }
  if (has_lulled && search == Search::until_lull) {
    result.unsolved_rows = unconverged;
    result.unsolved.resize(unconverged * unconverged);
    w.store_matrix(dense(result.unsolved.data(), unconverged, unconverged));
  }
  restore_hessenberg(w, kept);
  if (kept > 0) result.coupling = coupling * w.spike(0);
  w.store_matrix(h);
  w.store_basis(v);
  return result;
}

template <class T>
bool reorder(Matrix<T> t, const int* selected, Matrix<T> v) {
  const Workspace<T> w(t, t.rows);
  w.load_identity();
  for (Index end = w.n, kept = w.n; end > 0;) {
    const Range block{end - w.block_before(end), end};
    end = block.begin;
    if (selected[block.begin]) continue;
    if (!move_down(w, block, kept)) return false;
    kept -= block.size();
  }
  w.store_matrix(t);
  w.store_basis(v);
  return true;
}

}  // namespace
}  // namespace hybrid::cpu::window
