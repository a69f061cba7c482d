// Typed views of host or device memory. Matrices are column-major; no view owns its data.
#pragma once

#include "device/scalar.h"

namespace hybrid {

// The half-open interval [begin, end).
struct Range {
  Index begin = 0, end = 0;

  HYBRID_INLINE Index size() const { return end - begin; }
  HYBRID_INLINE bool empty() const { return end <= begin; }
  HYBRID_INLINE bool contains(Index i) const { return begin <= i && i < end; }
  // Piece number `i` when the range is cut into pieces of `width`. It may be short or empty.
  HYBRID_INLINE Range piece(Index i, Index width) const {
    return {min(begin + i * width, end), min(begin + (i + 1) * width, end)};
  }
};

// Iterates over the pieces of a range: `for (Range cols : blocks(active, width))`.
class blocks {
 public:
  blocks(Range range, Index width) : rest_(range), width_(width) {}
  blocks begin() const { return *this; }
  blocks end() const { return *this; }
  bool operator!=(const blocks&) const { return !rest_.empty(); }
  void operator++() { rest_.begin += width_; }
  Range operator*() const { return rest_.piece(0, width_); }

 private:
  Range rest_;
  Index width_;
};

template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0, cols = 0;
  Index stride = 1;  // between columns

  HYBRID_INLINE T& operator()(Index i, Index j) const { return data[i + j * stride]; }
  HYBRID_INLINE bool empty() const { return rows <= 0 || cols <= 0; }
  HYBRID_INLINE Matrix block(Range r, Range c) const {
    return {data + r.begin + c.begin * stride, r.size(), c.size(), stride};
  }
  HYBRID_INLINE Matrix row_block(Range r) const { return block(r, {0, cols}); }
  HYBRID_INLINE Matrix col_block(Range c) const { return block({0, rows}, c); }
  HYBRID_INLINE Matrix col(Index j) const { return col_block({j, j + 1}); }
  HYBRID_INLINE Matrix top_left(Index r, Index c) const { return {data, r, c, stride}; }
  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  HYBRID_INLINE operator Matrix<U>() const {
    return {data, rows, cols, stride};
  }
};

// A read-only matrix parameter, to which a Matrix<T> converts.
template <class T>
using In = Exactly<Matrix<const T>>;

template <class T>
HYBRID_INLINE Matrix<T> dense(T* data, Index rows, Index cols = 1) {
  return {data, rows, cols, max(rows, 1)};
}

// Dense matrices of one shape, one after another, as XLA lays out a batch.
template <class T>
struct Batch {
  T* data = nullptr;
  Index count = 0, rows = 0, cols = 0;

  HYBRID_INLINE Matrix<T> operator[](Index i) const {
    return dense(data + i * rows * cols, rows, cols);
  }
  HYBRID_INLINE Batch slice(Range r) const {
    return {data + r.begin * rows * cols, r.size(), rows, cols};
  }
  // One column for each member.
  HYBRID_INLINE Matrix<T> flat() const { return dense(data, rows * cols, count); }
  template <class U, class = std::enable_if_t<std::is_same_v<U, const T>>>
  HYBRID_INLINE operator Batch<U>() const {
    return {data, count, rows, cols};
  }
};

template <class T>
Batch<T> batch_of_one(Matrix<T> dense_matrix) {
  return {dense_matrix.data, 1, dense_matrix.rows, dense_matrix.cols};
}

}  // namespace hybrid
