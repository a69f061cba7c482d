// R·Y + Y·S = F for upper triangular R and S, in waves of tiles. A real R or S may have 2×2 blocks
// on its diagonal, as a Schur form does.
#pragma once

#include "kernels/schur/pair_equation.h"
#include "kernels/schur/tile_sum.h"
#include "kernels/schur/tile_waves.h"

namespace hybrid {

// A block takes one unsolved tile of Y, which holds what is left of F there. It subtracts terms
// that have become known, and then solves its tile if that is in this wave.
template <class T>
struct SylvesterWave {
  static constexpr int kThreads = 2 * kWaveThreads;
  // Y starts as F, unless it is a single tile. Otherwise `f` is `y`.
  Matrix<const T> f, r, s;
  Matrix<T> y;
  int room;
  DivisionGuard<Real<T>> guard = {};
  // The other members of a batch follow these matrices in memory.
  Index members = 1;
  // U·U = T, where R, S and Y are all U, and the tiles on the diagonal are known.
  bool is_root = false;
  int number = 0;

  HYBRID_INLINE Wave wave() const {
    return {Tiling<T>{r, room}.count(), Tiling<T>{s, room}.count(), number};
  }
  static Index shared_bytes(int room) {
    return max(TileSum<T>::shared_bytes(room), 3 * SharedCells<T>::bytes(Cuts::most(room)));
  }
  Grid grid() const {
    return {members * wave().tasks(), threads_for(wave(), room, members), shared_bytes(room)};
  }

  template <class Block, class Multiplier = MultiplyByThreads>
  HYBRID_KERNEL void operator()(Block& block, Multiplier = {}) const {
    const unsigned index = unsigned(block.index()), tasks = wave().tasks();
    TileTask task = wave().task(int(index % tasks));
    if (!wave().exists(task)) return;
    if (is_root) keep_later_factors(task);
    const auto own = [&](auto matrix) {
      return matrix.data += index / tasks * matrix.stride * matrix.cols, matrix;
    };
    const Tiling<T> down{own(r), room}, across{own(s), room};
    const Range rows = down.rows_up({task.p, task.p + 1}), below = down.rows_up(task.below);
    const Range cols = across.rows_of({task.q, task.q + 1}), left = across.rows_of(task.left);
    if (rows.empty() || cols.empty()) return;

    const Matrix<T> mine = own(y).block(rows, cols);
    if (!below.empty() || !left.empty()) {
      const TileSum<T, Multiplier> sum(block, mine, room);
      sum.take(block, own(r).block(rows, below), own(y).block(below, cols), SubtractTerm());
      sum.take(block, own(y).block(rows, left), own(s).block(left, cols), SubtractTerm());
      sum.finish(block);
    }
    if (!task.is_due) return;
    solve(block, own(f).block(rows, cols), own(r).block(rows, rows), own(s).block(cols, cols),
          mine);
  }

 private:
  using Cuts = CellCuts<!kIsComplex<T>>;

  // Both factors of a root's term are unknowns. It is taken in with the one that is solved later,
  // which is the one further from the diagonal.
  HYBRID_INLINE void keep_later_factors(TileTask& task) const {
    const int last = wave().row_tiles - 1, middle = (last - task.p + task.q) / 2;
    task.below.begin = max(task.below.begin, last - middle);
    task.left.begin = max(task.left.begin, middle + 1);
  }

  template <class Block>
  struct Unknown {
    Block& block;
    const SharedCells<T>&a, &b, &x;
    const DivisionGuard<Real<T>>& guard;
    Matrix<T> home;
    int row, col;
    CellLines rows, cols;
    Cell<T> value;
    PairEquation<T> equation;

    HYBRID_KERNEL void take_below(int k) {
      take_product(value, a(row, k), x(k, col), SubtractTerm());
    }
    HYBRID_KERNEL void take_left(int k) {
      take_product(value, x(row, k), b(k, col), SubtractTerm());
    }
    HYBRID_KERNEL void solve() { equation.solve(value), x(row, col) = value; }
    HYBRID_KERNEL void finish() {
      write_cell(value, home, rows, cols);
      for_each_in_cell([&](int i, int j) { guard.watch(block, value(i, j)); });
    }
  };

  template <class Block>
  HYBRID_KERNEL void solve(Block& block, In<T> f_tile, In<T> r_tile, In<T> s_tile,
                           Matrix<T> y_tile) const {
    const Cuts down(block, r_tile), across(block, s_tile);
    SharedMemory shared(block);
    const int most = Cuts::most(room);
    const SharedCells<T> a(shared, most), b(shared, most), x(shared, most);
    a.load_triangle(block, r_tile, down);
    b.load_triangle(block, s_tile, across);
    block.sync();
    solve_cells(block, down.count(), across.count(), [&](int row, int col) {
      const CellLines rows = down[row], cols = across[col];
      const Cell<T> given = read_cell(f_tile, rows, cols);
      // A lone eigenvalue stands in twice, so the unknowns that its cell lacks are zero.
      Cell<T> of_a = a(row, row), of_b = b(col, col);
      if (!rows.has_second) of_a(1, 1) = of_a(0, 0);
      if (!cols.has_second) of_b(1, 1) = of_b(0, 0);
      return Unknown<Block>{block, a,   b,    x,    guard, y_tile,
                            row,   col, rows, cols, given, {of_a, of_b, guard}};
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(SylvesterWave)

}  // namespace hybrid
