// A tile in shared memory that gathers products.
#pragma once

#include "kernels/schur/cells.h"

namespace hybrid {

template <class T>
class TileSum {
 public:
  HYBRID_INLINE static Index shared_bytes(int room) { return 3 * shared_bytes_for<T>(area(room)); }

  // It starts as `home`, which has at most `room` rows and columns.
  template <class Block>
  HYBRID_KERNEL TileSum(Block& block, Matrix<T> home, int room) : home_(home), room_(room) {
    SharedMemory shared(block);
    const auto take = [&] { return Tile<T>{shared.take<T>(area(room)), odd_stride(room)}; };
    sum_ = take(), left_ = take(), right_ = take();
    stage<1>(block, {home}, {sum_});
  }

  // Takes in the terms of a·b.
  template <class Block, class Term>
  HYBRID_KERNEL void take(Block& block, In<T> a, In<T> b, Term term) const {
    const int m = int(home_.rows), n = int(home_.cols);
    const int down = ceil_div(m, 2), across = ceil_div(n, 2);
    HYBRID_NO_UNROLL
    for (Index first = 0; first < a.cols; first += room_) {
      const Range part{first, min(first + room_, a.cols)};
      stage<2>(block, {a.col_block(part), b.row_block(part)}, {left_, right_});
      block.sync();
      HYBRID_NO_UNROLL
      for (int task = block.thread(); task < down * across; task += block.threads()) {
        // Neighbouring threads take neighbouring rows. A line that does not exist repeats another.
        const int top = task % down, left = task / down;
        const int rows[2] = {top, min(top + down, m - 1)};
        const int cols[2] = {left, min(left + across, n - 1)};
        Cell<T> found = {};
        for (int k = 0, depth = int(part.size()); k < depth; ++k) {
          for_each_in_cell([&](int i, int j) {
            found(i, j) = term(left_(rows[i], k), right_(k, cols[j]), found(i, j));
          });
        }
        for_each_in_cell([&](int i, int j) {
          if (top + i * down < m && left + j * across < n) sum_(rows[i], cols[j]) += found(i, j);
        });
      }
      block.sync();
    }
  }

  // Writes it home, and frees the shared memory.
  template <class Block>
  HYBRID_KERNEL void finish(Block& block) const {
    for (int j = block.warp(); j < int(home_.cols); j += block.warps()) {
      HYBRID_NO_UNROLL
      for (int i = block.lane(); i < int(home_.rows); i += Block::kLanes) home_(i, j) = sum_(i, j);
    }
    block.sync();
  }

 private:
  HYBRID_INLINE static int area(int room) { return odd_stride(room) * room; }

  // A thread has several loads under way before it stores any, so that it waits for memory once.
  template <int kTiles, class Block>
  HYBRID_KERNEL void stage(Block& block, const Matrix<const T> (&from)[kTiles],
                           const Tile<T> (&to)[kTiles]) const {
    constexpr int kColumns = 4;
    HYBRID_NO_UNROLL
    for (int first = block.warp(); first < room_; first += kColumns * block.warps()) {
      HYBRID_NO_UNROLL
      for (int i = block.lane(); i < room_; i += Block::kLanes) {
        const auto each_entry = [&](auto visit) {
          HYBRID_UNROLL
          for (int e = 0; e < kTiles * kColumns; ++e) {
            const int tile = e / kColumns, j = first + e % kColumns * block.warps();
            if (i < int(from[tile].rows) && j < int(from[tile].cols)) visit(e, tile, j);
          }
        };
        T entries[kTiles * kColumns] = {};
        each_entry([&](int e, int tile, int j) { entries[e] = from[tile](i, j); });
        each_entry([&](int e, int tile, int j) { to[tile](i, j) = entries[e]; });
      }
    }
  }

  Matrix<T> home_;
  int room_;
  Tile<T> sum_, left_, right_;
};

}  // namespace hybrid
