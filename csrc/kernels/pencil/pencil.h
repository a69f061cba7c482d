// What the kernels for a pencil a − λ·b share: its scaling, and its generalized Schur form.
#pragma once

#include "kernels/common/balancing.h"

namespace hybrid {

// Something of each of a pencil's two matrices.
template <class V>
struct Both {
  V a, b;
};

template <class R>
struct PencilStatus {
  // Whether the pencil is not finite, or a stage has failed on it.
  int failed;
  // Outside these rows and columns, the permuted pencil is triangular.
  int active_begin, active_end;
  // Whether any line has been scaled, and the last sweep that changed one, counting from one.
  int scaled, changing_sweep;
  // In place of padding, which a copy to the host would read though nothing wrote it.
  int filler;
  // The power of two that multiplies each matrix, and its norm then: zero, or from 1 to 2.
  Both<int> shift;
  Both<R> norm;
};

inline constexpr int kRows = 0, kColumns = 1;

// A batch of pencils, with permutations and exact scalings that have not been applied yet.
template <class T>
struct ScaledPencils {
  Batch<const T> a, b;
  // A column for kRows and one for kColumns: which line comes at each place, and for each line of
  // the given pencil, the power of two that multiplies it.
  Batch<int> order, exponents;
  PencilStatus<Real<T>>* status;

  // Without the permutations.
  HYBRID_INLINE Both<Scaled<T>> at(Index member, Index i, Index j) const {
    const int lines = exponents[member](i, kRows) + exponents[member](j, kColumns);
    const Both<int> shift = status[member].shift;
    return {{a[member](i, j), lines + shift.a}, {b[member](i, j), lines + shift.b}};
  }
};

// Pencils q·(s − λ·t)·zᴴ, with unitary q and z. Either of those has no rows if it is not wanted.
template <class T>
struct PencilForms {
  Batch<T> s, t, q, z;
};

// Eigenvalues alpha / beta, where beta is not negative. Of a real pencil's conjugate pair, the
// first has the positive imaginary part.
template <class R>
struct Ratios {
  Batch<Complex<R>> alpha;
  Batch<R> beta;
};

// Decides how many of a pencil's eigenvalues are infinite, one step of the staircase at a time.
//
// Each step sees a triangular factor of what is left of b, with its smallest columns first. Leading
// columns count as zero if they are as small as rounding errors, and a gap sets them apart.
template <class R>
class InfinityRule {
  // The first step's noise is at most this many √n·ε·‖b‖. Each step may magnify it this much.
  static constexpr R kNoise = 4, kGrowth = 4;
  // All steps together drop at most this many n·ε·‖b‖.
  static constexpr R kAllowance = 8;

 public:
  // The next column must be this many times larger than all that is dropped.
  static constexpr R kGap = sizeof(R) == 8 ? 1000 : 100;

  HYBRID_INLINE InfinityRule(int n, R norm)
      : norm_(norm),
        noise_(kNoise * std::sqrt(R(n)) * kEpsilon<R> * norm),
        allowed_squares_(abs_squared(kAllowance * R(n) * kEpsilon<R> * norm)) {}

  // How many of `size` columns this step drops. squares(j) is the squared norm of one.
  template <class Squares>
  HYBRID_INLINE int take_step(int size, Squares squares) {
    const R limit = min(noise_ * noise_, allowed_squares_);
    int count = 0;
    R dropped = 0, joint = size > 0 ? squares(0) : 0;
    for (int j = 1; j <= size && joint <= limit; ++j) {
      const R next = j < size ? squares(j) : norm_ * norm_;
      if (next >= kGap * kGap * joint) count = j, dropped = joint;
      joint += next;
    }
    allowed_squares_ -= dropped;
    noise_ = min(kGrowth * noise_, norm_);
    return count;
  }

 private:
  R norm_, noise_, allowed_squares_;
};

}  // namespace hybrid
