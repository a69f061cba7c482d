// A block as teams of a few lanes, for many short sums at once.
#pragma once

#include "kernels/common/block.h"

namespace hybrid {

template <class Block>
struct LaneTeams {
  static constexpr int kSize = min(Block::kLanes, 16);
  Block& block;

  HYBRID_KERNEL int place() const { return unsigned(block.thread()) % kSize; }

  // Gives each task of [begin, end) to a team. Whole warps call visit(task, whether it exists).
  template <class Visit>
  HYBRID_KERNEL void each(int begin, int end, Visit visit) const {
    const int own = unsigned(block.lane()) / kSize;
    HYBRID_NO_UNROLL
    for (int task = begin + block.warp() * (Block::kLanes / kSize); task < end;
         task += unsigned(block.threads()) / kSize) {
      visit(task + own, task + own < end);
    }
  }

  // Calls visit(i) for this lane's share of [begin, end), kAtOnce of them without a branch.
  template <int kAtOnce, class Visit>
  HYBRID_KERNEL void share(int begin, int end, Visit visit) const {
    HYBRID_NO_UNROLL
    for (int first = begin + place(); first < end; first += kAtOnce * kSize) {
      HYBRID_UNROLL
      for (int i = 0; i < kAtOnce * kSize; i += kSize) {
        if (first + i < end) visit(first + i);
      }
    }
  }

  // Replaces each value by its sum over the team.
  template <class... Values>
  HYBRID_KERNEL void add(Values&... values) const {
    HYBRID_UNROLL
    for (int mask = kSize / 2; mask > 0; mask /= 2)
      ((values += shuffle_xor(block, values, mask)), ...);
  }
};

}  // namespace hybrid
