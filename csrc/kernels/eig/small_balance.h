// Balancing of one small matrix by one team.
#pragma once

#include "kernels/common/balance.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

// The squared norms of an index's column and row, by one thread in plain arithmetic.
template <class T>
struct LineSquares {
  using R = Real<T>;
  R column = 0, row = 0;
  // Whether the range of the numbers has been enough.
  bool are_known;

  HYBRID_KERNEL LineSquares(Tile<T> h, int size, const int* exponents, int i) {
    constexpr int kLimit = kMaxExponent<T> - 1;
    int widest = 0;
    for (int k = 0; k < size; ++k) {
      const int shift = exponents[i] - exponents[k], held = max(-kLimit, min(shift, kLimit));
      widest = max(widest, max(shift, -shift));
      column += abs_squared(h(k, i) * power_of_two<R>(held));
      row += abs_squared(h(i, k) * power_of_two<R>(-held));
    }
    are_known = widest <= kLimit && is_safe_square(column) && is_safe_square(row);
  }

  HYBRID_KERNEL bool are_balanced() const {
    return are_known && column < 4 * row && row < 4 * column;
  }
};

// Balances the indices in `lines` at any scale. Returns whether any exponent changed.
template <class T, class Team>
HYBRID_KERNEL bool balance_lines(Team& team, Tile<T> h, int size, int* exponents, Range lines) {
  const LazilyBalanced<T> b{{h.data, size, size, h.stride}, exponents};
  const int first = int(lines.begin);
  const auto column = [&](int i, int k) { return b(k, first + i); };
  const auto row = [&](int i, int k) { return b(first + i, k); };
  return balance_in_turn<Real<T>>(team, int(lines.size()), size, exponents + first, column, row);
}

// Starts at the first index that may be out of balance. The threads look for it side by side, which
// costs about as much as balancing two or three.
template <class T, class Team>
HYBRID_KERNEL bool balancing_sweep(Team& team, Tile<T> h, int size, int* exponents) {
  int first = size;
  share_out(team, 0, size, [&](int i) {
    if (!LineSquares<T>(h, size, exponents, i).are_balanced()) first = min(first, i);
  });
  return balance_lines(team, h, size, exponents, {reduce_block(team, first, Minimum()), size});
}

// A lone thread gains nothing by looking ahead, and its plain norms can serve for the step too.
template <class T>
HYBRID_KERNEL bool balancing_sweep(ThreadTeam& alone, Tile<T> h, int size, int* exponents) {
  bool changed = false;
  HYBRID_NO_UNROLL
  for (int i = 0; i < size; ++i) {
    const LineSquares<T> squares(h, size, exponents, i);
    if (!squares.are_known) {
      changed |= balance_lines(alone, h, size, exponents, {i, i + 1});
    } else if (!squares.are_balanced()) {
      const int present = exponents[i];
      exponents[i] = balanced_exponent<Real<T>>(present, {std::sqrt(squares.column), 0},
                                                {std::sqrt(squares.row), 0});
      changed |= exponents[i] != present;
    }
  }
  return changed;
}

// Finds the exponents, which start as zeros, and returns whether any has changed.
template <class T, class Team>
HYBRID_KERNEL bool balance_small(Team& team, Tile<T> h, int size, int* exponents) {
  int sweeps = 0;
  HYBRID_NO_UNROLL
  while (sweeps < kMostBalancingSweeps && balancing_sweep(team, h, size, exponents)) ++sweeps;
  return sweeps > 0;
}

}  // namespace hybrid
