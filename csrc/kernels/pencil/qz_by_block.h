// The QZ algorithm on a batch of loaded pencils, a block for each, with a thread per line.
#pragma once

#include "kernels/pencil/small_qz.h"

namespace hybrid {

template <class T>
struct QzByBlock {
  // A bound on registers, so that many small blocks fit a multiprocessor.
  static constexpr int kThreads = 512;
  PencilForms<T> forms;
  PencilStatus<Real<T>>* status;
  int most_sweeps;
  // Whether s and t are worked on there. q and z never are, which leaves room for more pencils.
  bool in_shared_memory;

  static Index shared_bytes(Index n) {
    return shared_bytes_for<Rotation<T>>(kLongestRunOfTurns) +
           2 * shared_bytes_for<T>(odd_stride(int(n)) * n);
  }
  Grid grid() const {
    return {forms.s.count, int(min(forms.s.rows, kThreads)),
            shared_bytes(in_shared_memory ? forms.s.rows : 0)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    // Twice, since a load is much quicker if the compiler knows its kind of memory.
    in_shared_memory ? reduce<true>(block) : reduce<false>(block);
  }

 private:
  template <bool kInShared, class Block>
  HYBRID_KERNEL void reduce(Block& block) const {
    const int n = int(forms.s.rows);
    const auto tile_of = [&](Batch<T> batch) {
      return Tile<T>{batch.rows > 0 ? batch[block.index()].data : nullptr, n};
    };
    const PencilTiles<T> home{tile_of(forms.s), tile_of(forms.t), tile_of(forms.q),
                              tile_of(forms.z), n};
    PencilTiles<T> work = home;
    const auto move = [&](const PencilTiles<T>& from, const PencilTiles<T>& to) {
      share_out(block, 0, n, [&](int i) {
        for (int j = 0; j < n; ++j) to.s(i, j) = from.s(i, j), to.t(i, j) = from.t(i, j);
      });
    };
    SharedMemory shared(block);
    Rotation<T>* const turns = shared.take<Rotation<T>>(kLongestRunOfTurns);
    if (kInShared) {
      work.s = {shared.take<T>(odd_stride(n) * n), odd_stride(n)};
      work.t = {shared.take<T>(odd_stride(n) * n), odd_stride(n)};
      move(home, work);
    }
    const PencilStatus<Real<T>> given = status[block.index()];
    block.sync();

    const int end = given.active_end;
    const int begin =
        SmallStaircase<T, Block>(block, work, given.active_begin, end).reduce(given.norm.b);
    block.sync();
    SmallHessenbergTriangular<T, Block>(block, work, turns).reduce(begin, end);
    const bool converged =
        SmallQz<T, Block>(block, work, given.norm).iterate(begin, end, most_sweeps);
    if (!converged && block.thread() == 0) status[block.index()].failed = 1;
    if (kInShared) move(work, home);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(QzByBlock)

}  // namespace hybrid
