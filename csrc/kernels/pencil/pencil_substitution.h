// Solves (beta·s − alpha·t)·x = f on a generalized Schur form, for many eigenvalues at once.
//
// A thread takes one vector, so the vectors are kept as the rows of w = xᴴ. For a real pencil, a
// pair's two rows hold the real and the imaginary part of its first vector.
#pragma once

#include "kernels/eig/vector_repair.h"
#include "kernels/pencil/pencil.h"
#include "kernels/schur/swap_equation.h"

namespace hybrid {

template <class R>
struct Ratio {
  Complex<R> alpha;
  R beta;
  // For a real pencil, 1 in the first of a pair and −1 in the second. Otherwise 0.
  int partner;
};

// The eigenvalues that belong to one side's vectors, in the order in which those are found. Left
// vectors are the right ones of the adjoint, reversed.
template <class T>
struct SidedValues {
  using R = Real<T>;
  Ratios<R> values;
  // The scaling under which they were found, and that under which they are wanted.
  const PencilStatus<R>*found, *wanted;
  bool left;

  // The larger of alpha and beta is about one.
  HYBRID_INLINE Ratio<R> at(Index member, int j) const {
    const Index k = left ? values.beta.rows - 1 - j : j;
    const Complex<R> given = values.alpha[member](k, 0);
    const Both<int> from = found[member].shift, to = wanted[member].shift;
    const Scaled<Complex<R>> alpha{left ? conj(given) : given, to.a - from.a};
    const Scaled<R> beta{values.beta[member](k, 0), to.b - from.b};
    const int unit = max(alpha.exponent(), beta.exponent());
    const int partner = kIsComplex<T> ? 0 : (alpha.value.im > 0) - (alpha.value.im < 0);
    return {alpha.over(unit), beta.over(unit), partner};
  }
};

// One vector, in its one or two rows of a matrix.
template <class T>
struct VectorInRows {
  using C = ComplexOf<T>;
  T* data;
  Index step;
  bool is_pair;

  HYBRID_INLINE C operator[](int i) const {
    if constexpr (kIsComplex<T>) return conj(data[i * step]);
    return {real(data[i * step]), is_pair ? real(data[i * step + 1]) : 0};
  }
  HYBRID_INLINE void set(int i, C value) const {
    data[i * step] = from_parts<T>(value.re, -value.im);
    if (is_pair) data[i * step + 1] = T(value.im);
  }
};

// One thread's back-substitution. It scales the whole vector rather than let an entry overflow.
template <class T>
class PencilSubstitution {
  using R = Real<T>;
  using C = Complex<R>;
  // No solved entry exceeds 2^kLargestExponent by much, so sums of products cannot overflow.
  static constexpr int kLargestExponent = kLargestEntryExponent<T> - 4;
  // Eigenvalues that agree within this many roundings are one, and a numerator of this many is
  // noise.
  static constexpr R kRoundings = 16;

 public:
  // What was 1 in the vector before any scaling.
  R unit;

  // Only the entries before `end` are not zero.
  HYBRID_KERNEL PencilSubstitution(Matrix<const T> s, Matrix<const T> t, Ratio<R> value,
                                   VectorInRows<T> x, int end, R first_unit, bool is_eigenvector)
      : unit(first_unit),
        s_(s),
        t_(t),
        value_(value),
        x_(x),
        end_(end),
        is_eigenvector_(is_eigenvector) {}

  // Puts in the eigenvector of the diagonal block at row j.
  HYBRID_KERNEL void start(int j) const {
    if (value_.partner == 0) return x_.set(j, C(1));
    const auto length = [&](int i) { return abs1(shifted(i, j)) + abs1(shifted(i, j + 1)); };
    const int row = length(j) >= length(j + 1) ? j : j + 1, lift = -exponent_of(length(row));
    x_.set(j, length(row) == 0 ? C(1) : times_power_of_two(shifted(row, j + 1), lift));
    x_.set(j + 1, times_power_of_two(-shifted(row, j), lift));
  }

  // Solves `rows`. The terms of the entries from `known` on have already been taken from f.
  HYBRID_KERNEL void solve(Range rows, int known) {
    const int n = int(s_.rows);
    // Row by row even through a pair, so that the threads of a warp stay together.
    HYBRID_NO_UNROLL
    for (int i = int(rows.end) - 1; i >= rows.begin; --i) {
      if (starts_pair<T>(s_, n, i)) {
        solve_pair(i, known);
      } else if (!starts_pair<T>(s_, n, i - 1)) {
        C rest = remainder(i, i + 1, known), none(0);
        const C pivot = guarded(shifted(i, i), resolution(i, i), rest, none);
        x_.set(i, rest / pivot);
      }
    }
  }

 private:
  HYBRID_KERNEL C shifted(int i, int j) const {
    return C(s_(i, j) * value_.beta) - value_.alpha * t_(i, j);
  }
  HYBRID_KERNEL R resolution(int i, int j) const {
    const R size = value_.beta * abs1(s_(i, j)) + abs1(value_.alpha) * abs1(t_(i, j));
    return max(kEpsilon<T> * size, kNegligible<T>);
  }

  HYBRID_KERNEL C remainder(int i, int begin, int end) const {
    C of_s(0), of_t(0);
    for (int k = begin; k < end; ++k) {
      const C entry = x_[k];
      of_s += entry * s_(i, k), of_t += entry * t_(i, k);
    }
    return x_[i] - of_s * value_.beta + value_.alpha * of_t;
  }

  // A pivot by which both numerators can be divided, which may change them.
  //
  // Within a repeated eigenvalue that has a full eigenspace, pivot and numerator are both rounding
  // errors. Their quotient is then arbitrary, and zero keeps the vectors independent.
  HYBRID_KERNEL C guarded(C pivot, R least, C& numerator, C& other) {
    if (is_eigenvector_ && abs1(pivot) <= kRoundings * least &&
        abs1(numerator) <= kRoundings * kEpsilon<T> * unit)
      numerator = C(0);
    if (abs1(pivot) < least) pivot = C(least);
    const int growth = exponent_of(abs1(numerator) + abs1(other)) - exponent_of(pivot);
    if (growth > kLargestExponent) {
      for (int k = 0; k < end_; ++k) x_.set(k, times_power_of_two(x_[k], -growth));
      numerator = times_power_of_two(numerator, -growth),
      other = times_power_of_two(other, -growth);
      unit = times_power_of_two(unit, -growth);
    }
    return pivot;
  }

  // Gaussian elimination with complete pivoting.
  HYBRID_KERNEL void solve_pair(int i, int known) {
    int row = 0, col = 0;
    for (int e = 1; e < 4; ++e) {
      if (abs1(shifted(i + e % 2, i + e / 2)) > abs1(shifted(i + row, i + col)))
        row = e % 2, col = e / 2;
    }
    const int r0 = i + row, r1 = i + 1 - row, c0 = i + col, c1 = i + 1 - col;
    const C first = abs1(shifted(r0, c0)) < kNegligible<T> ? C(kNegligible<T>) : shifted(r0, c0);
    const C multiplier = shifted(r1, c0) / first;
    C upper = remainder(r0, i + 2, known), lower = remainder(r1, i + 2, known) - multiplier * upper;
    const C second = guarded(shifted(r1, c1) - multiplier * shifted(r0, c1),
                             max(resolution(r1, c1), resolution(r1, c0)), lower, upper);
    const C solved = lower / second;
    x_.set(c1, solved);
    x_.set(c0, (upper - shifted(r0, c1) * solved) / first);
  }

  const Matrix<const T> s_, t_;
  const Ratio<R> value_;
  const VectorInRows<T> x_;
  const int end_;
  const bool is_eigenvector_;
};

// Solves the rows `tile` of every vector. Tiles go from the last to the first.
template <class T>
struct SolvePencilTile {
  using R = Real<T>;
  static constexpr int kThreads = 64;
  Batch<const T> s, t;
  SidedValues<T> values;
  // Zero for the form's own eigenvectors. Any other number chooses a random f for each vector.
  int seed;
  Range tile;
  Batch<T> w;
  // Each vector's PencilSubstitution::unit.
  Batch<R> units;
  // For a lone pencil with more tiles to come: this one's entries times beta, and then times alpha.
  Matrix<T> weighted;

  Grid grid() const { return {ceil_div(w.count * w.rows, kThreads), kThreads}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range mine = Range{0, w.count * w.rows}.piece(block.index(), kThreads);
    share_out(block, 0, int(mine.size()),
              [&](int k) { at((mine.begin + k) / w.rows, int((mine.begin + k) % w.rows)); });
  }

 private:
  HYBRID_KERNEL void at(Index member, int j) const {
    const int n = int(w.rows);
    const Ratio<R> value = values.at(member, j);
    if (value.partner < 0) return;
    const bool is_pair = value.partner > 0, is_eigenvector = seed == 0;
    const VectorInRows<T> x{&w[member](j, 0), n, is_pair};
    R& unit = units[member](j, 0);
    if (tile.end == n) {
      for (int i = 0; i < n; ++i) x.set(i, is_eigenvector ? R(0) : scrambled<R>(i, seed * n + j));
      unit = 1;
    }
    const int end = is_eigenvector ? j + 1 + is_pair : n;
    PencilSubstitution<T> substitution(s[member], t[member], value, x, end, unit, is_eigenvector);
    if (is_eigenvector && tile.contains(j)) substitution.start(j);
    substitution.solve({tile.begin, min(tile.end, is_eigenvector ? j : n)},
                       int(min(tile.end, end)));
    unit = substitution.unit;
    if (tile.begin == 0) return;

    const int size = int(tile.size());
    const VectorInRows<T> out{&weighted(j, 0), weighted.stride, is_pair};
    for (int i = 0; i < size; ++i) {
      const Complex<R> entry = x[int(tile.begin) + i];
      out.set(i, entry * value.beta), out.set(size + i, entry * value.alpha);
    }
  }
};
HYBRID_EXPORT_MERGING_KERNEL(SolvePencilTile)

}  // namespace hybrid
