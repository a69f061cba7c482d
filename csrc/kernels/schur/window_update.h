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
  int count, size;
  Index line_stride, entry_stride;
  bool conjugate;

  HYBRID_INLINE T& operator()(Index line, int entry) const {
    return data[line * line_stride + entry * entry_stride];
  }
};

template <class T>
struct UpdateWindows {
  static constexpr int kThreads = 256;
  static constexpr int kMostWindows = 64;
  static constexpr int kLinesPerBlock = 32;

  // The windows' rows of `left` are multiplied by Uᴴ, and their columns of `right` by U.
  Matrix<T> left, right;
  // Of `left`, only the columns from here on that lie right of the window change.
  Index first_column;
  // Whether, of `right`, only the rows above the window do.
  bool above_window;
  Batch<const T> transforms;
  // They are disjoint.
  Window windows[kMostWindows];

  const void* end_of_list() const { return windows + transforms.count; }

  // What a window changes of `left` and of `right`.
  HYBRID_INLINE Range columns_of(Window window) const {
    return {max(window.rows().end, first_column), left.cols};
  }
  HYBRID_INLINE Range rows_of(Window window) const {
    return {0, above_window ? min(right.rows, window.begin) : right.rows};
  }

  int largest_window() const {
    int size = 0;
    for (Index i = 0; i < transforms.count; ++i) size = max(size, windows[i].size);
    return size;
  }
  Index line_count() const {
    Index count = 0;
    for (Index i = 0; i < transforms.count; ++i)
      count += max(columns_of(windows[i]).size(), 0) + rows_of(windows[i]).size();
    return count;
  }
  // A block takes up to `width` lines of one window: first the columns, then the rows.
  HYBRID_INLINE int left_blocks(Window window, int width) const {
    return ceil_div(max(int(columns_of(window).size()), 0), width);
  }
  HYBRID_INLINE int blocks_of(Window window, int width) const {
    return left_blocks(window, width) + ceil_div(int(rows_of(window).size()), width);
  }
  int block_count(int width) const {
    int count = 0;
    for (Index i = 0; i < transforms.count; ++i) count += blocks_of(windows[i], width);
    return count;
  }
  HYBRID_INLINE Lines<T> lines_of(Window window, int block, int width) const {
    const int right_block = block - left_blocks(window, width);
    if (right_block < 0) {
      const Range cols = columns_of(window).piece(block, width);
      return {left.block(window.rows(), cols).data,
              int(cols.size()),
              window.size,
              left.stride,
              1,
              true};
    }
    const Range rows = rows_of(window).piece(right_block, width);
    return {right.block(rows, window.rows()).data,
            int(rows.size()),
            window.size,
            1,
            right.stride,
            false};
  }

  struct Task {
    Lines<T> lines;
    Matrix<const T> transform;
  };
  // What the block with this number does. Past the last one, it has no lines.
  template <class Block>
  HYBRID_KERNEL Task task_of(Block& block, int number, int width) const {
    const int count = int(transforms.count);
    HYBRID_NO_UNROLL
    for (int first = 0; first < count; first += Block::kLanes) {
      const int own = first + block.lane();
      const int own_blocks = own < count ? blocks_of(windows[own], width) : 0;
      HYBRID_NO_UNROLL
      for (int i = first; i < min(first + Block::kLanes, count); ++i) {
        const int blocks = block.shuffle(own_blocks, i - first);
        if (number < blocks) return {lines_of(windows[i], number, width), transforms[i]};
        number -= blocks;
      }
    }
    return {};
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
    const Task task = task_of(block, int(block.index()), kLinesPerBlock);
    const Lines<T> lines = task.lines;
    for (int k = block.thread(); k < lines.count * lines.size; k += block.threads()) {
      const int line = lines.conjugate ? k / lines.size : k % lines.count;
      const int entry = lines.conjugate ? k % lines.size : k / lines.count;
      old(line, entry) = lines.conjugate ? conj(lines(line, entry)) : lines(line, entry);
    }
    block.sync();
    multiply(block, old, task.transform, lines);
  }

 private:
  template <class Block>
  HYBRID_KERNEL static void multiply(Block& block, Tile<T> old, Matrix<const T> u, Lines<T> lines) {
    constexpr int kEntries = 4;
    const int count = lines.count, size = lines.size;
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
HYBRID_EXPORT_MERGING_KERNEL(UpdateWindows)

}  // namespace hybrid
