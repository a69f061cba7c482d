// Moves the deflation window between the device and pinned memory.
#pragma once

#include "kernels/schur/qr_policy.h"

namespace hybrid {

template <class T>
struct WindowHeader {
  // The entry left of the window's first row.
  T coupling;
  // The first row of the lowest unreduced block that starts among the searched rows.
  int top;
};

// Block 0 sets the negligible subdiagonal entries of the searched rows to zero and writes the
// header. Each other block copies a column.
template <class T>
struct FetchWindow {
  static constexpr int kThreads = 1024;
  Matrix<T> h;
  // The first searched row starts a block. No bulge lies in these rows.
  Range searched, window;
  Matrix<T> copy;
  WindowHeader<T>* header;

  // Only launches with as many threads can merge, so there are few choices.
  Grid grid() const { return {1 + window.size(), h.rows > kThreads ? kThreads : 128}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    if (block.index() > 0) {
      const Index j = block.index() - 1;
      for (Index i = block.thread(); i < window.size(); i += block.threads())
        copy(i, j) = h(window.begin + i, window.begin + j);
      return;
    }
    int top = int(searched.begin);
    for (Index k = searched.begin + 1 + block.thread(); k < searched.end; k += block.threads()) {
      if (is_negligible_subdiagonal<T>(h, k)) h(k, k - 1) = T(0), top = int(k);
    }
    top = reduce_block(block, top, Maximum());
    if (block.thread() == 0)
      *header = {window.begin > 0 ? h(window.begin, window.begin - 1) : T(0), top};
  }
};
HYBRID_EXPORT_MERGING_KERNEL(FetchWindow)

// Each block stores a column of the window and one of its transform.
template <class T>
struct StoreWindow {
  static constexpr int kThreads = 128;
  Matrix<T> h;
  Range window;
  T coupling;
  Matrix<const T> new_window, new_transform;
  Matrix<T> transform;

  Grid grid() const { return {window.size()}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index j = block.index();
    if (j == 0 && block.thread() == 0 && window.begin > 0)
      h(window.begin, window.begin - 1) = coupling;
    for (Index i = block.thread(); i < window.size(); i += block.threads()) {
      const T entry = new_window(i, j), factor = new_transform(i, j);
      h(window.begin + i, window.begin + j) = entry;
      transform(i, j) = factor;
    }
  }
};
HYBRID_EXPORT_MERGING_KERNEL(StoreWindow)

}  // namespace hybrid
