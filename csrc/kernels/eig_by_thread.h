// A batch of tiny eigenproblems, a thread for each, in shared memory.
#pragma once

#include "kernels/common/fused_eig.h"

namespace hybrid {

template <class T>
struct EigByThread {
  // A bound on registers, so that several blocks fit a multiprocessor.
  static constexpr int kThreads = 384;
  static constexpr int kMatricesPerBlock = 32;
  EigProblem<T> problem;

  HYBRID_INLINE FusedLayout<T> layout() const { return FusedLayout<T>(problem); }
  Grid grid() const {
    return {ceil_div(problem.a.count, kMatricesPerBlock), kMatricesPerBlock,
            shared_bytes_for<T>(kMatricesPerBlock * layout().size())};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range members = Range{0, problem.a.count}.piece(block.index(), kMatricesPerBlock);
    T* const small = SharedMemory(block).take<T>(0) + block.thread() * layout().size();
    T* const h = small + layout().small_size();
    ThreadTeam alone;
    share_out(block, 0, int(members.size()), [&](int i) {
      FusedEig<T, ThreadTeam>(alone, problem, members.begin + i, small, h, h + layout().h_size())
          .solve();
    });
  }
};
HYBRID_EXPORT_KERNEL(EigByThread)

}  // namespace hybrid
