// The kernels through which the multishift iteration sees a matrix's grading, and ends a stall.
#pragma once

#include "kernels/schur/grading.h"
#include "kernels/schur/qr_policy.h"

namespace hybrid {

struct RowShape {
  int level, lean;
};

template <class T>
struct MeasureRows {
  static constexpr int kThreads = 256;
  Matrix<const T> h;
  RowShape* shapes;

  Grid grid() const { return {ceil_div(h.rows, kThreads)}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range mine = Range{0, h.rows}.piece(block.index(), kThreads);
    share_out(block, int(mine.begin), int(mine.end), [&](int k) {
      shapes[k] = {level_of_row(h, k, 0, int(h.rows)), k > 0 ? lean_of_row(h, k) : 0};
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(MeasureRows)

// No bulge lies in h.
template <class T>
struct CutWeakestLink {
  static constexpr int kThreads = 1024;
  Matrix<T> h;

  Grid grid() const { return {}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int row = weakest_link<T>(block, h, 0, int(h.rows));
    if (row > 0 && block.thread() == 0) h(row, row - 1) = T(0);
  }
};
HYBRID_EXPORT_KERNEL(CutWeakestLink)

}  // namespace hybrid
