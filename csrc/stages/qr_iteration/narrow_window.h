// Early deflation for a matrix that both rises and falls. A window's Schur form mixes all of its
// rows, so this takes as few of them as will deflate anything.
#pragma once

#include <algorithm>
#include <utility>

#include "cpu_lapack/window.h"
#include "kernels/schur/grading.h"
#include "stages/qr_iteration/host_window_update.h"

namespace hybrid {

// How many of the window's last rows are of about one size.
template <class T>
Index level_rows(Matrix<T> window) {
  // Mixing such rows costs no more than the sweeps over a large matrix do.
  constexpr int kMostBits = 12;
  Grading grading;
  int top = int(window.rows);
  for (; top > 0; --top) {
    grading.add(level_of_row(window, top - 1, 0, int(window.rows)));
    if (grading.span() > kMostBits) break;
  }
  return window.rows - top;
}

// Whether the entries beside the diagonal mirror each other in size, on average within a factor
// of 2.
template <class T>
bool is_evenly_coupled(Matrix<T> h) {
  Index lean = 0;
  for (int k = 1; k < h.rows; ++k) lean += lean_of_row(h, k);
  return std::abs(lean) <= h.rows;
}

// A sweep draws the eigenvalues near its shifts down through all rows, and small ones lose their
// digits under a peak. Large shifts leave them in place.
template <class C>
void keep_largest(std::vector<C>& shifts) {
  constexpr std::size_t kKept = 24;
  std::stable_sort(shifts.begin(), shifts.end(), [](C a, C b) { return abs1(a) > abs1(b); });
  shifts.resize(min(shifts.size(), kKept));
}

// Whether one of the window's last rows stands well above the first and the last of them.
template <class T>
bool spans_peak(Matrix<T> window, Index rows) {
  constexpr int kBitsAboveFirst = 3, kBitsAboveLast = 6;
  const int end = int(window.rows), first = end - int(rows);
  const auto level = [&](int k) { return level_of_row(window, k, 0, end); };
  const int bar = max(level(first) + kBitsAboveFirst, level(end - 1) + kBitsAboveLast);
  for (int k = first + 1; k < end; ++k) {
    if (level(k) > bar) return true;
  }
  return false;
}

// As cpu::deflate_window, in the window's last rows alone.
template <class T>
cpu::Deflation<T> deflate_last_rows(Matrix<T> h, Index size, T coupling, Matrix<T> v,
                                    int most_sweeps) {
  if (size == h.rows) return cpu::deflate_window(h, coupling, v, most_sweeps, cpu::Search::whole);
  const Range rows{h.rows - size, h.rows};
  T& inner_coupling = h(rows.begin, rows.begin - 1);
  cpu::Deflation<T> deflation = cpu::deflate_window(
      h.block(rows, rows), inner_coupling, v.block(rows, rows), most_sweeps, cpu::Search::whole);
  inner_coupling = std::exchange(deflation.coupling, coupling);
  if (deflation.deflated > 0)
    multiply_in_place(h.block({0, rows.begin}, rows), v.block(rows, rows), false);
  return deflation;
}

// As cpu::deflate_window. A matrix that is far from normal loses more by a window across a peak,
// and by large shifts, than by a sweep with small ones. For others it is the reverse.
template <class T>
cpu::Deflation<T> deflate_narrowly(Matrix<T> h, T coupling, Matrix<T> v, int most_sweeps) {
  // Fewer rows than the first seldom deflate. Each further try has a quarter more.
  constexpr Index kLeastRows = 8, kRowsPerNewRow = 4;
  const bool is_even = is_evenly_coupled(h);
  cpu::set_to_identity(v);
  for (Index size = min(max(level_rows(h), kLeastRows), h.rows);;) {
    cpu::Deflation<T> deflation = deflate_last_rows(h, size, coupling, v, most_sweeps);
    if (deflation.deflated > 0) return deflation;
    const Index tried = std::exchange(size, min(size + size / kRowsPerNewRow, h.rows));
    if (size > tried && (is_even || !spans_peak(h, size))) continue;
    if (is_even) keep_largest(deflation.shifts);
    return deflation;
  }
}

}  // namespace hybrid
