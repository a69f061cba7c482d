// The frame of kernels that treat each entry of a matrix on its own.
#pragma once

#include "device/kernel.h"

namespace hybrid {

// A block takes this many rows of as many columns as make up about this many entries.
inline constexpr Index kEntriesPerBlock = 2048;

HYBRID_INLINE Index columns_per_block(Index rows) {
  return max(kEntriesPerBlock / max(rows, 1), 1);
}

inline Grid entrywise_grid(Index rows, Index cols) {
  return {ceil_div(rows, kEntriesPerBlock) * ceil_div(cols, columns_per_block(rows)), 256};
}

// Calls visit(i, j) for this block's share of an entrywise_grid(rows, cols).
template <class Block, class Visit>
HYBRID_KERNEL void for_each_entry(Block& block, Index rows, Index cols, Visit visit) {
  const Index pieces = ceil_div(rows, kEntriesPerBlock);
  const Range my_rows = Range{0, rows}.piece(block.index() % pieces, kEntriesPerBlock);
  const Range my_cols = Range{0, cols}.piece(block.index() / pieces, columns_per_block(rows));
  for (Index j = my_cols.begin; j < my_cols.end; ++j) {
    for (Index i = my_rows.begin + block.thread(); i < my_rows.end; i += block.threads())
      visit(i, j);
  }
}

}  // namespace hybrid
