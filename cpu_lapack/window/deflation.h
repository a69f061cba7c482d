// Finds the blocks of a window's Schur form that have converged, and gathers them at its end.
//
// The spike is the window's coupling column in the Schur basis: `coupling` times the first column
// of Zᴴ. A block deflates if, once it is the last, the spike's entries beside it are negligible.
#pragma once

#include "cpu_lapack/window/swap.h"

namespace hybrid::cpu::window {
namespace {

template <class T>
Real<T> spike_tolerance(Rows<T> h, Range block, Real<T> coupling) {
  const Real<T> size = abs1(eigenvalue_of(h, block));
  return max(kNegligible<T>, kEpsilon<T> * (size > 0 ? size : coupling));
}

template <class T>
bool is_decoupled(const Workspace<T>& w, Range block, Real<T> coupling) {
  const Real<T> spike = max(abs1(w.spike(block.begin)), abs1(w.spike(block.end - 1)));
  return coupling * spike <= spike_tolerance(w.h, block, coupling);
}

// A lower bound on the spike beside `block`, were it moved down to end at `end`, at a fraction of
// the move's cost: the product of the spike with the block's unit left eigenvector. May be NaN.
template <class T>
Real<T> predict_spike(const Workspace<T>& w, Range block, Index end) {
  using R = Real<T>;
  using C = ComplexOf<T>;
  const Rows<T> h = w.h;
  const Rows<C> sums{w.spare.data, 0, w.spare.stride};  // of the eigenvector's entries times rows
  for (Index j = block.end & -kLanes<T>; j < end; j += kLanes<T>) store(sums, 0, j, Pack<C>{});
  C product = 0;
  R square = 0;
  const auto append = [&](Index i, C entry) __attribute__((always_inline)) {
    product += entry * w.spike(i);
    square += abs_squared(entry);
    for (Index j = (i + 1) & -kLanes<T>; j < end; j += kLanes<T>) {
      store(sums, 0, j, load(sums, 0, j).plus(entry, load(h, i, j)));
    }
  };

  const C lambda = eigenvalue_of(h, block);
  append(block.begin, R(1));
  if (block.size() == 2) {
    append(block.begin + 1, C(0, lambda.im / real(h(block.begin + 1, block.begin))));
  }
  for (Index i = block.end; i < end; i += w.block_from(i)) {
    const auto [a, b, c, d] = h.two_by_two(i);
    const C gap = lambda - a, first = sums(0, i);
    if (w.block_from(i) == 1) {
      append(i, first * quick_inverse(gap));
    } else {
      const C second = sums(0, i + 1), factor = quick_inverse(gap * gap - b * c);
      append(i, (first * gap + second * c) * factor);
      append(i + 1, (second * gap + first * b) * factor);
    }
  }
  return abs_max(product) / std::sqrt(square);
}

// Whether `block`, on its way down to `end`, would leave rounding errors that count in a much
// smaller one.
template <class T>
bool passes_smaller(const Workspace<T>& w, Range block, Index end) {
  constexpr Real<T> kHarmlessRatio = 64;
  const Real<T> size = abs1(eigenvalue_of(w.h, block));
  for (Index i = block.end; i < end; i += w.block_from(i)) {
    if (size > kHarmlessRatio * abs1(eigenvalue_of(w.h, {i, i + w.block_from(i)}))) return true;
  }
  return false;
}

// Moves `block` down to end at `end` if it is likely to deflate there, and says whether it does.
template <class T>
bool try_to_deflate(const Workspace<T>& w, Range block, Index end, Real<T> coupling) {
  if (block.end < end &&
      coupling * predict_spike(w, block, end) > spike_tolerance(w.h, block, coupling)) {
    return false;
  }
  return move_down(w, block, end) && is_decoupled(w, {end - block.size(), end}, coupling);
}

}  // namespace
}  // namespace hybrid::cpu::window
