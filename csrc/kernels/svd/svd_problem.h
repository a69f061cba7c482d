// What the kernels and stages of the SVD share.
#pragma once

#include "kernels/common/reflector.h"

namespace hybrid {

// Stages see a matrix whose largest entry has this exponent. It is as high as reflectors allow, and
// low enough that LAPACK does not scale again.
template <class T>
inline constexpr int kSvdExponent = kLargestEntryExponent<T> - 3;

struct Scaling {
  int exponent;  // the true matrix is 2^exponent times the stored one
  int finite;
};

// Scaled matrices with no more columns than rows, which may be overwritten, and where their
// decompositions a = left·diag(values)·rightᴴ go. Vectors that are not wanted have no rows.
template <class T>
struct TallSvds {
  Batch<T> a;
  const Scaling* scalings;
  Batch<Real<T>> values;
  Batch<T> left, right;

  HYBRID_INLINE bool wants_vectors() const { return right.rows > 0; }
};

// The share of `values` that come before number j in descending order, of those from `first` on in
// steps of `step`.
template <class Value>
HYBRID_INLINE int count_larger(Value value, int count, int j, int first = 0, int step = 1) {
  const auto mine = value(j);
  int larger = 0;
  for (int i = first; i < count; i += step) larger += i < j ? value(i) >= mine : value(i) > mine;
  return larger;
}

}  // namespace hybrid
