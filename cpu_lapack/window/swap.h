// Exchanges neighbouring diagonal blocks of a Schur form.
#pragma once

#include "cpu_lapack/window/workspace.h"

namespace hybrid::cpu::window {
namespace {

template <class T>
void swap_scalars(const Workspace<T>& w, Index row) {
  const auto [a, b, c, d] = w.h.two_by_two(row);
  // (b, d - a) is the eigenvector for d. The rotation keeps b's size, and has a real cosine so it
  // keeps its phase too.
  T head = b;
  const PlaneRotation<T> rotation{make_rotation(head, d - a)};
  transform_around(w, rotation, row, {row, row + 2});
  w.h.set(row, row, d);
  w.h.set(row + 1, row + 1, a);
}

// Solves the N equations whose right-hand sides are the last column, by elimination with complete
// pivoting. Entries are about one at most, and pivots are raised to `least`.
template <int N, class R>
HYBRID_INLINE void solve_small(R (&system)[N][N + 1], R least, R (&x)[N]) {
  int unknown[N];
  for (int i = 0; i < N; ++i) unknown[i] = i;
  for (int k = 0; k < N; ++k) {
    int row = k, col = k;
    R largest = 0;
    for (int i = k; i < N; ++i) {
      for (int j = k; j < N; ++j) {
        if (abs1(system[i][j]) > largest) largest = abs1(system[i][j]), row = i, col = j;
      }
    }
    for (int j = k; j <= N; ++j) std::swap(system[k][j], system[row][j]);
    for (int i = 0; i < N; ++i) std::swap(system[i][k], system[i][col]);
    std::swap(unknown[k], unknown[col]);
    if (largest < least) system[k][k] = least;
    for (int i = k + 1; i < N; ++i) {
      const R factor = system[i][k] / system[k][k];
      for (int j = k + 1; j <= N; ++j) system[i][j] -= factor * system[k][j];
    }
  }
  for (int k = N - 1; k >= 0; --k) {
    const R value = x[unknown[k]] = system[k][N] / system[k][k];
    for (int i = 0; i < k; ++i) system[i][N] -= system[i][k] * value;
  }
}

// Bai and Demmel's direct swap of [A C; 0 B], for A of order P and B of order Q: if
// A·X - X·B = -C, the columns of [X; I] span B's invariant subspace.
template <int P, int Q, class R>
bool swap_real_blocks(const Workspace<R>& w, Index row) {
  constexpr int N = P + Q;
  // A spare row and column let a reflector of order two pass for one of order three.
  R m[N + 1][N + 1] = {}, largest = 0;
  for (int i = 0; i < N; ++i) {
    for (int j = 0; j < N; ++j) largest = max(largest, abs1(m[i][j] = w.h(row + i, row + j)));
  }

  const R scale = power_of_two<R>(-exponent_of(largest));
  R system[P * Q][P * Q + 1] = {}, x[P * Q], spread = 0;
  for (int i = 0; i < P; ++i) {
    for (int j = 0; j < Q; ++j) {
      R* equation = system[i + P * j];
      for (int k = 0; k < P; ++k) equation[k + P * j] += scale * m[i][k];
      for (int k = 0; k < Q; ++k) equation[i + P * k] -= scale * m[P + k][P + j];
      for (int k = 0; k < P * Q; ++k) spread = max(spread, abs1(equation[k]));
      equation[P * Q] = -scale * m[i][P + j];
    }
  }
  solve_small(system, max(kEpsilon<R> * spread, kNegligible<R>), x);

  ShortReflector<R> reflectors[Q];
  for (int j = 0; j < Q; ++j) {
    R column[N + 1] = {};
    for (int i = 0; i < P; ++i) column[i] = x[i + P * j];
    column[P + j] = 1;
    if (j > 0) reflectors[0].apply(column);
    const auto g = reflectors[j] = ShortReflector<R>::make(column[j], column[j + 1], column[j + 2]);
    for (int k = 0; k < N; ++k) g.apply(m[j][k], m[j + 1][k], m[j + 2][k]);
    for (int k = 0; k < N; ++k) g.apply(m[k] + j);
  }

  for (int i = Q; i < N; ++i) {
    for (int j = 0; j < Q; ++j) {
      if (!(abs1(m[i][j]) <= 10 * kEpsilon<R> * largest)) return false;
      m[i][j] = 0;
    }
  }
  // An eigenvalue that stands alone keeps its bits, however small it is.
  if (P == 1) m[N - 1][N - 1] = w.h(row, row);
  if (Q == 1) m[0][0] = w.h(row + P, row + P);
  for (int j = 0; j < Q; ++j) transform_around(w, reflectors[j], row + j, {row, row + N});
  for (int i = 0; i < N; ++i) {
    for (int j = 0; j < N; ++j) w.h.set(row + i, row + j, m[i][j]);
  }
  if (Q == 2) standardise_block(w, row);
  if (P == 2) standardise_block(w, row + Q);
  return true;
}

// Swaps the block `upper` with the `lower` rows after it. Returns false, with nothing changed, if
// that would not be backward stable. A pair may come out as two real eigenvalues.
template <class T>
bool swap_blocks(const Workspace<T>& w, Range upper, [[maybe_unused]] Index lower) {
  if constexpr (!kIsComplex<T>) {
    if (upper.size() == 2 && lower == 2) return swap_real_blocks<2, 2>(w, upper.begin);
    if (upper.size() == 2) return swap_real_blocks<2, 1>(w, upper.begin);
    if (lower == 2) return swap_real_blocks<1, 2>(w, upper.begin);
  }
  swap_scalars(w, upper.begin);
  return true;
}

// Moves a block down until it ends at `end`. False if a swap was refused on the way.
template <class T>
bool move_down(const Workspace<T>& w, Range block, Index end) {
  while (block.end < end) {
    const Index lower = w.block_from(block.end);
    if (!swap_blocks(w, block, lower)) return false;
    block = {block.begin + lower, block.end + lower};
  }
  return true;
}

}  // namespace
}  // namespace hybrid::cpu::window
