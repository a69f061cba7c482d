// An eigenvector of a small Schur form by one thread, if it needs none of Substitution's
// safeguards. Threads with a vector each take every row together, and real vectors take the steps
// of complex ones, so a warp does not diverge.
#pragma once

#include "kernels/eig/substitution.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

template <class T>
class PlainSubstitution {
  using R = Real<T>;
  using C = Complex<R>;

 public:
  // For the block at row j. The vector's entries lie t.stride apart, and a real pair's imaginary
  // parts follow its real ones.
  HYBRID_KERNEL PlainSubstitution(Tile<T> t, int n, int j, T* x, R noise_level)
      : t_(t),
        n_(n),
        j_(j),
        is_pair_(starts_pair<T>(t, n, j)),
        x_(x),
        lambda_(eigenvalue_at<T>(t, n, j)),
        least_gap_(max(noise_level, kEpsilon<T> * abs1(lambda_))) {}

  // False if a gap may be noise or an entry is too large, and then the vector is of no use.
  HYBRID_KERNEL bool solve() {
    start();
    HYBRID_NO_UNROLL
    for (int i = n_ - 2; i >= 0; --i) {
      if (i >= j_) continue;
      if (starts_pair<T>(t_, n_, i)) {
        solve_pair(i);
      } else if (!starts_pair<T>(t_, n_, i - 1)) {
        C rest[1];
        gather(i, rest);
        set(i, rest[0] * invert(C(t_(i, i)) - lambda_));
      }
    }
    return sound_;
  }

 private:
  HYBRID_KERNEL void start() {
    if (!is_pair_) return set(j_, C(1));
    const R above = std::sqrt(abs1(t_(j_, j_ + 1))), below = std::sqrt(abs1(t_(j_ + 1, j_)));
    const R ratio = min(above, below) / max(above, below), first = above < below ? ratio : 1;
    set(j_, C(real(t_(j_, j_ + 1)) < 0 ? -first : first));
    set(j_ + 1, C(0, above < below ? 1 : ratio));
  }

  // The right-hand sides of the rows from i on, given the entries below them.
  template <int kRows>
  HYBRID_KERNEL void gather(int i, C (&rest)[kRows]) const {
    for (C& sum : rest) sum = C(0);
    for (int k = i + kRows; k <= j_ + is_pair_; ++k) {
      const T* const entry = x_ + k * t_.stride;
      HYBRID_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const T factor = -t_(i + row, k);
        if constexpr (kIsComplex<T>) {
          rest[row] = multiply_add(factor, entry[0], rest[row]);
        } else {
          rest[row] += factor * C(entry[0], entry[is_pair_]);
        }
      }
    }
    for (C& sum : rest) sum.im = kIsComplex<T> || is_pair_ ? sum.im : 0;
  }

  // Gaussian elimination with complete pivoting. The block's diagonal entries are equal.
  HYBRID_KERNEL void solve_pair(int i) {
    C rest[2];
    gather(i, rest);
    const C diagonal = C(t_(i, i)) - lambda_;
    const T above = t_(i, i + 1), below = t_(i + 1, i);
    const bool in_second_row = abs1(below) > abs1(above);
    const C larger = in_second_row ? below : above, smaller = in_second_row ? above : below;
    const bool on_diagonal = abs1(diagonal) >= abs1(larger);
    const C inverse = invert(on_diagonal ? diagonal : larger);
    const C beside = on_diagonal ? larger : diagonal;
    const C multiplier = (on_diagonal ? smaller : diagonal) * inverse;
    const C in_pivot_row = in_second_row ? rest[1] : rest[0];
    const C second = ((in_second_row ? rest[0] : rest[1]) - multiplier * in_pivot_row) *
                     invert((on_diagonal ? diagonal : smaller) - multiplier * beside);
    const bool in_first_column = in_second_row != on_diagonal;
    set(i + in_first_column, second);
    set(i + !in_first_column, (in_pivot_row - beside * second) * inverse);
  }

  HYBRID_KERNEL C invert(C gap) {
    const R square = abs_squared(gap);
    sound_ &= abs1(gap) > least_gap_ && is_safe_square(square);
    return conj(gap) * reciprocal(square);
  }

  HYBRID_KERNEL void set(int i, C value) {
    sound_ &= abs1(value) <= power_of_two<R>(kLargestEntryExponent<T> - 4);
    T* const entry = x_ + i * t_.stride;
    entry[0] = from_parts<T>(value.re, value.im);
    if (is_pair_) entry[1] = T(value.im);
  }

  const Tile<T> t_;
  const int n_, j_;
  const bool is_pair_;
  T* const x_;
  const C lambda_;
  const R least_gap_;
  bool sound_ = true;
};

}  // namespace hybrid
