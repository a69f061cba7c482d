// Kernels that turn a Schur form and its vectors into eig's results.
#pragma once

#include "kernels/common/balancing.h"
#include "kernels/common/entrywise.h"
#include "kernels/common/schur_blocks.h"

namespace hybrid {

// Also marks the rows that start a pair.
template <class T>
struct ReadEigenvalues {
  static constexpr int kThreads = 256;
  Matrix<const T> t;
  const BalanceStatus* status;
  ComplexOf<T>* values;
  char* pair_starts;

  Grid grid() const { return {ceil_div(t.rows, kThreads)}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int shift = range_shift<T>(status->largest_exponent);
    const Range mine = Range{0, t.rows}.piece(block.index(), kThreads);
    for (Index j = mine.begin + block.thread(); j < mine.end; j += block.threads()) {
      values[j] = times_power_of_two(eigenvalue_at<T>(t, t.rows, j), -shift);
      pair_starts[j] = starts_pair<T>(t, t.rows, j);
    }
  }
};
HYBRID_EXPORT_KERNEL(ReadEigenvalues)

// Turns the Schur decomposition of a matrix into that of its adjoint: with J the reversal,
// t ← J·tᴴ·J and z ← z·J.
template <class T>
struct TakeAdjoint {
  static constexpr int kThreads = 256;
  Matrix<T> t, z;

  Grid grid() const { return entrywise_grid(t.rows, t.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index last = t.rows - 1;
    for_each_entry(block, t.rows, t.cols, [&](Index i, Index j) {
      if (i + j <= last && i <= j + 1) {
        const T mirrored = t(last - j, last - i);
        t(last - j, last - i) = conj(t(i, j));
        t(i, j) = conj(mirrored);
      }
      if (j < last - j) {
        const T mirrored = z(i, last - j);
        z(i, last - j) = z(i, j);
        z(i, j) = mirrored;
      }
    });
  }
};
HYBRID_EXPORT_KERNEL(TakeAdjoint)

// Undoes the balancing of the vectors y, unpacks pairs, and gives each vector unit length and a
// largest entry that is real and positive. A block takes one vector or pair.
template <class T>
struct NormaliseVectors {
  using R = Real<T>;
  using C = Complex<R>;
  static constexpr int kThreads = 256;
  Matrix<const T> t, y;
  Balancing balancing;
  // Whether t and y are the adjoint's, and so in reverse order.
  bool left;
  Matrix<C> vectors;

  Grid grid() const { return {y.cols}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index n = y.rows, j = block.index();
    if (starts_pair<T>(t, n, j - 1)) return;
    const bool pair = starts_pair<T>(t, n, j);
    const auto entry = [&](Index i) {
      return Scaled<C>{C(real(y(i, j)), pair ? real(y(i, j + 1)) : imag(y(i, j))),
                       left ? -balancing.exponents[i] : balancing.exponents[i]};
    };
    const Scaled<R> norm = scaled_norm<R>(
        n, block.thread(), block.threads(), entry,
        [&](auto value, auto combine) { return reduce_block(block, value, combine); });
    Located<R> largest{-1, 0};
    for (Index i = block.thread(); i < n; i += block.threads()) {
      largest = FirstMaximum()(largest, Located<R>{abs_squared(entry(i).over(norm.shift)), i});
    }
    largest = reduce_block(block, largest, FirstMaximum());
    const R size = std::sqrt(largest.value);
    const C factor = conj(entry(largest.index).over(norm.shift)) / (size * norm.value);

    const auto write = [&](Index i, C value) {
      if (!kIsComplex<T> && !pair) value.im = 0;
      vectors(balancing.order[i], left ? n - 1 - j : j) = value;
      if (pair) vectors(balancing.order[i], left ? n - 2 - j : j + 1) = conj(value);
    };
    R runner_up = 0;
    for (Index i = block.thread(); i < n; i += block.threads()) {
      if (i == largest.index) continue;
      const C value = entry(i).over(norm.shift) * factor;
      runner_up = max(runner_up, abs_squared(value));
      write(i, value);
    }
    runner_up = reduce_block(block, runner_up, Maximum());
    // The margin breaks ties, so that argmax finds this entry however it rounds the others' moduli.
    if (block.thread() == 0)
      write(largest.index, max(size / norm.value, std::sqrt(runner_up) * (1 + 3 * kEpsilon<T>)));
  }
};
HYBRID_EXPORT_KERNEL(NormaliseVectors)

}  // namespace hybrid
