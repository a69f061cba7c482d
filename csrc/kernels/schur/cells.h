// Cells: the 2×2 pieces of a tile that a thread holds in registers. One that lacks its second row
// or column has zeros there.
#pragma once

#include <cstdint>

#include "kernels/common/block.h"
#include "kernels/schur/schur_blocks.h"

namespace hybrid {

template <class T>
struct alignas(16) Cell {
  T entries[4];

  HYBRID_INLINE T& operator()(int i, int j) { return entries[i + 2 * j]; }
  HYBRID_INLINE T operator()(int i, int j) const { return entries[i + 2 * j]; }
};

template <class Visit>
HYBRID_KERNEL void for_each_in_cell(Visit visit) {
  visit(0, 0), visit(1, 0), visit(0, 1), visit(1, 1);
}

// Ways to take the term a·b into a sum.
struct AddTerm {
  template <class T>
  HYBRID_INLINE T operator()(T a, T b, T sum) const {
    return multiply_add(a, b, sum);
  }
};
struct SubtractTerm {
  template <class T>
  HYBRID_INLINE T operator()(T a, T b, T sum) const {
    return multiply_add(-a, b, sum);
  }
};

template <class T, class Term>
HYBRID_KERNEL void take_product(Cell<T>& sum, const Cell<T>& a, const Cell<T>& b, Term term) {
  for_each_in_cell(
      [&](int i, int j) { sum(i, j) = term(a(i, 1), b(1, j), term(a(i, 0), b(0, j), sum(i, j))); });
}

// The rows, or the columns, of one cell.
struct CellLines {
  int first;
  bool has_second;
};

template <class T>
HYBRID_KERNEL Cell<std::remove_const_t<T>> read_cell(Matrix<T> tile, CellLines rows,
                                                     CellLines cols) {
  Cell<std::remove_const_t<T>> cell = {};
  for_each_in_cell([&](int i, int j) {
    if (i <= rows.has_second && j <= cols.has_second)
      cell(i, j) = tile(rows.first + i, cols.first + j);
  });
  return cell;
}

template <class T>
HYBRID_KERNEL void write_cell(const Cell<T>& cell, Matrix<T> tile, CellLines rows, CellLines cols) {
  for_each_in_cell([&](int i, int j) {
    if (i <= rows.has_second && j <= cols.has_second)
      tile(rows.first + i, cols.first + j) = cell(i, j);
  });
}

// Cuts the rows of a diagonal tile, at most 64, into cells. With kPairs, no 2×2 block is parted.
template <bool kPairs>
class CellCuts {
 public:
  // A cell of one row is the last, or is followed by a 2×2 block.
  HYBRID_INLINE static int most(int order) {
    return kPairs ? (2 * order + 1) / 3 : (order + 1) / 2;
  }

  template <class Block, class T>
  HYBRID_KERNEL CellCuts([[maybe_unused]] Block& block, Matrix<const T> tile)
      : order_(int(tile.rows)), count_(ceil_div(order_, 2)) {
    if constexpr (kPairs) {
      std::uint64_t pairs = 0;
      HYBRID_NO_UNROLL
      for (int i = block.lane(); i < order_; i += Block::kLanes)
        pairs |= std::uint64_t(starts_pair<T>(tile, order_, i)) << i;
      pairs = reduce_warp(block, pairs, Sum());
      count_ = 0;
      HYBRID_NO_UNROLL
      for (int row = 0; row < order_; ++count_) {
        const bool is_single = (pairs >> row & 3) == 2;
        singles_ |= std::uint64_t(is_single) << count_;
        row += 2 - is_single;
      }
    }
  }

  HYBRID_INLINE int count() const { return count_; }
  HYBRID_INLINE CellLines operator[](int cell) const {
    int first = 2 * cell;
    if constexpr (kPairs) {
      HYBRID_NO_UNROLL
      for (auto before = singles_ & ((std::uint64_t(1) << cell) - 1); before; before &= before - 1)
        --first;
    }
    return {first, first + 1 < order_ && !(kPairs && singles_ >> cell & 1)};
  }

 private:
  int order_, count_;
  // A bit for each cell that a 2×2 block cuts short.
  std::uint64_t singles_ = 0;
};

// A square of cells in shared memory.
template <class T>
class SharedCells {
 public:
  HYBRID_INLINE static Index bytes(int order) { return stride_for(order) * order; }
  HYBRID_KERNEL SharedCells(SharedMemory& shared, int order)
      : stride_(stride_for(order)), data_(shared.take<char>(stride_ * order)) {}

  HYBRID_KERNEL Cell<T>& operator()(int row, int col) const {
    return reinterpret_cast<Cell<T>*>(data_ + col * stride_)[row];
  }

  template <class Block, class Cuts>
  HYBRID_KERNEL void load_triangle(Block& block, In<T> tile, const Cuts& cuts) const {
    const int n = cuts.count();
    // Column j has j + 1 cells, so it and column n − 1 − j have n + 1.
    HYBRID_NO_UNROLL
    for (int k = block.thread(); k < (n + 1) * n / 2; k += block.threads()) {
      const int j = k / (n + 1), i = k % (n + 1);
      const int row = i <= j ? i : i - j - 1, col = i <= j ? j : n - 1 - j;
      (*this)(row, col) = read_cell(tile, cuts[row], cuts[col]);
    }
  }

 private:
  // In bytes. A step along a diagonal is an odd number of 16, which spreads it over the banks.
  HYBRID_INLINE static int stride_for(int order) {
    return ((order + 1) * int(sizeof(Cell<T>)) | 16) - int(sizeof(Cell<T>));
  }

  int stride_;
  char* data_;
};

// A place in the order that takes a tile's cells diagonal by diagonal, from the bottom left.
struct CellCursor {
  int rows, cols, diagonal = 0, place = 0;

  HYBRID_INLINE int first_col() const { return max(diagonal - rows + 1, 0); }
  HYBRID_INLINE int length() const { return min(diagonal + 1, cols) - first_col(); }
  // The place that it reaches must exist.
  HYBRID_INLINE void advance(int cells) {
    HYBRID_NO_UNROLL
    for (place += cells; place >= length(); ++diagonal) place -= length();
  }
};

// Solves a tile's cells in waves, as many at a time as there are threads. begin(row, col) gives a
// thread its unknown cell, and does all that need not wait for others. The unknown then has:
//   take_below(row), take_left(col)   take in the terms of a solved cell of its column, or its row
//   solve()                           leaves the solution in shared memory
//   finish()                          writes it home
template <class Block, class Begin>
HYBRID_KERNEL void solve_cells(Block& block, int rows, int cols, Begin begin) {
  const int count = rows * cols;
  CellCursor own{rows, cols}, last{rows, cols};
  HYBRID_NO_UNROLL
  for (int first = 0, own_index = 0, last_index = 0; first < count; first += block.threads()) {
    const int first_open = last.diagonal;
    const bool has_cell = first + block.thread() < count;
    const int index = min(first + block.thread(), count - 1);
    own.advance(index - own_index), own_index = index;
    if (first + block.threads() < count) {
      last.advance(first + block.threads() - 1 - last_index);
      last_index = first + block.threads() - 1;
    } else {
      last.diagonal = rows + cols - 2;
    }

    const int q = own.first_col() + own.place, p = own.diagonal - q;
    const int due = has_cell ? own.diagonal : -1;
    auto unknown = begin(rows - 1 - p, q);
    HYBRID_NO_UNROLL
    for (int wave = 0; wave <= last.diagonal; ++wave) {
      if (wave <= due) {
        if (wave > q) unknown.take_below(rows - (wave - q));
        if (wave > p) unknown.take_left(wave - p - 1);
        if (wave == due) unknown.solve();
      }
      if (wave >= first_open) block.sync();
    }
    if (has_cell) unknown.finish();
  }
}

}  // namespace hybrid
