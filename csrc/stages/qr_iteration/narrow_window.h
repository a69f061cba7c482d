// Early deflation for a matrix that both rises and falls. A window's Schur form mixes all of its
// rows, so this takes as few of them as will deflate anything.
#pragma once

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

// As cpu::deflate_window.
template <class T>
cpu::Deflation<T> deflate_narrowly(Matrix<T> h, T coupling, Matrix<T> v, int most_sweeps) {
  // Fewer rows than the first seldom deflate. Each further try has a quarter more.
  constexpr Index kLeastRows = 8, kRowsPerNewRow = 4;
  cpu::set_to_identity(v);
  for (Index size = max(level_rows(h), kLeastRows); size < h.rows; size += size / kRowsPerNewRow) {
    const Range rows{h.rows - size, h.rows};
    T& inner_coupling = h(rows.begin, rows.begin - 1);
    cpu::Deflation<T> deflation =
        cpu::deflate_window(h.block(rows, rows), inner_coupling, v.block(rows, rows), most_sweeps, cpu::Search::whole);
    if (deflation.deflated == 0) continue;
    inner_coupling = std::exchange(deflation.coupling, coupling);
    multiply_in_place(h.block({0, rows.begin}, rows), v.block(rows, rows), false);
    return deflation;
  }
  return cpu::deflate_window(h, coupling, v, most_sweeps, cpu::Search::whole);
}

}  // namespace hybrid
