// Eigenvectors of a Schur form, one row tile of all of them at a time.
//
// For a real form, a pair's two columns hold the real and imaginary parts of its first vector.
#pragma once

#include "kernels/eig/substitution.h"

namespace hybrid {

template <class T>
HYBRID_INLINE Noise<Real<T>> noise_of(Real<T> frobenius_squared) {
  return {4 * kEpsilon<T> * std::sqrt(frobenius_squared), 0};
}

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
    const Index j = block.index();
    Real<T> sum = 0;
    for (Index i = block.thread(); i < t.rows; i += block.threads()) {
      sum += noise ? column_squares[i] : abs_squared(t(i, j));
    }
    sum = reduce_block(block, sum, Sum());
    if (block.thread() != 0) return;
    if (noise) {
      *noise = noise_of<T>(sum);
    } else {
      column_squares[j] = sum;
    }
  }
};
HYBRID_EXPORT_MERGING_KERNEL(MeasureNoise)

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
  // Each vector's Substitution::unit.
  R* units;
  Noise<R>* noise;
  bool second_pass;

  static Index shared_bytes(int size) {
    return shared_bytes_for<T>(size * size) + shared_bytes_for<T>(size * (kVectorsPerBlock + 1));
  }
  Grid grid() const {
    // A pair keeps one warp busy. An idle one beside it counts only once the device is full.
    constexpr Index kVectorsThatFill = 2048;
    const Index vectors = t.cols - tile.begin;
    const bool in_pairs = !kIsComplex<T> && vectors > kVectorsThatFill;
    return {ceil_div(vectors, kVectorsPerBlock), in_pairs ? kThreads / 2 : kThreads,
            shared_bytes(int(tile.size()))};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int size = int(tile.size());
    const Range columns = Range{tile.begin, t.cols}.piece(block.index(), kVectorsPerBlock);
    SharedMemory shared(block);
    const Tile<T> diagonal_block{shared.take<T>(size * size), size};
    T* const vectors = shared.take<T>(0);
    for (int j = block.warp(); j < size; j += block.warps()) {
      for (int i = block.lane(); i < min(j + 2, size); i += Block::kLanes)
        diagonal_block(i, j) = t(tile.begin + i, tile.begin + j);
    }
    block.sync();
    WarpTeam<Block> warp{block};
    const Range own = columns.piece(block.warp(), ceil_div(kVectorsPerBlock, block.warps()));
    for (Index j = own.begin; j < own.end; ++j) {
      T* const rows = vectors + (j - columns.begin) * size;
      if (kIsComplex<T> || starts_pair<T>(t, t.rows, j)) {
        solve_vector<Complex<R>>(warp, diagonal_block, rows, j);
      } else if (!starts_pair<T>(t, t.rows, j - 1)) {
        solve_vector<T>(warp, diagonal_block, rows, j);
      }
    }
  }

 private:
  template <class V, class Team>
  HYBRID_KERNEL void solve_vector(Team& team, Tile<T> diagonal_block, T* memory, Index j) const {
    const int size = int(tile.size()), first = int(tile.begin);
    const VectorView<T, V> whole{&x(0, j), 1, int(x.stride)}, rows{memory, 1, size};
    share_out(team, 0, size, [&](int i) { rows.set(i, whole[first + i]); });
    Substitution<T, V, Team, Tile<T>> substitution(team, diagonal_block, rows, size,
                                                   eigenvalue_at<T>(t, t.rows, j),
                                                   {noise->level, second_pass});
    const int end = int(min(j, tile.end) - tile.begin);
    if (end == size) substitution.unit = units[j];
    team.sync();
    if (end < size) substitution.start(end);
    substitution.solve_above(end);

    if (substitution.shift != 0) {
      share_out(team, 0, int(min(j + 2, t.rows)),
                [&](int i) { whole.set(i, times_power_of_two(whole[i], substitution.shift)); });
      team.sync();
    }
    share_out(team, 0, size, [&](int i) { whole.set(first + i, rows[i]); });
    if (team.thread() != 0) return;
    units[j] = substitution.unit;
    if (substitution.amplified_noise) team.block.atomic_max(&noise->amplified, 1);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(SolveTile)

}  // namespace hybrid
