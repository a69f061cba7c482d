// Pivoted QR's work on whole columns: ordering, scaling, measuring and moving them.
//
// Where a kernel takes a batch, labels and positions hold one entry for each column of each member.
#pragma once

#include "kernels/qr/pivot.h"

namespace hybrid {

// Calls visit(teams, j, mine) for this block's share of a column_grid(rows, cols).
template <class Block, class Visit>
HYBRID_KERNEL void for_each_column(Block& block, Index rows, Index cols, Visit visit) {
  const Range share = share_of({0, cols}, block);
  const ColumnTeams teams(block, rows, share.size());
  teams.for_each(share, [&](Index j, bool mine) { visit(teams, j, mine); });
}

// Labels the columns in their first order: the fixed ones trade places with those in front, as in
// LAPACK. A block takes a matrix.
template <class T>
struct OrderColumns {
  static constexpr int kThreads = 256;
  Batch<const std::int32_t> is_fixed;  // without data, none is
  Label* labels;
  Survey* surveys;

  Grid grid() const { return {is_fixed.count, int(min(is_fixed.rows, kThreads))}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(is_fixed.rows);
    Label* const mine = labels + block.index() * n;
    const auto fixed = [&](int j) { return is_fixed.data && is_fixed[block.index()](j, 0) != 0; };
    int count = 0, end = 0;
    for (int j = block.thread(); j < n; j += block.threads()) {
      mine[j] = {j, 0};
      if (fixed(j)) ++count, end = j + 1;
    }
    count = reduce_block(block, count, Sum{});
    end = reduce_block(block, end, Maximum{});
    if (block.thread() != 0) return;
    surveys[block.index()] = {count, 0};
    if (count == end) return;
    for (int j = 0, front = 0; j < end; ++j) {
      if (!fixed(j)) continue;
      mine[j].source = mine[front].source;
      mine[front++].source = j;
    }
  }
};
HYBRID_EXPORT_KERNEL(OrderColumns)

// Copies the columns that the labels name, each scaled to the largest size that is safe.
template <class T>
struct ScaleColumns {
  static constexpr int kThreads = 512;
  Batch<const T> input;
  Batch<T> a;
  Label* labels;
  Survey* surveys;

  Grid grid() const { return column_grid(a.rows, a.count * a.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_column(block, a.rows, a.count * a.cols, [&](auto& teams, Index j, bool mine) {
      const Index member = j / a.cols;
      const Range rows = only_if(mine, {0, a.rows});
      const T* const from = input[member].col(labels[j].source).data;
      int largest = -kMaxExponent<T>;
      teams.scan(from, rows, [&](int, T x) {
        largest = max(largest, is_finite(x) ? exponent_of(x) : kMaxExponent<T> + 1);
      });
      largest = teams.reduce(largest, Maximum{});
      const int exponent = largest + 1 - kLargestEntryExponent<T>;
      // The whole factor may be out of range.
      const auto half = power_of_two<Real<T>>(-exponent / 2);
      const auto rest = power_of_two<Real<T>>(-exponent - -exponent / 2);
      T* const to = a.data + j * a.rows;
      teams.scan(from, rows, [&](int i, T x) { to[i] = x * half * rest; });
      if (!mine || !teams.leads()) return;
      labels[j].exponent = exponent;
      if (largest > kMaxExponent<T>) block.atomic_max(&surveys[member].not_finite, 1);
    });
  }
};
HYBRID_EXPORT_KERNEL(ScaleColumns)

// Gives R its true scale and reports the pivots, counting from one. What came of a matrix that is
// not finite becomes NaN.
template <class T>
struct UnscaleColumns {
  static constexpr int kThreads = 512;
  Batch<T> a, tau;
  const Label* labels;
  const Survey* surveys;
  std::int32_t* pivots;

  Grid grid() const { return column_grid(a.rows, a.count * a.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const T nan = from_parts<T>(kNaN<T>, kNaN<T>);
    for_each_column(block, a.rows, a.count * a.cols, [&](auto& teams, Index j, bool mine) {
      if (!mine) return;
      const Index member = j / a.cols, col = j % a.cols;
      const bool spoiled = surveys[member].not_finite;
      const Label label = labels[j];
      const auto half = power_of_two<Real<T>>(label.exponent / 2);
      const auto rest = power_of_two<Real<T>>(label.exponent - label.exponent / 2);
      T* const x = a.data + j * a.rows;
      teams.scan(x, {0, spoiled ? a.rows : min(col + 1, a.rows)},
                 [&](int i, T entry) { x[i] = spoiled ? nan : entry * half * rest; });
      if (!teams.leads()) return;
      pivots[j] = label.source + 1;
      if (spoiled && col < tau.rows) tau[member](col, 0) = nan;
    });
  }
};
HYBRID_EXPORT_KERNEL(UnscaleColumns)

template <class T>
struct SquaredNorms {
  static constexpr int kThreads = 512;
  Matrix<const T> a;
  Real<T>* squares;

  Grid grid() const { return column_grid(a.rows, a.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_column(block, a.rows, a.cols, [&](auto& teams, Index j, bool mine) {
      const Real<T> sum = teams.long_squared_norm(a.col(j).data, only_if(mine, {0, a.rows}));
      if (mine && teams.leads()) squares[j] = sum;
    });
  }
};
HYBRID_EXPORT_KERNEL(SquaredNorms)

// Copies each column and its label to its position in the same member of another batch.
template <class T>
struct ScatterColumns {
  static constexpr int kThreads = 512;
  Batch<const T> a;
  const Label* labels;
  const int* positions;
  T* moved;
  Label* moved_labels;

  Grid grid() const { return column_grid(a.rows, a.count * a.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_column(block, a.rows, a.count * a.cols, [&](auto& teams, Index j, bool mine) {
      if (!mine) return;
      const Index target = j - j % a.cols + positions[j];
      T* const to = moved + target * a.rows;
      teams.scan(a.data + j * a.rows, {0, a.rows}, [&](int i, T x) { to[i] = x; });
      if (teams.leads()) moved_labels[target] = labels[j];
    });
  }
};
HYBRID_EXPORT_KERNEL(ScatterColumns)

// Swaps the pivot into place, and hands the host what it needs for that step.
template <class T>
struct FetchPivot {
  static constexpr int kThreads = 256;
  Matrix<T> a;
  Label* labels;
  Index step, pivot;
  Matrix<T> column;  // gets the last rows of the pivot's column
  T* row;            // gets row `step`, at the same places, to the right of the diagonal

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index top = a.rows - column.rows;
    const Range rows = share_of({0, a.rows}, block), cols = share_of({step + 1, a.cols}, block);
    for (Index i = rows.begin + block.thread(); i < rows.end; i += block.threads()) {
      const T chosen = a(i, pivot), displaced = a(i, step);
      a(i, step) = chosen, a(i, pivot) = displaced;
      if (i >= top) column(i - top, 0) = chosen;
      if (i != step) continue;
      row[pivot] = displaced;
      const Label label = labels[pivot];
      labels[pivot] = labels[step], labels[step] = label;
    }
    for (Index j = cols.begin + block.thread(); j < cols.end; j += block.threads()) {
      if (j != pivot) row[j] = a(step, j);
    }
  }
};
HYBRID_EXPORT_KERNEL(FetchPivot)

}  // namespace hybrid
