// Householder QR without pivoting, and products of its reflectors.
#pragma once

#include "kernels/common/column_teams.h"
#include "kernels/common/entrywise.h"
#include "kernels/common/reflector.h"

namespace hybrid {

// Factors a panel of scaled columns. Persistent: blocks share the rows, and meet once per column.
//
// One exchange is enough because a column's products with the others are formed before it is
// normalised, together with its norm.
template <class T>
struct HouseholderPanel {
  static constexpr int kThreads = 512;
  Matrix<T> a;
  T* tau;
  bool in_shared_memory;
  // A row for each block's sums, and one for the diagonal's row. Steps use its halves in turn.
  Matrix<T> exchange;

  static Index shared_bytes(Index tile_rows, Index width) {
    return shared_bytes_for<Reflection<T>>(width) +
           shared_bytes_for<T>(padded_rows(tile_rows) * width);
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    in_shared_memory ? factor<true>(block) : factor<false>(block);
  }

 private:
  template <bool kTiled, class Block>
  HYBRID_KERNEL void factor(Block& block) const {
    const int width = int(a.cols), blocks = int(block.count());
    const Range my_rows = share_of({0, a.rows}, block);
    const int top = int(my_rows.begin), height = int(my_rows.size());
    const Matrix<T> home = a.row_block(my_rows);
    const ColumnTeams teams(block, max(min(height, 128), blocks), width);
    SharedMemory shared(block);
    Reflection<T>* const reflections = shared.take<Reflection<T>>(width);
    const Tile<T> tile{shared.take<T>(0), teams.tile_stride(height)};
    const auto column = [&](int j) { return kTiled ? &tile(0, j) : &home(0, j); };
    if constexpr (kTiled) {
      teams.for_each_busy({0, width}, [&](int j, bool mine) {
        teams.scan(home.col(j).data, only_if(mine, {0, height}),
                   [&](int i, T x) { tile(i, j) = x; });
      });
    }

    for (int k = 0; k < width; ++k) {
      const int diagonal = k - top;
      const bool has_diagonal = 0 <= diagonal && diagonal < height;
      const Range below = {max(diagonal + 1, 0), height};
      const Tile<T> sums{&exchange(0, k % 2 * width), int(exchange.stride)};
      const T* const x = column(k);
      block.sync();
      teams.for_each_busy({k, width}, [&](int j, bool mine) {
        const T sum = teams.reduce(teams.long_partial_dot(x, column(j), only_if(mine, below)));
        if (!mine || !teams.leads()) return;
        sums(int(block.index()), j) = sum;
        if (has_diagonal) sums(blocks, j) = column(j)[diagonal];
      });
      blocks > 1 ? block.sync_grid() : block.sync();

      teams.for_each_busy({k, width}, [&](int j, bool mine) {
        const T pivot_head = sums(blocks, k), head = sums(blocks, j);
        Real<T> tail = 0;
        T dot = 0;
        teams.template zip<kManyRows<T>>(
            &sums(0, k), &sums(0, j), {0, blocks},
            [&](int, T of_pivot, T of_column) { tail += real(of_pivot), dot += of_column; });
        const Reflection<T> h = reflect(pivot_head, teams.reduce(tail));
        const T step = -conj(h.tau) * (head + conj(h.scale) * teams.reduce(dot));
        const T factor = step * h.scale;
        T* const y = column(j);
        teams.template zip<kManyRows<T>>(
            x, y, only_if(mine && j > k, below),
            [&](int, T of_x, T of_y) { return multiply_add(factor, of_x, of_y); });
        if (!mine || !teams.leads()) return;
        if (j == k) reflections[k] = h;
        if (has_diagonal) y[diagonal] = j == k ? T(h.beta) : head + step;
      });
    }

    block.sync();
    teams.for_each_busy({0, width}, [&](int j, bool mine) {
      const Reflection<T> h = reflections[j];
      teams.scan(column(j), only_if(mine, {0, height}),
                 [&](int i, T x) { home(i, j) = top + i > j ? x * h.scale : x; });
      if (mine && teams.leads() && block.index() == 0) tau[j] = h.tau;
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(HouseholderPanel)

// One step of a compensated sum of matrices.
template <class T>
struct CarryEntries {
  static constexpr int kThreads = 256;
  Matrix<T> pending, sum;

  Grid grid() const { return entrywise_grid(sum.rows, sum.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_entry(block, sum.rows, sum.cols,
                   [&](Index i, Index j) { carry(pending(i, j), sum(i, j)); });
  }
};
HYBRID_EXPORT_KERNEL(CarryEntries)

enum class Triangle { upper, unit_lower };

// Copies a triangle and sets the rest to zero. The two matrices may be the same.
template <class T>
struct CopyTriangle {
  static constexpr int kThreads = 256;
  Matrix<const T> from;
  Matrix<T> to;
  Triangle part;

  Grid grid() const { return {ceil_div(to.rows * to.cols, 1024), kThreads}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range entries = share_of({0, to.rows * to.cols}, block);
    for (Index e = entries.begin + block.thread(); e < entries.end; e += block.threads()) {
      const Index i = e % to.rows, j = e / to.rows;
      const bool upper = part == Triangle::upper;
      to(i, j) = upper == (i <= j) ? from(i, j) : T(i == j ? 1 : 0);
    }
  }
};
HYBRID_EXPORT_MERGING_KERNEL(CopyTriangle)

// The upper triangular t for which the reflectors' product is I − v·t·vᴴ. Its rows are independent
// of one another, and a warp takes one.
template <class T>
struct TriangularFactor {
  static constexpr int kThreads = 256;
  static constexpr int kRowsPerBlock = 8;
  Matrix<const T> overlaps;  // vᴴ·v
  const T* tau;
  Matrix<T> t;

  Grid grid() const {
    return {ceil_div(t.rows, kRowsPerBlock), kThreads, shared_bytes_for<T>(kRowsPerBlock * t.cols)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int width = int(t.cols);
    const Tile<T> negated{SharedMemory(block).take<T>(0), width};
    const Range rows = Range{0, width}.piece(block.index(), kRowsPerBlock);
    for (int c = block.warp(); c < rows.size(); c += block.warps()) {
      const int i = int(rows.begin) + c;
      for (int j = block.lane(); j < i; j += Block::kLanes) t(i, j) = T(0);
      HYBRID_NO_UNROLL
      for (int first = i; first < width; first += Block::kLanes)
        extend_row(block, i, first, &negated(0, c));
    }
  }

 private:
  // Finds an entry of row i for each lane, from column `first` on. `negated` holds those before.
  template <class Block>
  HYBRID_KERNEL void extend_row(Block& block, int i, int first, T* negated) const {
    // Loads in flight.
    constexpr int kAhead = min(Block::kLanes, 16);
    const int width = int(t.cols), j = first + block.lane(),
              end = min(first + Block::kLanes, width);
    const Tile<const T> row{&overlaps(min(j, width - 1), 0), int(overlaps.stride)};
    const T factor = -tau[min(j, width - 1)];
    // Calls take(l, the overlap of reflectors l and j) for whole groups of l.
    const auto each_overlap = [&](int begin, int stop, auto take) {
      HYBRID_NO_UNROLL
      for (int l = begin; l < stop; l += kAhead) {
        T ahead[kAhead];
        HYBRID_UNROLL
        for (int u = 0; u < kAhead; ++u) ahead[u] = row(0, min(l + u, width - 1));
        HYBRID_UNROLL
        for (int u = 0; u < kAhead; ++u) take(l + u, conj(ahead[u]));
      }
    };
    T sum(j == i ? 1 : 0);
    each_overlap(i, first, [&](int l, T overlap) { sum = multiply_add(negated[l], overlap, sum); });
    each_overlap(first, end, [&](int l, T overlap) {
      const T entry = shuffle(block, factor * sum, l - first);
      if (l < j) sum = multiply_add(entry, overlap, sum);
    });
    if (j < width) t(i, j) = -(negated[j] = factor * sum);
    block.sync_warp();
  }
};
HYBRID_EXPORT_MERGING_KERNEL(TriangularFactor)

// Multiplies q by the reflectors' product, for a batch of small matrices. A team takes a column
// through all the reflectors. Short columns have a version of their own, which needs fewer
// registers.
template <class T, bool kLongColumns>
struct UnblockedQ {
  static constexpr int kThreads = 256;
  Batch<const T> packed, tau;
  Batch<T> q;
  bool starts_as_identity;  // and need not hold anything

  Index blocks_per_member() const { return ceil_div(q.cols, max(2048 / q.rows, 1)); }
  Grid grid() const {
    return {q.count * blocks_per_member(), int(min(q.rows * q.cols / 4, kThreads))};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index blocks = block.count() / q.count, member = block.index() / blocks;
    const Range cols = share_of({0, q.cols}, block.index() % blocks, blocks);
    const ColumnTeams teams(block, q.rows, cols.size());
    teams.for_each(cols, [&](Index j, bool mine) {
      T* const y = q[member].col(j).data;
      for (Index i = teams.member(); starts_as_identity && mine && i < q.rows; i += teams.size())
        y[i] = i == j ? 1 : 0;
      // Reflectors past column j leave that of the identity alone.
      for (Index k = (starts_as_identity ? min(cols.end, tau.rows) : tau.rows) - 1; k >= 0; --k) {
        const T* const v = packed[member].col(k).data;
        const T factor = -tau[member](k, 0);
        const Range rows = only_if(mine && (k <= j || !starts_as_identity), {k, q.rows});
        teams.sync();
        const auto part = [&](Range run) {
          T sum = 0;
          teams.zip(v, y, run, [&](int i, T of_v, T of_y) {
            sum = multiply_add(i == k ? T(1) : conj(of_v), of_y, sum);
          });
          return sum;
        };
        const T dot = kLongColumns ? teams.sum_by_runs(rows, part) : part(rows);
        const T step = factor * teams.reduce(dot);
        teams.zip(v, y, rows, [&](int i, T of_v, T of_y) {
          return multiply_add(step, i == k ? T(1) : of_v, of_y);
        });
      }
    });
  }
};
template <class T>
using ShortUnblockedQ = UnblockedQ<T, false>;
template <class T>
using LongUnblockedQ = UnblockedQ<T, true>;
HYBRID_EXPORT_KERNEL(ShortUnblockedQ)
HYBRID_EXPORT_KERNEL(LongUnblockedQ)

}  // namespace hybrid
