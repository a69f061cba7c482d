// A cell's own equation, in one thread's registers. All that does not depend on the right-hand side
// is done beforehand, as other threads wait for the rest.
#pragma once

#include "kernels/schur/cells.h"
#include "kernels/schur/swap_equation.h"

namespace hybrid {

// What the division that ends an entry's recurrence looks out for.
template <class R>
struct DivisionGuard {
  // The quotient is zero if neither the dividend nor the divisor's square exceeds this.
  R negligible = 0;
  // If there is a flag, a quotient whose square exceeds the limit raises it.
  R limit = 0;
  int* flag = nullptr;

  // At a repeated zero eigenvalue, or a negative one that the cut parts, a root's recurrence
  // divides the Schur form's rounding errors by one another. A first pass watches for a root that
  // outgrows the matrix, and if it does, a second takes errors of this level for zeros.
  HYBRID_INLINE static DivisionGuard watching(R noise_level, int* outgrown) {
    return {0, noise_level / (4 * kEpsilon<R>), outgrown};
  }
  HYBRID_INLINE static DivisionGuard ignoring(R noise_level) { return {noise_level}; }

  // The largest dividend that this divisor takes to zero. It is negative if there is none.
  template <class T>
  HYBRID_INLINE R ignored_beside(T divisor) const {
    return abs_squared(divisor) <= negligible ? negligible : -1;
  }
  template <class Block, class T>
  HYBRID_KERNEL void watch(Block& block, T quotient) const {
    if (flag && !(abs_squared(quotient) <= limit)) block.atomic_max(flag, 1);
  }
};

// One that is inverted beforehand.
template <class T>
class Divisor {
 public:
  Divisor() = default;
  HYBRID_INLINE Divisor(T value, DivisionGuard<Real<T>> guard)
      : inverse_(inverse_of(value)), ignored_(guard.ignored_beside(value)) {}

  HYBRID_INLINE friend T operator/(T dividend, Divisor divisor) {
    // Neither test waits for the other.
    const bool real_is_small = abs1(real(dividend)) <= divisor.ignored_;
    const bool imag_is_small = !kIsComplex<T> || abs1(imag(dividend)) <= divisor.ignored_;
    return (real_is_small & imag_is_small) ? T(0) : dividend * divisor.inverse_;
  }

 private:
  HYBRID_INLINE static T inverse_of(T value) {
    if constexpr (kIsComplex<T>) {
      using R = Real<T>;
      const R scale = power_of_two<R>(-min(exponent_of(value), kMaxExponent<T> - 1));
      return conj(value * scale) * reciprocal(abs_squared(value * scale)) * scale;
    } else {
      return 1 / value;
    }
  }

  T inverse_;
  Real<T> ignored_;
};

// A·X + X·B = C for upper triangular A and B.
template <class T>
class TriangularPairEquation {
 public:
  HYBRID_KERNEL TriangularPairEquation(const Cell<T>& a, const Cell<T>& b,
                                       DivisionGuard<Real<T>> guard)
      : above_a_(a(0, 1)), above_b_(b(0, 1)) {
    for_each_in_cell([&](int i, int j) { sums_(i, j) = {a(i, i) + b(j, j), guard}; });
  }

  HYBRID_KERNEL void solve(Cell<T>& x) const {
    const SubtractTerm less;
    x(1, 0) = x(1, 0) / sums_(1, 0);
    x(0, 0) = less(above_a_, x(1, 0), x(0, 0)) / sums_(0, 0);
    x(1, 1) = less(above_b_, x(1, 0), x(1, 1)) / sums_(1, 1);
    x(0, 1) = less(above_a_, x(1, 1), less(above_b_, x(0, 0), x(0, 1))) / sums_(0, 1);
  }

 private:
  T above_a_, above_b_;
  Cell<Divisor<T>> sums_;
};

// Four equations for a cell's entries, in which weight(i, j, k, l) is that of X(k, l) in equation
// (i, j). The unknowns are X's second column and then its first. Upper triangular A and B then
// make an upper triangular system, and a complex one is taken to be such.
template <class T>
class CellSystem {
 public:
  template <class Weight>
  HYBRID_KERNEL CellSystem(Weight weight, DivisionGuard<Real<T>> guard) {
    HYBRID_UNROLL
    for (int e = 0; e < 16; ++e)
      factors_[e / 4][e % 4] = weight(e / 4 % 2, 1 - e / 8, e % 2, 1 - e % 4 / 2);
    // Partial pivoting, as only that keeps all indices fixed.
    HYBRID_UNROLL
    for (int k = 0; k < 4; ++k) {
      HYBRID_UNROLL
      for (int i = k + 1; i < kEliminated; ++i) {
        if (!(abs1(factors_[i][k]) > abs1(factors_[k][k]))) continue;
        exchanges_ |= bit_of(k, i);
        HYBRID_UNROLL
        for (int j = k; j < 4; ++j) exchange(factors_[k][j], factors_[i][j]);
      }
      pivots_[k] = {factors_[k][k], guard};
      HYBRID_UNROLL
      for (int i = k + 1; i < kEliminated; ++i) {
        factors_[i][k] = factors_[i][k] / pivots_[k];
        HYBRID_UNROLL
        for (int j = k + 1; j < 4; ++j) factors_[i][j] -= factors_[i][k] * factors_[k][j];
      }
    }
  }

  HYBRID_KERNEL void solve(Cell<T>& x) const {
    T v[4] = {x(0, 1), x(1, 1), x(0, 0), x(1, 0)};
    HYBRID_UNROLL
    for (int k = 0; k < 3; ++k) {
      HYBRID_UNROLL
      for (int i = k + 1; i < kEliminated; ++i) {
        if (exchanges_ & bit_of(k, i)) exchange(v[k], v[i]);
      }
      HYBRID_UNROLL
      for (int i = k + 1; i < kEliminated; ++i) v[i] -= factors_[i][k] * v[k];
    }
    HYBRID_UNROLL
    for (int k = 3; k >= 0; --k) {
      v[k] = v[k] / pivots_[k];
      HYBRID_UNROLL
      for (int i = 0; i < k; ++i) v[i] = SubtractTerm()(factors_[i][k], v[k], v[i]);
    }
    x = {{v[2], v[3], v[0], v[1]}};
  }

 private:
  static constexpr int kEliminated = kIsComplex<T> ? 0 : 4;

  HYBRID_INLINE static constexpr int bit_of(int step, int row) { return 1 << (4 * step + row); }

  T factors_[4][4];
  Divisor<T> pivots_[4];
  int exchanges_ = 0;
};

// A·X + X·B = C for any real A and B.
template <class R>
struct RealPairEquation : CellSystem<R> {
  struct Weight {
    const Cell<R>&a, &b;

    HYBRID_INLINE R operator()(int i, int j, int k, int l) const {
      return i == k ? (j == l ? a(i, i) + b(j, j) : b(l, j)) : (j == l ? a(i, k) : 0);
    }
  };

  HYBRID_KERNEL RealPairEquation(const Cell<R>& a, const Cell<R>& b, DivisionGuard<R> guard)
      : CellSystem<R>(Weight{a, b}, guard) {}
};

template <class T>
using PairEquation =
    std::conditional_t<kIsComplex<T>, TriangularPairEquation<T>, RealPairEquation<T>>;

}  // namespace hybrid
