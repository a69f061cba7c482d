// Balancing of one small matrix by one team.
#pragma once

#include "kernels/common/balance.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

// The first index that may be out of balance, or `size`. A thread measures an
// index by itself, in plain arithmetic, so this costs about as much as balancing two or three.
template <class T, class Team>
HYBRID_KERNEL int first_unbalanced(Team& team, Tile<T> h, int size, const int* exponents) {
  using R = Real<T>;
  constexpr int kLimit = kMaxExponent<T> - 1;
  int first = size;
  share_out(team, 0, size, [&](int i) {
    R column = 0, row = 0;
    int widest = 0;
    for (int k = 0; k < size; ++k) {
      const int shift = exponents[i] - exponents[k], held = max(-kLimit, min(shift, kLimit));
      widest = max(widest, max(shift, -shift));
      column += abs_squared(h(k, i) * power_of_two<R>(held));
      row += abs_squared(h(i, k) * power_of_two<R>(-held));
    }
    const bool is_known = widest <= kLimit && is_safe_square(column) && is_safe_square(row);
    if (!is_known || column >= 4 * row || row >= 4 * column) first = min(first, i);
  });
  return reduce_block(team, first, Minimum());
}

// Finds the exponents, which start as zeros, and returns whether any has changed.
template <class T, class Team>
HYBRID_KERNEL bool balance_small(Team& team, Tile<T> h, int size, int* exponents) {
  const LazilyBalanced<T> b{{h.data, size, size, h.stride}, exponents};
  int sweeps = 0;
  HYBRID_NO_UNROLL
  for (; sweeps < kMostBalancingSweeps; ++sweeps) {
    const int first = first_unbalanced(team, h, size, exponents);
    const auto column = [&](int i, int k) { return b(k, first + i); };
    const auto row = [&](int i, int k) { return b(first + i, k); };
    if (!balance_in_turn<Real<T>>(team, size - first, size, exponents + first, column, row)) break;
  }
  return sweeps > 0;
}

}  // namespace hybrid
