// How the size of a Hessenberg matrix's entries changes along its diagonal, and what that asks of
// the QR iteration.
//
// Sweeps carry large eigenvalues upwards, and one that passes smaller rows leaves its rounding
// errors in them. So a matrix that only falls keeps its small eigenvalues, one that only rises is
// turned over, and one that does both is swept as little as can be.
#pragma once

#include "device/scalar.h"

namespace hybrid {

// The exponent of the size of h(k, k) and the subdiagonal entries beside it, within a block.
template <class View>
HYBRID_INLINE int level_of_row(const View& h, int k, int top, int end) {
  return exponent_of(abs1(h(k, k)) + (k > top ? abs1(h(k, k - 1)) : 0) +
                     (k + 1 < end ? abs1(h(k + 1, k)) : 0));
}

// By how many bits h(k − 1, k) exceeds its mirror image, up to a few. In a long chain, their sum
// tells how far from normal it is. A far greater excess is where the chain breaks, and counts as
// none.
template <class View>
HYBRID_INLINE int lean_of_row(const View& h, int k) {
  constexpr int kMostBits = 4, kBitsOfBreak = 12;
  const int excess = exponent_of(h(k - 1, k)) - exponent_of(h(k, k - 1));
  return excess > kBitsOfBreak ? 0 : max(-kMostBits, min(excess, kMostBits));
}

class Grading {
  // Rows within this power of two times the order of one another lose nothing that counts.
  static constexpr int kHarmlessBits = 4;
  static constexpr int kNoLevel = 1 << 20;

 public:
  // Deflation windows save no sweeps on a matrix up to this order.
  static constexpr int kLargestWithoutWindows = 64;

  template <class View>
  HYBRID_INLINE static Grading of(const View& h, int top, int end) {
    Grading grading;
    HYBRID_NO_UNROLL
    for (int k = top; k < end; ++k) grading.add(level_of_row(h, k, top, end));
    return grading;
  }
  // Takes the rows' levels in order.
  HYBRID_INLINE void add(int level) {
    lowest_ = min(lowest_, level), highest_ = max(highest_, level);
    rise_ = max(rise_, level - lowest_), fall_ = max(fall_, highest_ - level);
    ++rows_;
  }

  HYBRID_INLINE int span() const { return max(rise_, fall_); }
  HYBRID_INLINE bool is_graded() const { return matters(span()); }
  HYBRID_INLINE bool only_rises() const { return matters(rise_) && !matters(fall_); }
  // Narrow deflation windows take such a matrix's eigenvalues where they are.
  HYBRID_INLINE bool wants_narrow_windows() const {
    return rows_ > kLargestWithoutWindows && matters(min(rise_, fall_));
  }

 private:
  HYBRID_INLINE bool matters(int bits) const {
    return bits > kHarmlessBits + exponent_of(float(rows_));
  }

  int lowest_ = kNoLevel, highest_ = -kNoLevel, rise_ = 0, fall_ = 0, rows_ = 0;
};

}  // namespace hybrid
