// The arithmetic of balancing. Scale factors are powers of two and are kept as their exponents, so
// that no intermediate value leaves the floating-point range.
#pragma once

#include "kernels/common/reflector.h"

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

// The 2-norm of entry(0) … entry(count − 1), which are Scaled. This thread takes entries first,
// first + step, …, and reduce(value, combine) merges the threads' results.
template <class R, class Entry, class Reduce>
HYBRID_KERNEL Scaled<R> scaled_norm(Index count, int first, int step, Entry entry, Reduce reduce) {
  int unit = kExponentOfZero;
  for (Index k = first; k < count; k += step) unit = max(unit, entry(k).exponent());
  unit = reduce(unit, Maximum());
  R squares = 0;
  for (Index k = first; k < count; k += step) squares += abs_squared(entry(k).over(unit));
  return {std::sqrt(reduce(squares, Sum())), unit};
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
  int* order;
  int* exponents;
  BalanceStatus* status;
};

}  // namespace hybrid
