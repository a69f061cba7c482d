// U·U = T for small upper triangular T and U, a block for each, one diagonal of entries at a time.
#pragma once

#include "kernels/common/subblock.h"
#include "kernels/eig/back_substitution.h"
#include "kernels/schur/pair_equation.h"
#include "kernels/schur/tile_waves.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

// Replaces x by its root. The roots of the eigenvalues that are `on_cut`, which may be null,
// continue the branch above the axis. The rest are principal.
template <class Block, class T>
HYBRID_KERNEL void take_root(Block& block, Matrix<T> x, const int* on_cut,
                             DivisionGuard<Real<T>> guard) {
  const int n = int(x.rows);
  HYBRID_NO_UNROLL
  for (int i = block.thread(); i < n; i += block.threads())
    x(i, i) = root_towards(x(i, i), on_cut && on_cut[i] ? from_parts<T>(0, 1) : T(1));
  for (int offset = 1; offset < n; ++offset) {
    block.sync();
    HYBRID_NO_UNROLL
    for (int i = block.thread(); i + offset < n; i += block.threads()) {
      const int j = i + offset;
      T known(0);
      for (int k = i + 1; k < j; ++k) known = multiply_add(x(i, k), x(k, j), known);
      const T dividend = x(i, j) - known, divisor = x(i, i) + x(j, j);
      x(i, j) = abs_max(dividend) <= guard.ignored_beside(divisor) ? T(0) : dividend / divisor;
      guard.watch(block, x(i, j));
    }
  }
}

// For the diagonal tiles of a larger matrix.
template <class T>
struct RootsOfTiles {
  static constexpr int kThreads = 64;
  Matrix<T> u;
  const int* on_cut;
  int room;
  DivisionGuard<Real<T>> guard;

  Grid grid() const { return {Tiling<T>{u, room}.count(), kThreads}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range rows = Tiling<T>{u, room}.rows_of({block.index(), block.index() + 1});
    take_root(block, u.block(rows, rows), on_cut ? on_cut + rows.begin : nullptr, guard);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(RootsOfTiles)

template <class T>
struct RootsOfBatch {
  using Guard = DivisionGuard<Real<T>>;
  static constexpr int kThreads = 128;
  Batch<const T> t;
  Batch<const int> on_cut;
  Batch<T> u;
  // Scratch: a flag for each member. Without it, no entry is taken for noise.
  int* outgrown;

  Grid grid() const { return {t.count, int(t.rows)}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index member = block.index();
    const int entries = int(t.rows * t.rows);
    const T* const given = t[member].data;
    Real<T> squares = 0;
    share_out(block, 0, entries, [&](int k) { squares += abs_squared(given[k]); });
    int* const flag = outgrown ? outgrown + member : nullptr;
    if (flag && block.thread() == 0) *flag = 0;
    const Real<T> level = noise_of<T>(reduce_block(block, squares, Sum())).level;

    HYBRID_NO_UNROLL
    for (int pass = 0; pass < 2 && (pass == 0 || (flag && *flag)); ++pass) {
      share_out(block, 0, entries, [&](int k) { u[member].data[k] = given[k]; });
      block.sync();
      take_root(block, u[member], on_cut[member].data,
                pass == 0 ? Guard::watching(level, flag) : Guard::ignoring(level));
      block.sync();
    }
  }
};
HYBRID_EXPORT_KERNEL(RootsOfBatch)

}  // namespace hybrid
