// Kernels that permute, balance and scale a matrix for eig.
#pragma once

#include "kernels/common/balancing.h"
#include "kernels/common/entrywise.h"

namespace hybrid {

// Off-diagonal nonzeros of one index. `row` is negative once the index has been isolated.
struct Degree {
  int row, column, finite;
};

template <class T>
struct CountNonzeros {
  static constexpr int kThreads = 256;
  Matrix<const T> a;
  Degree* degrees;

  Grid grid() const { return {a.rows}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    at(block, block.index());
  }
  template <class Team>
  HYBRID_KERNEL void at(Team& team, Index i) const {
    Degree degree{0, 0, 1};
    for (Index k = team.thread(); k < a.rows; k += team.threads()) {
      degree.row += k != i && a(i, k) != T(0);
      degree.column += k != i && a(k, i) != T(0);
      degree.finite &= is_finite(a(k, i));
    }
    degree = {reduce_block(team, degree.row, Sum()), reduce_block(team, degree.column, Sum()),
              reduce_block(team, degree.finite, Minimum())};
    if (team.thread() == 0) degrees[i] = degree;
  }
};
HYBRID_EXPORT_MERGING_KERNEL(CountNonzeros)

// Orders the indices so that as many eigenvalues as a permutation can reveal stand on the diagonal,
// outside the active block. Also sets up the status and the exponents.
template <class T>
struct IsolateEigenvalues {
  static constexpr int kThreads = 1024;
  Matrix<const T> a;
  bool permute;
  Degree* degrees;
  int* order;
  int* exponents;
  BalanceStatus* status;

  Grid grid() const { return {1, int(min(a.rows, kThreads))}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(a.rows);
    int finite = 1;
    for (int i = block.thread(); i < n; i += block.threads()) {
      finite &= degrees[i].finite;
      order[i] = i;
      exponents[i] = 0;
    }
    finite = reduce_block(block, finite, Minimum());

    int begin = 0, end = n;
    while (permute && finite && begin < end) {
      int last_empty_row = -1, first_empty_column = n;
      for (int i = block.thread(); i < n; i += block.threads()) {
        if (degrees[i].row == 0) last_empty_row = i;
        if (degrees[i].row > 0 && degrees[i].column == 0)
          first_empty_column = min(first_empty_column, i);
      }
      int found = reduce_block(block, last_empty_row, Maximum());
      const bool is_row = found >= 0;
      if (!is_row) found = reduce_block(block, first_empty_column, Minimum());
      if (found == n) break;
      const int position = is_row ? --end : begin++;
      if (block.thread() == 0) order[position] = found;
      for (int i = block.thread(); i < n; i += block.threads()) {
        degrees[i].row = i == found ? -1 : degrees[i].row - (a(i, found) != T(0));
        degrees[i].column -= a(found, i) != T(0);
      }
    }
    block.sync();

    if (block.thread() != 0) return;
    *status = {finite, begin, end, -1, kExponentOfZero};
    if (end - begin == n) return;
    for (int i = 0; begin < end; ++i) {
      if (degrees[i].row >= 0) order[begin++] = i;
    }
  }
};
HYBRID_EXPORT_MERGING_KERNEL(IsolateEigenvalues)

template <class T>
struct PermuteSymmetrically {
  static constexpr int kThreads = 256;
  Matrix<const T> a;
  const int* order;
  Matrix<T> h;

  Grid grid() const { return entrywise_grid(h.rows, h.cols); }

  HYBRID_KERNEL T entry(Index i, Index j) const { return a(order[i], order[j]); }
  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_entry(block, h.rows, h.cols, [&](Index i, Index j) { h(i, j) = entry(i, j); });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(PermuteSymmetrically)

// D⁻¹·h·D, with the powers of two in D not yet applied.
template <class T>
struct LazilyBalanced {
  Matrix<T> h;
  int* exponents;

  HYBRID_INLINE Scaled<T> operator()(Index i, Index j) const {
    return {h(i, j), exponents[j] - exponents[i]};
  }
};

template <class R>
struct LineNorms {
  Scaled<R> column, row;
};

// The norms of each index in `lines`, leaving out the diagonal block that they form. Without
// `norms` to write to, it leaves nothing out, and reports whether any index is out of balance.
template <class T>
struct MeasureLines {
  static constexpr int kThreads = 256;
  LazilyBalanced<T> b;
  Range lines;
  LineNorms<Real<T>>* norms;
  BalanceStatus* status;

  Grid grid() const { return {lines.size()}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    using R = Real<T>;
    const Index i = lines.begin + block.index();
    const Range gap = norms ? lines : Range{};
    const auto outside = [&](Index k) { return k < gap.begin ? k : k + gap.size(); };
    const int length = int(b.h.rows - gap.size());
    const Scaled<R> column = scaled_norm<R>(block, length, [&](int k) { return b(outside(k), i); });
    const Scaled<R> row = scaled_norm<R>(block, length, [&](int k) { return b(i, outside(k)); });
    if (block.thread() != 0) return;
    if (norms) {
      norms[block.index()] = {column, row};
    } else if (balanced_exponent(b.exponents[i], column, row) != b.exponents[i]) {
      block.atomic_max(&status->changing_sweep, 0);
    }
  }
};
HYBRID_EXPORT_MERGING_KERNEL(MeasureLines)

// Balances the indices in `lines`, given the norms of what lies outside their diagonal block.
template <class T>
struct BalanceLines {
  using R = Real<T>;
  static constexpr int kThreads = 512;
  LazilyBalanced<T> b;
  Range lines;
  const LineNorms<R>* outside;
  int sweep;
  BalanceStatus* status;

  Grid grid() const {
    const int size = int(lines.size());
    return {1, kThreads,
            shared_bytes_for<R>(odd_stride(size) * size) + shared_bytes_for<int>(size) +
                shared_bytes_for<LineNorms<R>>(size)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int size = int(lines.size());
    SharedMemory shared(block);
    // Halved, as the modulus of a finite number can overflow.
    const Tile<R> halves{shared.take<R>(odd_stride(size) * size), odd_stride(size)};
    int* const exponents = shared.take<int>(size);
    LineNorms<R>* const rest = shared.take<LineNorms<R>>(size);
    const Matrix<T> diagonal_block = b.h.block(lines, lines);
    for (int k = block.thread(); k < size * size; k += block.threads()) {
      halves(k % size, k / size) = modulus(diagonal_block(k % size, k / size) * R(0.5));
    }
    for (int i = block.thread(); i < size; i += block.threads()) {
      exponents[i] = b.exponents[lines.begin + i];
      // Field by field, as the padding between them was never written.
      const auto& [column, row] = outside[i];
      rest[i] = {{column.value, column.shift}, {row.value, row.shift}};
    }
    block.sync();

    const auto inside = [&](int i, int j) {
      return Scaled<R>{halves(i, j), 1 + exponents[j] - exponents[i]};
    };
    WarpTeam<Block> warp{block};
    const auto column = [&](int i, int k) { return k < size ? inside(k, i) : rest[i].column; };
    const auto row = [&](int i, int k) { return k < size ? inside(i, k) : rest[i].row; };
    // As balance_in_turn, but each warp tries an index. Only the first that changes counts.
    bool changed = false;
    HYBRID_NO_UNROLL
    for (int next = 0; next < size;) {
      const int own = next + block.warp(), i = min(own, size - 1), present = exponents[i];
      const int exponent = balanced_exponent<R>(warp, i, present, size + 1, column, row);
      const int first = reduce_block(block, exponent != present ? i : size, Minimum());
      if (own == first && own < size && block.lane() == 0) exponents[i] = exponent;
      block.sync();
      changed |= first < size;
      next = first < size ? first + 1 : next + block.warps();
    }
    if (!changed) return;
    share_out(block, 0, size, [&](int i) { b.exponents[lines.begin + i] = exponents[i]; });
    if (block.thread() == 0) status->changing_sweep = sweep;
  }
};
HYBRID_EXPORT_MERGING_KERNEL(BalanceLines)

template <class T>
struct FindLargestEntry {
  static constexpr int kThreads = 256;
  LazilyBalanced<T> b;
  BalanceStatus* status;

  Grid grid() const { return entrywise_grid(b.h.rows, b.h.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    int largest = kExponentOfZero;
    for_each_entry(block, b.h.rows, b.h.cols,
                   [&](Index i, Index j) { largest = max(largest, b(i, j).exponent()); });
    largest = reduce_block(block, largest, Maximum());
    if (block.thread() == 0) block.atomic_max(&status->largest_exponent, largest);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(FindLargestEntry)

// Balances and brings into range in one exact step.
template <class T>
struct ApplyScaling {
  static constexpr int kThreads = 256;
  LazilyBalanced<T> b;
  const BalanceStatus* status;

  Grid grid() const { return entrywise_grid(b.h.rows, b.h.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int shift = range_shift<T>(status->largest_exponent);
    for_each_entry(block, b.h.rows, b.h.cols,
                   [&](Index i, Index j) { b.h(i, j) = b(i, j).over(-shift); });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(ApplyScaling)

}  // namespace hybrid
