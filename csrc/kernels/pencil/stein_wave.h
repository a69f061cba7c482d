// s·y − t·y·r = f for upper triangular s, t and r, in waves of tiles from the bottom left.
//
// An entry is what is left of f there, times its factor: 1/(sᵢᵢ − tᵢᵢ·rⱼⱼ), or whatever the caller
// would have in its place where that does not exist.
#pragma once

#include "kernels/schur/triangular_equations.h"

namespace hybrid {

// A block takes one unsolved tile of one member. It takes in the terms of the last wave's tiles,
// and then solves its tile if that is in this wave.
template <class T>
struct SteinWave {
  static constexpr int kThreads = 256;
  Batch<const T> s, t, r, factors;
  // y starts as f, and w as zero. A tile of w gathers the terms of y·r that are known.
  Batch<T> y, w;
  int tile, wave;

  HYBRID_INLINE int row_tiles() const { return ceil_div(int(y.rows), tile); }
  HYBRID_INLINE int col_tiles() const { return ceil_div(int(y.cols), tile); }
  HYBRID_INLINE int waves() const { return row_tiles() + col_tiles() - 1; }
  HYBRID_INLINE int tasks() const { return row_tiles() * min(col_tiles(), waves() - wave); }
  static Index shared_bytes(int tile) { return 2 * shared_bytes_for<T>(odd_stride(tile) * tile); }
  Grid grid() const {
    return {y.count * tasks(), min(ceil_div(tile * tile, 4), kThreads), shared_bytes(tile)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index member = block.index() / tasks();
    // Tile (p, q) is the p-th from the bottom, and in wave p + q.
    const int task = int(block.index() % tasks()), p = task % row_tiles();
    const int q = task / row_tiles() + max(wave - p, 0);
    const Range rows = rows_of(p), cols = cols_of(q);
    if (cols.empty()) return;
    const Range below = q < wave ? rows_of(wave - 1 - q) : Range{};
    const Range left = p < wave ? cols_of(wave - 1 - p) : Range{};
    const Matrix<T> all_y = y[member], all_w = w[member];
    const int height = int(rows.size()), width = int(cols.size());
    for_each_in_tile(block, height, width, [&](int local_i, int local_j) {
      const Index i = rows.begin + local_i, j = cols.begin + local_j;
      T from_below(0), from_left(0);
      for (Index k = below.begin; k < below.end; ++k)
        from_below += t[member](i, k) * all_w(k, j) - s[member](i, k) * all_y(k, j);
      for (Index k = left.begin; k < left.end; ++k)
        from_left = add_term(all_y(i, k), r[member](k, j), from_left);
      all_y(i, j) += from_below, all_w(i, j) += from_left;
    });
    if (p + q == wave) solve(block, member, rows, cols);
  }

 private:
  HYBRID_INLINE Range rows_of(int p) const {
    return Range{0, y.rows}.piece(row_tiles() - 1 - p, tile);
  }
  HYBRID_INLINE Range cols_of(int q) const { return Range{0, y.cols}.piece(q, tile); }

  // A column that has overflowed spoils no other that r does not join to it.
  HYBRID_INLINE static T add_term(T of_y, T of_r, T sum) {
    return of_r == T(0) ? sum : multiply_add(of_y, of_r, sum);
  }

  // The same again, entry by entry. Those of one diagonal are solved, and all that follow them
  // in their rows and columns take in their terms.
  template <class Block>
  HYBRID_KERNEL void solve(Block& block, Index member, Range rows, Range cols) const {
    const int height = int(rows.size()), width = int(cols.size());
    const Matrix<const T> own_s = s[member].block(rows, rows), own_t = t[member].block(rows, rows);
    const Matrix<const T> own_r = r[member].block(cols, cols),
                          factor = factors[member].block(rows, cols);
    const Matrix<T> home_y = y[member].block(rows, cols), home_w = w[member].block(rows, cols);
    SharedMemory shared(block);
    const Tile<T> x{shared.take<T>(odd_stride(tile) * tile), odd_stride(tile)};
    const Tile<T> product{shared.take<T>(odd_stride(tile) * tile), odd_stride(tile)};
    for_each_in_tile(block, height, width,
                     [&](int i, int j) { x(i, j) = home_y(i, j), product(i, j) = home_w(i, j); });
    HYBRID_NO_UNROLL
    for (int offset = height - 1; offset > -width; --offset) {
      // An entry stays with one thread, which alone writes it.
      for_each_in_tile(block, height, width, [&](int i, int j) {
        if (i - j > offset) return;
        const int under = j + offset + 1, before = i - offset - 1;
        if (under < height)
          x(i, j) += own_t(i, under) * product(under, j) - own_s(i, under) * x(under, j);
        if (before >= 0) product(i, j) = add_term(x(i, before), own_r(before, j), product(i, j));
        if (i - j < offset) return;
        x(i, j) = factor(i, j) * (x(i, j) + own_t(i, i) * product(i, j));
        product(i, j) = add_term(x(i, j), own_r(j, j), product(i, j));
      });
      block.sync();
    }
    for_each_in_tile(block, height, width,
                     [&](int i, int j) { home_y(i, j) = x(i, j), home_w(i, j) = product(i, j); });
  }
};
HYBRID_EXPORT_KERNEL(SteinWave)

}  // namespace hybrid
