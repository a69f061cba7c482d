// Eigenvectors of a Schur form, one row tile of all of them at a time.
//
// For a real form, a pair's two columns hold the real and imaginary parts of its first vector.
#pragma once

#include "kernels/common/reflector.h"
#include "kernels/common/schur_blocks.h"

namespace hybrid {

template <class R>
struct Noise {
  // The size of the rounding errors in a Schur form.
  R level;
  // Whether they have made a vector lean on another of the same eigenvalue.
  int amplified;
};

// In a first launch block j sums column j, and in a second one block sums those.
template <class T>
struct MeasureNoise {
  static constexpr int kThreads = 256;
  Matrix<const T> t;
  Real<T>* column_squares;
  // Null in the first launch.
  Noise<Real<T>>* noise;

  Grid grid() const { return {noise ? 1 : t.cols}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index j = block.index(), count = noise ? t.cols : min(j + 2, t.rows);
    Real<T> sum = 0;
    for (Index i = block.thread(); i < count; i += block.threads())
      sum += noise ? column_squares[i] : abs_squared(t(i, j));
    sum = reduce_block(block, sum, Sum());
    if (block.thread() != 0) return;
    if (noise) {
      *noise = {4 * kEpsilon<T> * std::sqrt(sum), 0};
    } else {
      column_squares[j] = sum;
    }
  }
};
HYBRID_EXPORT_KERNEL(MeasureNoise)

// Solves the rows `tile` of the vectors from tile.begin on, a warp per vector. On entry those rows
// hold their right-hand sides. A vector about to overflow is scaled as a whole by a power of two.
template <class T>
struct SolveTile {
  using R = Real<T>;
  static constexpr int kThreads = 256;
  static constexpr int kVectorsPerBlock = 8;
  Matrix<const T> t;
  Range tile;
  Matrix<T> x;
  // Each vector's own diagonal entry, which starts at 1 and shrinks as the vector is scaled.
  R* units;
  Noise<R>* noise;
  // For a second pass, after the first has amplified the noise.
  bool ignore_noise;

  static Index shared_bytes(int size) {
    return shared_bytes_for<T>(size * size) + kVectorsPerBlock * shared_bytes_for<Complex<R>>(size);
  }
  Grid grid() const {
    return {ceil_div(t.cols - tile.begin, kVectorsPerBlock), kThreads,
            shared_bytes(int(tile.size()))};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const;
};

// One vector's rows in a tile. V is real only for a real eigenvalue of a real form.
template <class T, class V, class Block>
class VectorInTile {
  using R = Real<T>;
  static constexpr bool kIsPair = kIsComplex<V> && !kIsComplex<T>;
  // No solved entry exceeds 2^kLargestExponent by much, so the GEMM updates cannot overflow.
  static constexpr int kLargestExponent = kLargestEntryExponent<T> - 4;
  static constexpr R kTolerableGrowth = 32;

 public:
  HYBRID_KERNEL VectorInTile(const SolveTile<T>& kernel, Block& block, Tile<T> t, V* x,
                             Index column)
      : k_(kernel),
        block_(block),
        t_(t),
        x_(x),
        size_(int(kernel.tile.size())),
        column_(column),
        noise_(kernel.noise->level) {
    const Complex<R> lambda = eigenvalue_at<T>(k_.t, k_.t.rows, column);
    lambda_ = from_parts<V>(lambda.re, lambda.im);
  }

  HYBRID_KERNEL void solve() {
    const bool starts_here = column_ < k_.tile.end;
    unit_ = starts_here ? 1 : k_.units[column_];
    for (int i = block_.lane(); i < size_; i += Block::kLanes) x_[i] = load(k_.tile.begin + i);
    block_.sync_warp();
    int end = starts_here ? start(int(column_ - k_.tile.begin)) : size_;
    while (end > 0)
      end = starts_pair<T>(t_, size_, end - 2) ? solve_pair(end - 2) : solve_row(end - 1);

    if (shift_ != 0) {
      const Index rows = max(column_ + 1 + kIsPair, k_.tile.end);
      for (Index i = block_.lane(); i < rows; i += Block::kLanes)
        store(i, times_power_of_two(load(i), shift_));
      block_.sync_warp();
    }
    for (int i = block_.lane(); i < size_; i += Block::kLanes) store(k_.tile.begin + i, x_[i]);
    if (block_.lane() != 0) return;
    k_.units[column_] = unit_;
    if (amplified_noise_) block_.atomic_max(&k_.noise->amplified, 1);
  }

 private:
  HYBRID_KERNEL V load(Index i) const {
    if constexpr (kIsPair)
      return {k_.x(i, column_), k_.x(i, column_ + 1)};
    else
      return k_.x(i, column_);
  }
  HYBRID_KERNEL void store(Index i, V value) const {
    if constexpr (kIsPair) {
      k_.x(i, column_) = value.re, k_.x(i, column_ + 1) = value.im;
    } else {
      k_.x(i, column_) = value;
    }
  }

  // Each of the steps below returns the number of rows that are left.
  HYBRID_KERNEL int start(int j) {
    if constexpr (kIsPair) {
      const R above = std::sqrt(abs1(t_(j, j + 1))), below = std::sqrt(abs1(t_(j + 1, j)));
      const R larger = max(above, below);
      return eliminate_pair(j, V((t_(j, j + 1) < 0 ? -above : above) / larger),
                            V(0, below / larger));
    } else {
      return eliminate(j, V(1));
    }
  }

  HYBRID_KERNEL int solve_row(int i) { return eliminate(i, divide(x_[i], V(t_(i, i)) - lambda_)); }

  // Gaussian elimination with complete pivoting. The block's diagonal entries are equal.
  HYBRID_KERNEL int solve_pair(int i) {
    const V diagonal = V(t_(i, i)) - lambda_;
    const auto entry = [&](int r, int c) { return r == c ? diagonal : V(t_(i + r, i + c)); };
    int row = abs1(t_(i + 1, i)) > abs1(t_(i, i + 1)), col = 1 - row;
    if (abs1(diagonal) >= abs1(entry(row, col))) col = row;
    const V pivot = entry(row, col), beside = entry(row, 1 - col),
            multiplier = entry(1 - row, col) / pivot;
    V second = divide(x_[i + 1 - row] - multiplier * x_[i + row],
                      entry(1 - row, 1 - col) - multiplier * beside);
    const int shift_before = shift_;
    const V first = divide(x_[i + row] - beside * second, pivot);
    second = times_power_of_two(second, shift_ - shift_before);
    return eliminate_pair(i, col == 0 ? first : second, col == 0 ? second : first);
  }

  HYBRID_KERNEL int eliminate(int i, V value) {
    block_.sync_warp();
    for (int r = block_.lane(); r < i; r += Block::kLanes) x_[r] -= t_(r, i) * value;
    if (block_.lane() == 0) x_[i] = value;
    block_.sync_warp();
    return i;
  }

  HYBRID_KERNEL int eliminate_pair(int i, V first, V second) {
    block_.sync_warp();
    for (int r = block_.lane(); r < i; r += Block::kLanes)
      x_[r] -= t_(r, i) * first + t_(r, i + 1) * second;
    if (block_.lane() == 0) x_[i] = first, x_[i + 1] = second;
    block_.sync_warp();
    return i;
  }

  // An entry of the vector, after scaling the vector if the entry would be too large.
  //
  // Within a repeated eigenvalue that has a full eigenspace, both arguments are rounding noise.
  // Their quotient is then arbitrary, and zero keeps the vectors independent. But a graded matrix
  // has meaningful entries as small as that, so they count as noise only if the eigenvalues agree
  // to working precision, or once some such quotient has been suspiciously large.
  HYBRID_KERNEL V divide(V numerator, V gap) {
    const R resolution = max(kEpsilon<T> * abs1(lambda_), kNegligible<T>);
    if (abs1(numerator) <= noise_ * unit_ && abs1(gap) <= noise_) {
      if (abs1(gap) <= 16 * resolution || k_.ignore_noise) return V(0);
      if (abs1(numerator) > kTolerableGrowth * unit_ * abs1(gap)) amplified_noise_ = true;
    }
    if (abs1(gap) < resolution) gap = V(resolution);
    const int exponent = exponent_of(numerator) - exponent_of(gap);
    if (exponent > kLargestExponent) {
      block_.sync_warp();
      for (int r = block_.lane(); r < size_; r += Block::kLanes)
        x_[r] = times_power_of_two(x_[r], -exponent);
      block_.sync_warp();
      numerator = times_power_of_two(numerator, -exponent);
      unit_ = times_power_of_two(unit_, -exponent);
      shift_ -= exponent;
    }
    return numerator / gap;
  }

  const SolveTile<T>& k_;
  Block& block_;
  const Tile<T> t_;
  V* const x_;
  const int size_;
  const Index column_;
  const R noise_;
  V lambda_;
  R unit_;
  bool amplified_noise_ = false;
  // The power of two that the rows outside the tile have yet to get.
  int shift_ = 0;
};

template <class T>
template <class Block>
HYBRID_KERNEL void SolveTile<T>::operator()(Block& block) const {
  const int size = int(tile.size());
  const Range columns = Range{tile.begin, t.cols}.piece(block.index(), kVectorsPerBlock);
  SharedMemory shared(block);
  const Tile<T> diagonal_block{shared.take<T>(size * size), size};
  Complex<R>* const vectors = shared.take<Complex<R>>(0);
  for (int j = block.warp(); j < size; j += block.warps()) {
    for (int i = block.lane(); i < min(j + 2, size); i += Block::kLanes)
      diagonal_block(i, j) = t(tile.begin + i, tile.begin + j);
  }
  block.sync();
  for (Index j = columns.begin + block.warp(); j < columns.end; j += block.warps()) {
    Complex<R>* const rows = vectors + (j - columns.begin) * size;
    if (kIsComplex<T> || starts_pair<T>(t, t.rows, j)) {
      VectorInTile<T, Complex<R>, Block>(*this, block, diagonal_block, rows, j).solve();
    } else if (!starts_pair<T>(t, t.rows, j - 1)) {
      VectorInTile<T, T, Block>(*this, block, diagonal_block, reinterpret_cast<T*>(rows), j)
          .solve();
    }
  }
}
HYBRID_EXPORT_KERNEL(SolveTile)

}  // namespace hybrid
