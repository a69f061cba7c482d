// The QR iteration: where to split, which shift to take, and when to give up.
#pragma once

#include "cpu_lapack/window/shifts.h"
#include "cpu_lapack/window/sweep.h"

namespace hybrid::cpu::window {
namespace {

// The unreduced block at the end of `rows`, with an exact zero to its left.
template <class T>
Range last_block(Rows<T> h, Range rows) {
  Index row = rows.end - 1;
  while (row > rows.begin && !is_negligible_subdiagonal<T>(h, row)) --row;
  if (row > rows.begin) h.set(row, row - 1, T(0));
  return {row, rows.end};
}

// Drops the block's smallest subdiagonal entry if it is negligible beside the largest entry. Where
// a block spans so many decades that its bulges underflow, no sweep can do better.
template <class T>
bool split_by_norm(Rows<T> h, Range block) {
  Real<T> largest = 0;
  Index weakest = block.end - 1;
  for (Index i = block.begin; i < block.end; ++i) {
    for (Index j = max(i - 1, block.begin); j < block.end; ++j) {
      largest = max(largest, abs1(h(i, j)));
    }
    if (i > block.begin && abs1(h(i, i - 1)) < abs1(h(weakest, weakest - 1))) weakest = i;
  }
  if (abs1(h(weakest, weakest - 1)) > kEpsilon<T> * largest) return false;
  h.set(weakest, weakest - 1, T(0));
  return true;
}

// The row where a sweep starts. A faint bulge may drown on its way from the block's top, so then,
// or if the block is `slow`, it is the lowest row where the spill to the left is negligible.
template <class T>
Index choose_start(Rows<T> h, Range block, ShiftPair<Real<T>> shifts, bool slow) {
  if (!slow && start_bulge(h, block.begin, shifts).strength() > std::sqrt(kEpsilon<T>)) {
    return block.begin;
  }
  for (Index row = block.end - Step<T>::kSpan; row > block.begin; --row) {
    const Real<T> spill = abs1(h(row, row - 1)) * start_bulge(h, row, shifts).strength();
    const Real<T> nearby =
        abs1(h(row - 1, row - 1)) + abs1(h(row, row)) + abs1(h(row + 1, row + 1));
    if (spill <= kEpsilon<T> * nearby) return row;
  }
  return block.begin;
}

// Iterates until the last diagonal block of the rows before `end` is in Schur form. Returns that
// block's order, or zero on failure.
template <class T>
Index converge_last(const Workspace<T>& w, Index end, bool refine) {
  constexpr Index kSlow = 4, kStalled = 45;  // sweeps
  Range block{0, end};
  for (Index sweeps = 0; sweeps < 30 * max(w.n, 10); ++sweeps) {
    block = last_block(w.h, block);
    if (block.size() == 2) standardise_block(w, block.begin);
    if (block.size() <= 2) return w.block_before(end);
    if (sweeps >= kStalled && split_by_norm(w.h, block)) continue;
    const ShiftPair<Real<T>> shifts = choose_shifts(w.h, block, sweeps, refine);
    const Index start = choose_start(w.h, block, shifts, sweeps >= kSlow);
    sweep(w, block, {start, end}, shifts);
  }
  return 0;
}

// A refined shift leaves a subdiagonal entry of rounding size, so noise decides whether another
// sweep follows, and with it the eigenvalues' order. Wilkinson's shift keeps that order under small
// changes, which finite differences rely on. But its extra sweeps are slow on a large matrix, and
// wear down the small eigenvalues of one that grows towards its last row.
template <class T>
bool needs_few_sweeps(const Workspace<T>& w) {
  constexpr Index kLargestWithSteadyOrder = 64;
  if (w.n <= 2 || w.n > kLargestWithSteadyOrder) return true;
  const Index last = w.n - 1;
  return abs1(w.h(0, 0)) + abs1(w.h(1, 0)) <
         std::sqrt(kEpsilon<T>) * (abs1(w.h(last, last)) + abs1(w.h(last, last - 1)));
}

// Brings H to Schur form, from the bottom up. Returns how many leading rows failed to converge.
template <class T>
Index iterate(const Workspace<T>& w, bool is_whole_matrix) {
  const bool refine = !is_whole_matrix || needs_few_sweeps(w);
  Index end = w.n;
  while (end > 0) {
    const Index converged = converge_last(w, end, refine);
    if (converged == 0) break;
    end -= converged;
  }
  return end;
}

}  // namespace
}  // namespace hybrid::cpu::window
