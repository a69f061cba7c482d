// The frame of kernels that give a warp to each row or column of each member of a batch.
#pragma once

#include "kernels/common/subblock.h"

namespace hybrid {

inline constexpr int kLinesInBlock = 8;
inline constexpr int kLineThreads = 256;

inline Grid line_grid(Index members, Index lines) {
  return {ceil_div(members * lines, kLinesInBlock), kLineThreads};
}

// Calls visit(warp, member, line) for this block's share of a line_grid(members, lines).
template <class Block, class Visit>
HYBRID_KERNEL void for_each_line(Block& block, Index members, Index lines, Visit visit) {
  WarpTeam<Block> warp{block};
  const Range mine = Range{0, members * lines}.piece(block.index(), kLinesInBlock);
  HYBRID_NO_UNROLL
  for (Index k = mine.begin + block.warp(); k < mine.end; k += block.warps())
    visit(warp, k / lines, int(k % lines));
}

// c = a·b, where one factor may be taken as its adjoint. For matrices too small to repay a GEMM.
template <class T>
struct MultiplyEach {
  static constexpr int kThreads = kLineThreads;
  Batch<const T> a, b;
  bool adjoint_a, adjoint_b;
  Batch<T> c;

  Grid grid() const { return line_grid(c.count, c.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(c.rows);
    for_each_line(block, c.count, n, [&](auto& warp, Index member, int j) {
      const Tile<const T> x{a[member].data, n}, y{b[member].data, n};
      share_out(warp, 0, n, [&](int i) {
        T sum(0);
        for (int k = 0; k < n; ++k) {
          sum = multiply_add(adjoint_a ? conj(x(k, i)) : x(i, k),
                             adjoint_b ? conj(y(j, k)) : y(k, j), sum);
        }
        c[member](i, j) = sum;
      });
    });
  }
};
HYBRID_EXPORT_KERNEL(MultiplyEach)

}  // namespace hybrid
