// The working copy of a Hessenberg matrix H and its basis Z.
//
// Row i holds row i of H and then row i of Zᴴ, real parts before imaginary ones. So a
// transformation from the left, which also accumulates in Z, is a loop over whole vectors. Zeros
// pad the rows to whole vectors, and follow the last row and column for kernels to run into.
#pragma once

#include "cpu_lapack/window/transforms.h"

namespace hybrid::cpu::window {
namespace {

// The side of a tile that is transposed in registers.
template <class T>
constexpr int kTile = min(kLanes<T>, 8);

template <class T>
struct Workspace {
  using R = Real<T>;
  static constexpr Index kSpareRows = 2;
  // Z is stored times this. Its entries may decay fast, and subnormal ones are slow on many CPUs.
  static constexpr R kLift = R(0x1p96);

  Index n;
  Index basis;  // the column where Zᴴ starts
  Index width;  // and where it ends
  Scratch memory;
  Rows<T> h;
  Rows<T> spare;   // kSpareRows rows as wide as h's
  Step<T>* steps;  // those of one sweep, by row
  // Zᴴ is zero beyond this many diagonals above its own. Only sweeps keep count.
  mutable Index band = 0;
  int exponent = 0;  // H is the caller's matrix times 2^exponent

  // Copies the Hessenberg matrix `source`, scaled up until it or `neighbour` has an entry of at
  // least one. Z has `basis_rows` rows, and starts as zero.
  Workspace(Matrix<T> source, Index basis_rows, R neighbour = 0)
      : n(source.rows),
        basis(round_up(n, kLanes<T>)),
        width(basis + round_up(basis_rows, kLanes<T>)),
        memory(bytes_of_rows() + round_up(n, kTile<T>) * sizeof(Step<T>)),
        h{static_cast<R*>(memory.data()), stride(), width},
        spare{h.at(padded_rows(), 0), h.stride, width},
        steps(reinterpret_cast<Step<T>*>(spare.at(kSpareRows, 0))) {
    std::memset(h.data, 0, bytes_of_rows());
    R largest = neighbour;
    for (Index j = 0; j < n && largest < 1; ++j) {
      for (Index i = 0; i < min(j + 2, n); ++i) largest = max(largest, abs_max(source(i, j)));
    }
    if (largest < 1) exponent = min(-exponent_of(largest), kMaxExponent<T> - 1);
    const R scale = power_of_two<R>(exponent);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < min(j + 2, n); ++i) h.set(i, j, source(i, j) * scale);
    }
  }

  bool has_basis() const { return width > basis; }
  // Where the nonzeros end in the rows up to `row`.
  Index end_of(Index row) const { return basis + row + band + 1; }
  T unscaled(T x) const { return x * power_of_two<R>(-exponent); }

  // The first column of Zᴴ.
  T spike(Index row) const { return h(row, basis) * (1 / kLift); }

  void load_identity() const {
    for (Index i = 0; i < n; ++i) h.set(i, basis + i, T(kLift));
  }
  void load_basis(Matrix<T> z) const {
    band = z.rows;
    for (Index j = 0; j < z.cols; ++j) {
      for (Index i = 0; i < z.rows; ++i) h.set(j, basis + i, conj(z(i, j)) * kLift);
    }
  }
  void store_basis(Matrix<T> z) const {
    for (Index j = 0; j < z.cols; ++j) {
      for (Index i = 0; i < z.rows; ++i) z(i, j) = conj(h(j, basis + i)) * (1 / kLift);
    }
  }
  // As many leading rows and columns as the target has.
  void store_matrix(Matrix<T> target) const {
    const R scale = power_of_two<R>(-exponent);
    for (Index j = 0; j < target.cols; ++j) {
      for (Index i = 0; i < min(j + 2, target.rows); ++i) target(i, j) = h(i, j) * scale;
      for (Index i = j + 2; i < target.rows; ++i) target(i, j) = T(0);
    }
  }

  // The order of the diagonal block that starts, or ends, at a row of the Schur form.
  Index block_from(Index row) const { return !kIsComplex<T> && h(row + 1, row) != T(0) ? 2 : 1; }
  Index block_before(Index end) const { return end >= 2 ? block_from(end - 2) : 1; }

 private:
  // An odd number of cache lines spreads a column over all of the cache's sets.
  Index stride() const {
    constexpr Index kLine = kCacheLine / sizeof(R);
    return (ceil_div(width * Pack<T>::kParts, kLine) | 1) * kLine;
  }
  Index padded_rows() const { return round_up(n, kTile<T>) + 2; }
  Index bytes_of_rows() const { return (padded_rows() + kSpareRows) * stride() * sizeof(R); }
};

// The eigenvalue of a diagonal block of the Schur form; of a pair, the one above the axis.
template <class T>
ComplexOf<T> eigenvalue_of(Rows<T> h, Range block) {
  const Index i = block.begin;
  if (block.size() == 1) return h(i, i);
  return {real(h(i, i)), std::sqrt(abs1(h(i, i + 1))) * std::sqrt(abs1(h(i + 1, i)))};
}

// Multiplies the rows from `row` on by g from the left. The columns end with a whole vector.
template <class T, class Transform>
HYBRID_INLINE void transform_rows(Rows<T> h, Transform g, Index row, Range cols) {
  constexpr int kSpan = Transform::kSpan;
  Pack<T> x[kSpan], old[kSpan];
  Index j = cols.begin & -kLanes<T>;
  const auto inside = Pack<T>::lanes_from(cols.begin - j);
  if (j >= cols.end) return;
  for (int i = 0; i < kSpan; ++i) x[i] = old[i] = load(h, row + i, j);
  g.apply(x);
  for (int i = 0; i < kSpan; ++i) store(h, row + i, j, Pack<T>::select(inside, x[i], old[i]));
  for (j += kLanes<T>; j < cols.end; j += kLanes<T>) {
    for (int i = 0; i < kSpan; ++i) x[i] = load(h, row + i, j);
    g.apply(x);
    for (int i = 0; i < kSpan; ++i) store(h, row + i, j, x[i]);
  }
}

// Applies the similarity g, which acts from row and column `first` on, to Z and to all of H but
// the diagonal block `block`.
template <class T, class Transform>
void transform_around(const Workspace<T>& w, Transform g, Index first, Range block) {
  const Rows<T> h = w.h;
  transform_rows(h, g, first, {block.end, w.width});
  g = g.conjugate();
  for (Index i = 0; i < block.begin; ++i) {
    T x[Transform::kSpan];
    for (int j = 0; j < Transform::kSpan; ++j) x[j] = h(i, first + j);
    g.apply(x);
    for (int j = 0; j < Transform::kSpan; ++j) h.set(i, first + j, x[j]);
  }
}

// Brings the 2×2 block at `row` to Schur form.
template <class T>
void standardise_block(const Workspace<T>& w, Index row) {
  TwoByTwo<T> m = w.h.two_by_two(row);
  do {
    // A pair must not lose its upper entry alone when the scaling is undone.
    if (!kIsComplex<T> && w.unscaled(m.b) == T(0)) m.b = T(0);
    const PlaneRotation<T> rotation{standardise(m)};
    if (w.has_basis()) transform_around(w, rotation, row, {row, row + 2});
  } while (m.c != T(0) && m.b != T(0) && w.unscaled(m.b) == T(0));
  w.h.set(row, row, m.a);
  w.h.set(row, row + 1, m.b);
  w.h.set(row + 1, row, m.c);
  w.h.set(row + 1, row + 1, m.d);
}

}  // namespace
}  // namespace hybrid::cpu::window
