// A batch of small eigenproblems, a warp for each, in shared memory.
#pragma once

#include "kernels/common/fused_eig.h"

namespace hybrid {

template <class T>
struct EigByWarp {
  // A bound on registers, so that several blocks fit a multiprocessor.
  static constexpr int kThreads = sizeof(T) > 8 ? 512 : 768;
  static constexpr int kMostMatricesPerBlock = 12;
  EigProblem<T> problem;
  int matrices_per_block;

  Grid grid(int lanes) const {
    return {ceil_div(problem.a.count, matrices_per_block), matrices_per_block * lanes,
            shared_bytes_for<T>(matrices_per_block * FusedLayout<T>(problem).size())};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const FusedLayout<T> layout(problem);
    const Range members = Range{0, problem.a.count}.piece(block.index(), matrices_per_block);
    T* const small = SharedMemory(block).take<T>(0) + block.warp() * layout.size();
    T* const h = small + layout.small_size();
    WarpTeam<Block> warp{block};
    for (Index first = members.begin; first < members.end; first += block.warps()) {
      const Index member = first + block.warp();
      // Warps that keep in step share the instruction cache, which this code is too long for.
      FusedEig<T, WarpTeam<Block>>(warp, problem, member, small, h, h + layout.h_size())
          .solve(member < members.end, [&] { block.sync(); });
    }
  }
};
HYBRID_EXPORT_KERNEL(EigByWarp)

}  // namespace hybrid
