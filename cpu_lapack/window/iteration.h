// The QR iteration: where to split, which shift to take, and when to give up.
#pragma once

#include "cpu_lapack/window/sweep.h"

namespace hybrid::cpu::window {
namespace {

// Entries under this count as zero. The workspace's scaling makes it relative to the matrix.
template <class T>
constexpr Real<T> kNoise = kSmallestNormal<T> / kEpsilon<T>;

// Ahues and Tisseur's test of the entry left of the diagonal in `row`: dropping it must change the
// neighbouring eigenvalue little, relative to that eigenvalue's own size.
template <class T>
HYBRID_INLINE bool splits_at(Rows<T> h, Index row) {
  using R = Real<T>;
  const auto [a, b, c, d] = h.two_by_two(row - 1);
  const R lower = abs1(c);
  R nearby = abs1(a) + abs1(d);
  if (nearby == 0) nearby = abs1(h(row + 1, row)) + (row >= 2 ? abs1(h(row - 1, row - 2)) : 0);
  if (lower <= kNoise<T>) return true;
  if (lower > kEpsilon<T> * nearby) return false;
  const R upper = abs1(b), gap = abs1(a - d), size = abs1(d);
  const R off = max(lower, upper), on = max(gap, size), total = off + on;
  return min(lower, upper) * (off / total) <=
         max(kNoise<T>, kEpsilon<T> * (min(gap, size) * (on / total)));
}

// The unreduced block at the end of `rows`, with an exact zero to its left.
template <class T>
Range last_block(Rows<T> h, Range rows) {
  Index row = rows.end - 1;
  while (row > rows.begin && !splits_at(h, row)) --row;
  if (row > rows.begin) h.set(row, row - 1, T(0));
  return {row, rows.end};
}

// Every so many fruitless sweeps, a shift unrelated to the eigenvalues breaks the symmetry that
// holds the iteration. It is taken at the block's two ends in turn.
template <class T>
ComplexOf<T> choose_shift(Rows<T> h, Range block, Index fruitless) {
  using R = Real<T>;
  constexpr Index kPatience = 10;
  const Index last = block.end - 1;
  if (fruitless == 0 || fruitless % kPatience != 0) return wilkinson_shift(h.two_by_two(last - 1));
  const bool at_top = fruitless / kPatience % 2 == 0;
  const Index row = at_top ? block.begin + 2 : last, corner = at_top ? block.begin : last;
  const R radius = abs1(h(row, row - 1)) + abs1(h(row - 1, row - 2));
  return ComplexOf<T>(h(corner, corner)) + radius * ComplexOf<T>(R(0.78), R(0.63));
}

// The lowest row where a bulge can start because what it spills to the left is negligible. A
// bulge from the block's top may underflow on its way through small entries.
template <class T>
Index lowest_start(Rows<T> h, Range block, ComplexOf<T> shift) {
  for (Index row = block.end - Step<T>::kSpan; row > block.begin; --row) {
    const Bulge<T> bulge = start_bulge(h, row, shift);
    Real<T> tail = 0;
    for (int i = 1; i < Step<T>::kSpan; ++i) tail += abs1(bulge.x[i]);
    const Real<T> spill = abs1(h(row, row - 1)) * (tail / (tail + abs1(bulge.x[0])));
    const Real<T> nearby =
        abs1(h(row - 1, row - 1)) + abs1(h(row, row)) + abs1(h(row + 1, row + 1));
    if (spill <= kEpsilon<T> * nearby) return row;
  }
  return block.begin;
}

// Iterates until the last diagonal block of the rows before `end` is in Schur form. Returns that
// block's order, or zero on failure.
template <class T>
Index converge_last(const Workspace<T>& w, Index end) {
  // Most blocks converge before the search for a lower start would repay its cost.
  constexpr Index kSweepsFromTop = 4;
  Range block{0, end};
  for (Index sweeps = 0; sweeps < 30 * max(w.n, 10); ++sweeps) {
    block = last_block(w.h, block);
    if (block.size() == 2) standardise_block(w, block.begin);
    if (block.size() <= 2) return w.block_before(end);
    const ComplexOf<T> shift = choose_shift(w.h, block, sweeps);
    const Index start = sweeps < kSweepsFromTop ? block.begin : lowest_start(w.h, block, shift);
    sweep(w, block, {start, end}, shift);
  }
  return 0;
}

// Brings H to Schur form, from the bottom up. Returns how many leading rows failed to converge.
template <class T>
Index iterate(const Workspace<T>& w) {
  Index end = w.n;
  while (end > 0) {
    const Index converged = converge_last(w, end);
    if (converged == 0) break;
    end -= converged;
  }
  return end;
}

// The eigenvalue of a diagonal block of the Schur form; of a pair, the one above the axis.
template <class T>
ComplexOf<T> eigenvalue_of(Rows<T> h, Range block) {
  const Index i = block.begin;
  if (block.size() == 1) return h(i, i);
  return {real(h(i, i)), std::sqrt(abs1(h(i, i + 1))) * std::sqrt(abs1(h(i + 1, i)))};
}

}  // namespace
}  // namespace hybrid::cpu::window
