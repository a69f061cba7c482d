// The QR iteration on one core, by the policy of kernels/schur/qr_policy.h.
#pragma once

#include "cpu_lapack/window/shifts.h"
#include "cpu_lapack/window/sweep.h"

namespace hybrid::cpu::window {
namespace {

// What an iteration is for. Shifts need only a few digits.
enum class Goal { whole_matrix, window, shifts };

// Whether h(k, k − 1) moves the eigenvalues beside it by a small share of their distance.
template <class T>
bool barely_moves_shifts(Rows<T> h, Index k) {
  constexpr Real<T> kShare = 0.01;
  const auto [upper, above, below, lower] = h.two_by_two(k - 1);
  const Real<T> gap = abs1(upper - lower);
  return abs1(below) / gap * max(abs1(above), gap) < kShare * gap;
}

// The unreduced block at the end of `rows`, with an exact zero to its left.
template <class T>
Range last_block(Rows<T> h, Range rows, Goal goal) {
  Index row = rows.end - 1;
  const auto splits = [&] {
    return is_negligible_subdiagonal<T>(h, row) ||
           (goal == Goal::shifts && row + 2 >= rows.end && barely_moves_shifts(h, row));
  };
  while (row > rows.begin && !splits()) --row;
  if (row > rows.begin) h.set(row, row - 1, T(0));
  return {row, rows.end};
}

template <class T>
bool cut_weakest_link(Rows<T> h, Range block) {
  ThreadTeam alone;
  const int row = weakest_link<T>(alone, h, int(block.begin), int(block.end));
  if (row > block.begin) h.set(row, row - 1, T(0));
  return row > block.begin;
}

template <class T>
Index lowest_start(Rows<T> h, Range block, ShiftPair<Real<T>> shifts) {
  Index row = block.end - Step<T>::kSpan;
  while (row > block.begin && !may_start_at(h, row, bulge_at(h, row, shifts))) --row;
  return row;
}

// Brings H to Schur form, from the bottom up, for as long as wants_more(block) says so of each
// diagonal block that it finds. Returns how many leading rows are left.
template <class T, class WantsMore>
Index iterate(const Workspace<T>& w, Goal goal, int most_sweeps, WantsMore wants_more) {
  // A refined shift leaves a subdiagonal entry of rounding size, so noise decides whether another
  // sweep follows, and with it the eigenvalues' order. Wilkinson's shift keeps that order under
  // small changes, which finite differences rely on. But its extra sweeps are slow on a large
  // matrix.
  constexpr Index kLargestWithSteadyOrder = 64;
  const bool refine =
      goal == Goal::window || (goal == Goal::whole_matrix && w.n > kLargestWithSteadyOrder);
  const bool graded = Grading::of(w.h, 0, int(w.n)).is_graded();

  Stall stall(int(w.n), most_sweeps);
  for (Range block{0, w.n}; block.end > 0;) {
    block = last_block(w.h, block, goal);
    if (block.size() <= 2) {
      if (block.size() == 2) standardise_block(w, block.begin);
      for (Index end = block.end; end > block.begin;) {
        const Range found{end - w.block_before(end), end};
        end = found.begin;
        if (!wants_more(found) && end == block.begin) return end;
      }
      block = {0, block.begin};
      stall.end();
    } else if (stall.has_failed()) {
      return block.end;
    } else if (!stall.wants_last_resort() || !cut_weakest_link(w.h, block)) {
      const ShiftPair<Real<T>> shifts = choose_shifts(w.h, block, stall, refine);
      const bool seeks = seeks_lower_start(graded, stall, bulge_at(w.h, block.begin, shifts));
      sweep(w, block, {seeks ? lowest_start(w.h, block, shifts) : block.begin, block.end}, shifts);
      stall.count_sweep();
    }
  }
  return 0;
}

}  // namespace
}  // namespace hybrid::cpu::window
