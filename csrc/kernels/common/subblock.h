// Parts of a block that can stand in for a whole one, so that one routine serves a block, a warp or
// a thread. A Team has thread(), threads() and sync(), and can be given to reduce_block.
#pragma once

#include "kernels/common/block.h"

namespace hybrid {

struct ThreadTeam {
  HYBRID_KERNEL static constexpr int thread() { return 0; }
  HYBRID_KERNEL static constexpr int threads() { return 1; }
  HYBRID_KERNEL static void sync() {}
};

template <class T, class Combine>
HYBRID_KERNEL T reduce_block(ThreadTeam&, T value, Combine) {
  return value;
}

template <class Block>
struct WarpTeam {
  Block& block;

  HYBRID_KERNEL int thread() const { return block.lane(); }
  HYBRID_KERNEL static constexpr int threads() { return Block::kLanes; }
  HYBRID_KERNEL void sync() const { block.sync_warp(); }
};

template <class Block, class T, class Combine>
HYBRID_KERNEL T reduce_block(WarpTeam<Block>& team, T value, Combine combine) {
  team.sync();
  return reduce_warp(team.block, value, combine);
}

// Calls visit(i) for this thread's share of [begin, end).
template <class Team, class Visit>
HYBRID_KERNEL void share_out(Team& team, int begin, int end, Visit visit) {
  HYBRID_NO_UNROLL
  for (int i = begin + team.thread(); i < end; i += team.threads()) visit(i);
}

}  // namespace hybrid
