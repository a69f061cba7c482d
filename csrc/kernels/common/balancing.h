// The arithmetic of balancing. Scale factors are powers of two and are kept as their exponents, so
// that no intermediate value leaves the floating-point range.
#pragma once

#include "kernels/common/reflector.h"
#include "kernels/common/subblock.h"

namespace hybrid {

// Below the exponent of any scaled number.
inline constexpr int kExponentOfZero = -(1 << 20);

// value·2^shift
template <class T>
struct Scaled {
  T value;
  int shift;

  HYBRID_INLINE int exponent() const {
    return value == T(0) ? kExponentOfZero : exponent_of(value) + shift;
  }
  // The number in units of 2^unit.
  HYBRID_INLINE T over(int unit) const {
    return value == T(0) ? value : times_power_of_two(value, shift - unit);
  }
};

// The 2-norm of entry(0) … entry(count − 1), which are Scaled.
template <class R, class Team, class Entry>
HYBRID_KERNEL Scaled<R> scaled_norm(Team& team, int count, Entry entry) {
  int unit = kExponentOfZero;
  for (int k = team.thread(); k < count; k += team.threads()) unit = max(unit, entry(k).exponent());
  unit = reduce_block(team, unit, Maximum());
  R squares = 0;
  share_out(team, 0, count, [&](int k) { squares += abs_squared(entry(k).over(unit)); });
  return {std::sqrt(reduce_block(team, squares, Sum())), unit};
}

// The exponent that an index should have, which multiplies its column and divides its row, given
// its present one and their norms. Both norms include the diagonal, which stops a nearly triangular
// matrix from being scaled until its eigenvectors are lost.
template <class R>
HYBRID_INLINE int balanced_exponent(int present, Scaled<R> column, Scaled<R> row) {
  if (column.value == 0 || row.value == 0) return present;
  const Scaled<R> ratio{row.value / column.value, row.shift - column.shift};
  const int log_ratio = ratio.exponent();
  // The step that brings the ratio into (1/2, 2].
  const int step = (log_ratio + (ratio.over(log_ratio) > 1)) >> 1;
  if (-4 <= step && step <= 4) {
    const R gain = (power_of_two<R>(step) + ratio.over(step)) / (1 + ratio.over(0));
    if (gain >= R(0.95)) return present;
  }
  constexpr int kLimit = kMaxExponent<R> - std::numeric_limits<R>::digits;
  return max(-kLimit, min(present + step, kLimit));
}

// The same for index i, which has the Scaled entries column(i, k) and row(i, k) for k below
// `length`.
template <class R, class Team, class Column, class Row>
HYBRID_KERNEL int balanced_exponent(Team& team, int i, int present, int length, Column column,
                                    Row row) {
  const Scaled<R> column_norm = scaled_norm<R>(team, length, [&](int k) { return column(i, k); });
  const Scaled<R> row_norm = scaled_norm<R>(team, length, [&](int k) { return row(i, k); });
  return balanced_exponent(present, column_norm, row_norm);
}

// Stopping early leaves a valid similarity. Only a long chain with a tiny link comes near this.
inline constexpr int kMostBalancingSweeps = 1000;

// Balances `size` indices one after another, each seeing the changes before it: changing them all
// at once would be more parallel, but can oscillate. Returns whether any exponent changed.
template <class R, class Team, class Column, class Row>
HYBRID_KERNEL bool balance_in_turn(Team& team, int size, int length, int* exponents, Column column,
                                   Row row) {
  bool changed = false;
  HYBRID_NO_UNROLL
  for (int i = 0; i < size; ++i) {
    const int present = exponents[i];
    const int exponent = balanced_exponent<R>(team, i, present, length, column, row);
    if (exponent == present) continue;
    changed = true;
    if (team.thread() == 0) exponents[i] = exponent;
    team.sync();
  }
  return changed;
}

// The power of two that brings a matrix into range, given the exponent of its largest entry.
// A large matrix is scaled no further than it must be, which keeps its smallest entries.
template <class T>
HYBRID_INLINE int range_shift(int largest) {
  if (largest == kExponentOfZero) return 0;
  return largest < 0 ? -largest : min(kLargestEntryExponent<T> - 1 - largest, 0);
}

struct BalanceStatus {
  int finite;
  int active_begin, active_end;
  // The last sweep that changed an exponent or, for sweep 0, that would have.
  int changing_sweep;
  int largest_exponent;
};

// How a matrix a became h: h(i, j) = a(order[i], order[j])·2^(exponents[j] − exponents[i] + shift),
// where shift is the range_shift of the status's largest exponent. The arrays are on the device.
struct Balancing {
  // Outside these rows and columns, h is upper triangular.
  Range active;
  // Whether any exponent may differ from zero.
  bool scaled;
  int* order;
  int* exponents;
  BalanceStatus* status;
};

}  // namespace hybrid
