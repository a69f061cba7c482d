// Kernels of the route that takes one pencil through the Schur form of b⁻¹·a.
#pragma once

#include "kernels/pencil/lines.h"

namespace hybrid {

// Which line of a source each line of a result is.
struct LineOrder {
  // Counting from one, as pivoted QR gives them. Null for the natural order.
  const std::int32_t* pivots = nullptr;
  bool reversed = false;

  HYBRID_INLINE int operator()(int line, Index count) const {
    if (reversed) line = int(count) - 1 - line;
    return pivots ? pivots[line] - 1 : line;
  }
};

// Copies a matrix or its adjoint to another, with its rows and columns in some order.
template <class T>
struct Rearrange {
  static constexpr int kThreads = kLineThreads;
  Matrix<const T> from;
  Matrix<T> to;
  LineOrder rows, columns;
  bool adjoint = false, upper_triangle = false;

  Grid grid() const { return line_grid(1, to.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_line(block, 1, to.cols, [&](auto& warp, Index, int j) {
      const int column = columns(j, to.cols);
      share_out(warp, 0, int(to.rows), [&](int i) {
        const int row = rows(i, to.rows);
        const T entry = adjoint ? conj(from(column, row)) : from(row, column);
        to(i, j) = upper_triangle && i > j ? T(0) : entry;
      });
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(Rearrange)

// (s, t) ← (cosine·s − sine·t, cosine·t + sine·s), which moves the eigenvalues but no vector.
template <class T>
struct TurnPencil {
  static constexpr int kThreads = kLineThreads;
  Matrix<T> s, t;
  Real<T> cosine, sine;

  Grid grid() const { return line_grid(1, s.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_line(block, 1, s.cols, [&](auto& warp, Index, int j) {
      share_out(warp, 0, int(s.rows), [&](int i) {
        const T x = s(i, j), y = t(i, j);
        s(i, j) = cosine * x - sine * y, t(i, j) = cosine * y + sine * x;
      });
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(TurnPencil)

// The sum of squares of each column. Given heights, only of the part below those, which is dropped.
template <class T>
struct WeighColumns {
  using R = Real<T>;
  static constexpr int kThreads = kLineThreads;
  Matrix<T> a;
  const int* heights;
  R* squares;

  Grid grid() const { return line_grid(1, a.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_line(block, 1, a.cols, [&](auto& warp, Index, int j) {
      R sum = 0;
      share_out(warp, heights ? heights[j] : 0, int(a.rows), [&](int i) {
        sum += abs_squared(a(i, j));
        if (heights) a(i, j) = T(0);
      });
      sum = reduce_block(warp, sum, Sum());
      if (warp.thread() == 0) squares[j] = sum;
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(WeighColumns)

// x ← r⁻¹·x for a small upper triangular r, a thread for each column.
template <class T>
struct DivideByTriangle {
  static constexpr int kThreads = 64;
  static constexpr int kLargestOrder = 32;
  Matrix<const T> r;
  Matrix<T> x;

  Grid grid() const {
    return {ceil_div(x.cols, kThreads), kThreads, shared_bytes_for<T>(kThreads * kLargestOrder)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range columns = Range{0, x.cols}.piece(block.index(), kThreads);
    const Tile<T> solved{SharedMemory(block).take<T>(0), kThreads};
    const int order = int(r.rows);
    share_out(block, 0, int(columns.size()), [&](int own) {
      T* const column = &x(0, columns.begin + own);
      for (int i = 0; i < order; ++i) solved(own, i) = column[i];
      for (int i = order - 1; i >= 0; --i) {
        T rest = solved(own, i);
        for (int k = i + 1; k < order; ++k) rest = multiply_add(-r(i, k), solved(own, k), rest);
        column[i] = solved(own, i) = rest / r(i, i);
      }
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(DivideByTriangle)

}  // namespace hybrid
