// The two routines of window.h, for the instruction set of the unit that includes this.
#pragma once

#include "cpu_lapack/window/iteration.h"
#include "cpu_lapack/window/reduce.h"
#include "cpu_lapack/window/swap.h"

namespace hybrid::cpu::window {
namespace {

template <class T>
bool schur_form(Matrix<T> h, Matrix<T> z) {
  const Workspace<T> w(h, z.empty() ? 0 : z.rows);
  w.load_basis(z);
  const bool converged = iterate(w) == 0;
  w.store_matrix(h);
  w.store_basis(z);
  return converged;
}

// The spike is the window's coupling column in the Schur basis: `coupling` times the first column
// of Zᴴ. This is how large its entries beside a block may be, for that block to deflate.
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
  const auto inverse = [](C x) __attribute__((always_inline)) {
    return conj(x) * (1 / abs_squared(x));
  };

  const C lambda = eigenvalue_of(h, block);
  append(block.begin, R(1));
  if (block.size() == 2)
    append(block.begin + 1, C(0, lambda.im / real(h(block.begin + 1, block.begin))));
  for (Index i = block.end; i < end; i += w.block_from(i)) {
    const auto [a, b, c, d] = h.two_by_two(i);
    const C gap = lambda - a, first = sums(0, i);
    if (w.block_from(i) == 1) {
      append(i, first * inverse(gap));
    } else {
      const C second = sums(0, i + 1), factor = inverse(gap * gap - b * c);
      append(i, (first * gap + second * c) * factor);
      append(i + 1, (second * gap + first * b) * factor);
    }
  }
  return abs_max(product) / std::sqrt(square);
}

// Moves the blocks that deflate to the end of `rows`. Returns the row where they begin.
template <class T>
Index gather_deflated(const Workspace<T>& w, Range rows, Real<T> coupling) {
  Index kept = rows.end;
  for (Index end = rows.end; end > rows.begin;) {
    const Range block{end - w.block_before(end), end};
    end = block.begin;
    if (block.end < kept &&
        coupling * predict_spike(w, block, kept) > spike_tolerance(w.h, block, coupling)) {
      continue;
    }
    if (!move_down(w, block, kept)) continue;
    if (is_decoupled(w, {kept - block.size(), kept}, coupling)) kept -= block.size();
  }
  return kept;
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
Deflation<T> deflate(Matrix<T> h, T coupling, Matrix<T> v) {
  const Workspace<T> w(h, h.rows, abs_max(coupling));
  w.load_identity();
  const Index unconverged = iterate(w);
  const Index kept =
      gather_deflated(w, {unconverged, w.n}, times_power_of_two(abs1(coupling), w.exponent));

  Deflation<T> result;
  result.deflated = w.n - kept;
  result.shifts = list_shifts(w, {unconverged, kept});
  restore_hessenberg(w, kept);
  if (kept > 0) result.coupling = coupling * w.spike(0);
  w.store_matrix(h);
  w.store_basis(v);
  return result;
}

}  // namespace
}  // namespace hybrid::cpu::window
