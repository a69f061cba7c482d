// One implicit QR sweep: a double shift for real matrices, a single one for complex ones.
//
// The bulge travels in registers. Each step's chain of square root and division hides that step's
// update of the rows, which is independent of it. The columns above the bulge are not needed until
// the next sweep, so they get all the steps at once, a transposed tile at a time. In a large real
// matrix, the columns beyond the block wait too, and then take several steps in each pass.
#pragma once

#include "cpu_lapack/window/workspace.h"

namespace hybrid::cpu::window {
namespace {

template <class T>
HYBRID_INLINE Bulge<T> bulge_at(Rows<T> h, Index row, ShiftPair<Real<T>> shifts) {
  if constexpr (kIsComplex<T>) {
    return single_shift_bulge(h, row, shifts.first);
  } else {
    return double_shift_bulge<T>(h, row, shifts);
  }
}

// Chases a bulge through `rows`, and records the steps. Step k is applied from the left up to
// column `end`, and from the right below row k only.
template <class R>
void chase(const Workspace<R>& w, Range rows, Index end, Bulge<R> bulge) {
  const Rows<R> h = w.h;
  Index k = rows.begin;
  // Columns k - 1, k and k + 1, from row k down.
  auto [x0, x1, x2] = bulge;
  R a0 = h(k, k), a1 = h(k + 1, k), a2 = 0;
  R b0 = h(k, k + 1), b1 = h(k + 1, k + 1), b2 = h(k + 2, k + 1);
  for (; k < rows.end - 1; ++k) {
    const auto step = ShortReflector<R>::make(x0, x1, x2);
    R c0 = h(k, k + 2), c1 = h(k + 1, k + 2), c2 = h(k + 2, k + 2);
    step.apply(a0, a1, a2);
    step.apply(b0, b1, b2);
    step.apply(c0, c1, c2);
    step.apply(a1, b1, c1);
    step.apply(a2, b2, c2);
    const R below = h(k + 3, k + 2), sum = step.v2 * below;
    const R beta = x0, diagonal = a0, upper = b0;
    x0 = a1, x1 = a2, x2 = -step.tau * sum;
    a0 = b1, a1 = b2, a2 = -step.tau_v1 * sum;
    b0 = c1, b1 = c2, b2 = below - step.tau_v2 * sum;

    w.steps[k] = step;
    transform_rows(h, step, k, {k + 2, min(end, w.end_of(k + 2))});
    if (k > 0) h.set(k, k - 1, k > rows.begin ? beta : h(k, k - 1) * (1 - step.tau));
    h.set(k, k, diagonal);
    h.set(k, k + 1, upper);
  }
  h.set(k, k - 1, x0);
  h.set(k, k, a0);
}

template <class R>
void chase(const Workspace<Complex<R>>& w, Range rows, Index end, Bulge<Complex<R>> bulge) {
  using T = Complex<R>;
  const Rows<T> h = w.h;
  Index k = rows.begin;
  // Columns k - 1 and k, from row k down.
  T x0 = bulge.x0, x1 = bulge.x1;
  T a0 = h(k, k), a1 = h(k + 1, k);
  for (; k < rows.end - 1; ++k) {
    const PlaneRotation<T> step{make_rotation(x0, x1)};
    T b0 = h(k, k + 1), b1 = h(k + 1, k + 1);
    step.from_left(a0, a1);
    step.from_left(b0, b1);
    step.from_right(a1, b1);
    const T below = h(k + 2, k + 1), beta = x0, diagonal = a0;
    x0 = a1, x1 = conj(step.s) * below;
    a0 = b1, a1 = step.c * below;

    w.steps[k] = step;
    transform_rows(h, step, k, {k + 1, min(end, w.end_of(k + 1))});
    if (k > 0) h.set(k, k - 1, k > rows.begin ? beta : h(k, k - 1) * step.c);
    h.set(k, k, diagonal);
  }
  h.set(k, k - 1, x0);
  h.set(k, k, a0);
}

// Applies kTile steps from the right to kTile rows. `carry` holds the columns that the previous
// steps left unfinished, and gets those that these do. On the diagonal, step k stops at row k.
template <bool kOnDiagonal, class T>
HYBRID_INLINE void transform_tile(Rows<T> h, Rows<T> carry, const Step<T>* steps, Index row,
                                  Index col) {
  constexpr int kSide = kTile<T>, kCarried = Step<T>::kSpan - 1;
  using Column = Pack<T, kSide>;
  Column tile[kSide], live[kCarried + 1];
  for (int j = 0; j < kCarried; ++j) live[j] = load_some<kSide>(carry, j, row);
  HYBRID_UNROLL_FULLY
  for (int i = 0; i < kSide; ++i) tile[i] = load_some<kSide>(h, row + i, col + kCarried);
  transpose(tile);
  HYBRID_UNROLL_FULLY
  for (int k = 0; k < kSide; ++k) {
    live[kCarried] = tile[k];
    Column old[kCarried + 1];
    for (int j = 0; j <= kCarried; ++j) old[j] = live[j];
    steps[col + k].conjugate().apply(live);
    if constexpr (kOnDiagonal) {
      for (int j = 0; j <= kCarried; ++j) {
        live[j] = Column::select(Column::lanes_from(k + 1), old[j], live[j]);
      }
    }
    tile[k] = live[0];
    for (int j = 0; j < kCarried; ++j) live[j] = live[j + 1];
  }
  for (int j = 0; j < kCarried; ++j) store(carry, j, row, live[j]);
  transpose(tile);
  HYBRID_UNROLL_FULLY
  for (int i = 0; i < kSide; ++i) store(h, row + i, col, tile[i]);
}

// Applies each recorded step k of a chase through `rows` from the right, to rows `top` to k.
template <class T>
void finish_columns(const Workspace<T>& w, Range rows, Index top) {
  constexpr int kSide = kTile<T>;
  const Rows<T> h = w.h, carry = w.spare;
  const Index first = rows.begin & -kSide, end = round_up(rows.end, kSide);
  std::fill(w.steps + first, w.steps + rows.begin, Step<T>{});
  std::fill(w.steps + rows.end - 1, w.steps + end, Step<T>{});
  top &= -kSide;
  for (Index i = top; i < end; ++i) {
    const Index col = max(first, i & -kSide);
    for (int j = 0; j < Step<T>::kSpan - 1; ++j) carry.set(j, i, h(i, col + j));
  }
  for (Index col = first; col < end; col += kSide) {
    for (Index row = top; row < col; row += kSide) {
      transform_tile<false>(h, carry, w.steps, row, col);
    }
    transform_tile<true>(h, carry, w.steps, col, col);
  }
}

// Applies each recorded step of a chase through `rows` from the left, from column `first` on.
template <class T>
void finish_rows(const Workspace<T>& w, Range rows, Index first) {
  constexpr int kCount = 4;
  const Range cols{first, w.width};
  Index k = rows.begin;
  for (StepRun<T, kCount> run; k + kCount < rows.end; k += kCount) {
    std::copy_n(w.steps + k, kCount, run.steps);
    transform_rows(w.h, run, k, cols);
  }
  for (; k + 1 < rows.end; ++k) transform_rows(w.h, w.steps[k], k, cols);
}

// Sweeps over `rows`, which end the unreduced block `block`.
template <class T>
void sweep(const Workspace<T>& w, Range block, Range rows, ShiftPair<Real<T>> shifts) {
  // Beyond this order, loads and stores set a real step's time; arithmetic sets a complex one's.
  constexpr Index kLargestWithHiddenRows = 128;
  const bool defers = !kIsComplex<T> && w.has_basis() && w.n > kLargestWithHiddenRows;
  const Index end = defers ? round_up(block.end, kLanes<T>) : w.has_basis() ? w.width : block.end;
  chase(w, rows, end, bulge_at(w.h, rows.begin, shifts));
  if (defers) finish_rows(w, rows, end);
  w.band += Step<T>::kSpan - 1;
  finish_columns(w, rows, w.has_basis() ? 0 : block.begin);
}

}  // namespace
}  // namespace hybrid::cpu::window
