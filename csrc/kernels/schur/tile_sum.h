// A tile in shared memory that gathers products.
#pragma once

#include "kernels/schur/cells.h"

namespace hybrid {

// sum, of m × n, is to take in the terms of left·right.
template <class T>
struct TileProduct {
  Tile<T> sum, left, right;
  int m, n, depth;
};

// A thread takes two rows and two columns. Neighbours share their rows, and every other thread of a
// warp its columns, which lets shared memory serve them together.
struct MultiplyByThreads {
  template <class Block, class T, class Term>
  HYBRID_KERNEL void operator()(Block& block, TileProduct<T> p, Term term) const {
    const int down = ceil_div(p.m, 2), across = round_up(ceil_div(p.n, 2), 2);
    HYBRID_NO_UNROLL
    for (unsigned task = block.thread(); task < unsigned(down * across); task += block.threads()) {
      const int top = task / 2 % down, left = task / 2 / down * 2 + task % 2;
      // A line that does not exist repeats another.
      const int rows[2] = {top, min(top + down, p.m - 1)};
      const int cols[2] = {min(left, p.n - 1), min(left + across, p.n - 1)};
      Cell<T> found = {};
      for (int k = 0; k < p.depth; ++k) {
        for_each_in_cell([&](int i, int j) {
          found(i, j) = term(p.left(rows[i], k), p.right(k, cols[j]), found(i, j));
        });
      }
      for_each_in_cell([&](int i, int j) {
        if (top + i * down < p.m && left + j * across < p.n) p.sum(rows[i], cols[j]) += found(i, j);
      });
    }
  }
};

template <class T, class Multiplier = MultiplyByThreads>
class TileSum {
 public:
  HYBRID_INLINE static Index shared_bytes(int room) { return 3 * shared_bytes_for<T>(area(room)); }

  // It starts as `home`, which has at most `room` rows and columns.
  template <class Block>
  HYBRID_KERNEL TileSum(Block& block, Matrix<T> home, int room) : home_(home), room_(room) {
    SharedMemory shared(block);
    const auto take = [&](int gap) { return Tile<T>{shared.take<T>(area(room)), room + gap}; };
    sum_ = take(kGap), left_ = take(kIsComplex<T> ? kGap / 2 : kGap), right_ = take(kGap);
    store(block, home, sum_, fetch(block, home));
  }

  // Takes in the terms of a·b. The next part of them is under way while one is multiplied.
  template <class Block, class Term>
  HYBRID_KERNEL void take(Block& block, In<T> a, In<T> b, Term term) const {
    const Range all{0, a.cols};
    Range part = all.piece(0, room_);
    Fetched of_a = fetch(block, a.col_block(part)), of_b = fetch(block, b.row_block(part));
    HYBRID_NO_UNROLL
    for (int next = 1; !part.empty(); ++next) {
      store(block, a.col_block(part), left_, of_a), store(block, b.row_block(part), right_, of_b);
      const int depth = int(part.size());
      part = all.piece(next, room_);
      of_a = fetch(block, a.col_block(part)), of_b = fetch(block, b.row_block(part));
      block.sync();
      Multiplier()(block,
                   TileProduct<T>{sum_, left_, right_, int(home_.rows), int(home_.cols), depth},
                   term);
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
  // A thread's first entries of a tile. On a GPU they are usually all that it has.
  static constexpr int kFetched = 4;
  struct Fetched {
    T entries[kFetched];
  };

  // Between columns. It spreads the few columns that a warp reads at once over the banks.
  static constexpr int kGap = 4;

  HYBRID_INLINE static int area(int room) { return (room + kGap) * room; }

  template <class Block, class Visit>
  HYBRID_KERNEL static void for_each_fetched(Block& block, In<T> from, Visit visit) {
    HYBRID_UNROLL
    for (int e = 0; e < kFetched; ++e) {
      const int i = block.lane(), j = block.warp() + e * block.warps();
      if (i < int(from.rows) && j < int(from.cols)) visit(e, i, j);
    }
  }

  template <class Block>
  HYBRID_KERNEL static Fetched fetch(Block& block, In<T> from) {
    Fetched fetched = {};
    for_each_fetched(block, from, [&](int e, int i, int j) { fetched.entries[e] = from(i, j); });
    return fetched;
  }

  // Copies the tile, of which some entries have been fetched.
  template <class Block>
  HYBRID_KERNEL static void store(Block& block, In<T> from, Tile<T> to, const Fetched& fetched) {
    for_each_fetched(block, from, [&](int e, int i, int j) { to(i, j) = fetched.entries[e]; });
    const int rows = int(from.rows), cols = int(from.cols), fetched_cols = kFetched * block.warps();
    if (rows <= Block::kLanes && cols <= fetched_cols) return;
    HYBRID_NO_UNROLL
    for (int j = block.warp(); j < cols; j += block.warps()) {
      const int first = block.lane() + (j < fetched_cols ? Block::kLanes : 0);
      HYBRID_NO_UNROLL
      for (int i = first; i < rows; i += Block::kLanes) to(i, j) = from(i, j);
    }
  }

  Matrix<T> home_;
  int room_;
  Tile<T> sum_, left_, right_;
};

}  // namespace hybrid
