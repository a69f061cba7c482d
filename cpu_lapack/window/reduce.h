// The return to Hessenberg form after a deflation.
#pragma once

#include "cpu_lapack/window/workspace.h"

namespace hybrid::cpu::window {
namespace {

// Finds the reflector I - tau·v·vᴴ that clears `rows` of column `col`, but for the first. Leaves
// vᴴ in the first spare row, between zeros, and returns the real tau. `head` gets what remains.
template <class T>
Real<T> column_reflector(const Workspace<T>& w, Range rows, Index col, T& head) {
  using R = Real<T>;
  const Rows<T> h = w.h, adjoint = w.spare;
  head = h(rows.begin, col);
  R largest = 0;
  for (Index i = rows.begin + 1; i < rows.end; ++i) largest = max(largest, abs_max(h(i, col)));
  if (largest == 0) return 0;
  const R scale = power_of_two<R>(-exponent_of(max(largest, abs_max(head))));
  R tail = 0;
  for (Index i = rows.begin + 1; i < rows.end; ++i) tail += abs_squared(h(i, col) * scale);

  // With the head's phase in beta, the reflector is Hermitian.
  T beta = head * scale;
  const R cosine = make_rotation(beta, T(std::sqrt(tail))).c;
  const T inverse = T(1) / (head * scale + beta);
  for (Index j = 0; j < w.basis; j += kLanes<T>) store(adjoint, 0, j, Pack<T>{});
  adjoint.set(0, rows.begin, T(1));
  for (Index i = rows.begin + 1; i < rows.end; ++i) {
    adjoint.set(0, i, conj(h(i, col) * scale * inverse));
  }
  head = -beta / scale;
  return 1 + cosine;
}

// Reflects `rows` of the Count vectors from column `col` on.
template <int Count, class T>
HYBRID_INLINE void reflect_strip(Rows<T> h, Rows<T> adjoint, Real<T> tau, Range rows, Index col) {
  Pack<T> sums[Count] = {};
  for (Index i = rows.begin; i < rows.end; ++i) {
    const T factor = adjoint(0, i);
    for (int p = 0; p < Count; ++p) sums[p] = sums[p].plus(factor, load(h, i, col + p * kLanes<T>));
  }
  for (int p = 0; p < Count; ++p) sums[p] = sums[p].times(-tau);
  for (Index i = rows.begin; i < rows.end; ++i) {
    const T factor = conj(adjoint(0, i));
    for (int p = 0; p < Count; ++p) {
      const Index j = col + p * kLanes<T>;
      store(h, i, j, load(h, i, j).plus(factor, sums[p]));
    }
  }
}

// Applies the similarity from column_reflector. From the left, it starts at the vector that holds
// column `first`.
template <class T>
void reflect(const Workspace<T>& w, Real<T> tau, Range rows, Index first) {
  constexpr int kStrip = 4;
  const Rows<T> h = w.h, adjoint = w.spare;
  Index col = first & -kLanes<T>;
  for (; col + kStrip * kLanes<T> <= w.width; col += kStrip * kLanes<T>) {
    reflect_strip<kStrip>(h, adjoint, tau, rows, col);
  }
  for (; col < w.width; col += kLanes<T>) reflect_strip<1>(h, adjoint, tau, rows, col);

  const Range cols{rows.begin & -kLanes<T>, rows.end};
  for (Index i = 0; i < rows.end; ++i) {
    Pack<T> products{};
    for (Index j = cols.begin; j < cols.end; j += kLanes<T>) {
      products = products.plus_inner(load(h, i, j), load(adjoint, 0, j));
    }
    const T factor = -tau * products.sum();
    for (Index j = cols.begin; j < cols.end; j += kLanes<T>) {
      store(h, i, j, load(h, i, j).plus(factor, load(adjoint, 0, j)));
    }
  }
}

// Reduces H's leading block of order `end` to Hessenberg form, such that the first column of Zᴴ is
// zero in all of those rows but the first.
template <class T>
void restore_hessenberg(const Workspace<T>& w, Index end) {
  for (Index row = 0; row < end - 1; ++row) {
    const Range rows{row, end};
    const Index col = row == 0 ? w.basis : row - 1;
    T head;
    const Real<T> tau = column_reflector(w, rows, col, head);
    if (tau == 0) continue;
    reflect(w, tau, rows, row);
    w.h.set(row, col, head);
    for (Index i = row + 1; i < end; ++i) w.h.set(i, col, T(0));
  }
}

}  // namespace
}  // namespace hybrid::cpu::window
