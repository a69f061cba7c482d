// Applies the transforms of diagonal windows to the rows and columns outside them, in place.
//
// A GEMM per window would need a copy back, and some tens of thousands of calls in a large solve.
#pragma once

#include "kernels/common/block.h"

namespace hybrid {

struct Window {
  std::int32_t begin, size;

  HYBRID_INLINE Range rows() const { return {begin, begin + size}; }
};

// Rows or columns that a transform U mixes entry by entry: line ← line·U, or line·conj(U).
template <class T>
struct Lines {
  T* data;
  Index count, line_stride, entry_stride;
  bool conjugate;

  HYBRID_INLINE T& operator()(Index line, int entry) const {
    return data[line * line_stride + entry * entry_stride];
  }
};

template <class T>
struct UpdateWindows {
  static constexpr int kThreads = 256;
  static constexpr int kMostWindows = 96;
  static constexpr int kLinesPerBlock = 32;

  // The windows' rows of `left` are multiplied by Uᴴ, and their columns of `right` by U.
  Matrix<T> left, right;
  // The windows are disjoint, and only what lies right of or above each is updated. Otherwise they
  // are applied in order, to all of `left` and `right`.
  bool beside_diagonal;
  Batch<const T> transforms;
  Window windows[kMostWindows];

  // What a window changes of `left` and of `right`.
  HYBRID_INLINE Range columns_of(Window window) const {
    return {beside_diagonal ? window.rows().end : 0, left.cols};
  }
  HYBRID_INLINE Range rows_of(Window window) const {
    return {0, beside_diagonal ? min(right.rows, window.begin) : right.rows};
  }

  int largest_window() const {
    int size = 0;
    for (Index i = 0; i < transforms.count; ++i) size = max(size, windows[i].size);
    return size;
  }
  // A block takes one strip of lines: of one window if they are disjoint, and else of all.
  HYBRID_INLINE Index strips(int width) const {
    return ceil_div(left.cols, width) + ceil_div(right.rows, width);
  }
  Index block_count(int width) const {
    return strips(width) * (beside_diagonal ? transforms.count : 1);
  }
  HYBRID_INLINE Range windows_of(Index block, int width) const {
    const Index own = block / strips(width);
    return beside_diagonal ? Range{own, own + 1} : Range{0, transforms.count};
  }
  HYBRID_INLINE Lines<T> lines_of(Index block, int width, Window window) const {
    const Index strip = block % strips(width), left_strips = ceil_div(left.cols, width);
    if (strip < left_strips) {
      const Range cols = columns_of(window).piece(strip, width);
      return {left.block(window.rows(), cols).data, cols.size(), left.stride, 1, true};
    }
    const Range rows = rows_of(window).piece(strip - left_strips, width);
    return {right.block(rows, window.rows()).data, rows.size(), 1, right.stride, false};
  }

  static Index shared_bytes(int size) {
    return shared_bytes_for<T>(odd_stride(kLinesPerBlock) * size);
  }
  Grid grid() const {
    return {block_count(kLinesPerBlock), kThreads, shared_bytes(largest_window())};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Tile<T> old{SharedMemory(block).take<T>(0), odd_stride(kLinesPerBlock)};
    const Range mine = windows_of(block.index(), kLinesPerBlock);
    for (Index i = mine.begin; i < mine.end; ++i) {
      const Lines<T> lines = lines_of(block.index(), kLinesPerBlock, windows[i]);
      const int count = int(lines.count), size = windows[i].size;
      for (int k = block.thread(); k < count * size; k += block.threads()) {
        const int line = lines.conjugate ? k / size : k % count,
                  entry = lines.conjugate ? k % size : k / count;
        old(line, entry) = lines.conjugate ? conj(lines(line, entry)) : lines(line, entry);
      }
      block.sync();
      multiply(block, old, transforms[i].top_left(size, size), lines);
      block.sync();
    }
  }

 private:
  template <class Block>
  HYBRID_KERNEL static void multiply(Block& block, Tile<T> old, Matrix<const T> u, Lines<T> lines) {
    constexpr int kEntries = 4;
    const int count = int(lines.count), size = int(u.rows);
    for (int task = block.thread(); task < count * ceil_div(size, kEntries);
         task += block.threads()) {
      const int line = task % count, first = task / count * kEntries;
      T sums[kEntries] = {};
      for (int k = 0; k < size; ++k) {
        HYBRID_UNROLL
        for (int e = 0; e < kEntries; ++e)
          sums[e] = multiply_add(old(line, k), u(k, min(first + e, size - 1)), sums[e]);
      }
      HYBRID_UNROLL
      for (int e = 0; e < kEntries; ++e) {
        if (first + e < size) lines(line, first + e) = lines.conjugate ? conj(sums[e]) : sums[e];
      }
    }
  }
};
HYBRID_EXPORT_KERNEL(UpdateWindows)

}  // namespace hybrid
