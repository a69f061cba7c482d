// s·y − t·y·r = f for upper triangular s, t and r, in waves of tiles from the bottom left.
//
// An entry is what is left of f there, times its factor: 1/(sᵢᵢ − tᵢᵢ·rⱼⱼ), or whatever the caller
// would have in its place where that does not exist.
#pragma once

#include "kernels/schur/tile_sum.h"
#include "kernels/schur/tile_waves.h"

namespace hybrid {

// A column of y that has overflowed spoils no other that r does not join to it.
struct AddJoinedTerm {
  template <class T>
  HYBRID_INLINE T operator()(T of_y, T of_r, T sum) const {
    return of_r == T(0) ? sum : multiply_add(of_y, of_r, sum);
  }
};

// A block takes one unsolved tile of one member. It takes in terms that have become known, and then
// solves its tile if that is in this wave.
template <class T>
struct SteinWave {
  static constexpr int kThreads = 2 * kWaveThreads;
  // y starts as f, and `f` is `y`. w starts as zero, and gathers the terms of y·r that are known.
  // A single tile needs neither start, and has no w.
  Batch<const T> f, s, t, r, factors;
  Batch<T> y, w = {};
  int room = 0, number = 0;

  HYBRID_INLINE Wave wave() const {
    return {Tiles{s[0], room}.count(), Tiles{r[0], room}.count(), number};
  }
  static Index shared_bytes(int room) {
    return max(TileSum<T>::shared_bytes(room), 5 * SharedCells<T>::bytes(Cuts::most(room)));
  }
  // Shared memory limits the number of blocks, so a batch gains nothing from smaller ones.
  Grid grid() const {
    return {y.count * wave().tasks(), threads_for(wave(), room, 1), shared_bytes(room)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const unsigned index = unsigned(block.index()), tasks = wave().tasks(), member = index / tasks;
    const TileTask task = wave().task(int(index % tasks));
    if (!wave().exists(task)) return;
    const Tiles down{s[member], room}, across{r[member], room};
    const Range rows = down.rows_up({task.p, task.p + 1}), below = down.rows_up(task.below);
    const Range cols = across.rows_of({task.q, task.q + 1}), left = across.rows_of(task.left);
    if (!below.empty()) {
      const TileSum<T> sum(block, y[member].block(rows, cols), room);
      sum.take(block, t[member].block(rows, below), w[member].block(below, cols), AddTerm());
      sum.take(block, s[member].block(rows, below), y[member].block(below, cols), SubtractTerm());
      sum.finish(block);
    }
    if (!left.empty()) {
      const TileSum<T> sum(block, w[member].block(rows, cols), room);
      sum.take(block, y[member].block(rows, left), r[member].block(left, cols), AddJoinedTerm());
      sum.finish(block);
    }
    if (task.is_due) solve(block, member, rows, cols);
  }

 private:
  using Tiles = Tiling<T, false>;
  using Cuts = CellCuts<false>;

  struct SharedTiles {
    SharedCells<T> s, t, r, y, w;
  };

  struct Unknown {
    const SharedTiles& tiles;
    Matrix<T> home_y, home_w;
    int row, col;
    CellLines rows, cols;
    Cell<T> y, w, factors;

    HYBRID_KERNEL void take_below(int k) {
      take_product(y, tiles.t(row, k), tiles.w(k, col), AddTerm());
      take_product(y, tiles.s(row, k), tiles.y(k, col), SubtractTerm());
    }
    HYBRID_KERNEL void take_left(int k) {
      take_product(w, tiles.y(row, k), tiles.r(k, col), AddJoinedTerm());
    }
    HYBRID_KERNEL void solve() {
      const Cell<T> s = tiles.s(row, row), t = tiles.t(row, row), r = tiles.r(col, col);
      const auto solve_entry = [&](int i, int j) {
        if (i == 0) y(0, j) = multiply_add(t(0, 1), w(1, j), y(0, j) - s(0, 1) * y(1, j));
        if (j == 1) w(i, 1) = AddJoinedTerm()(y(i, 0), r(0, 1), w(i, 1));
        y(i, j) = factors(i, j) * multiply_add(t(i, i), w(i, j), y(i, j));
        w(i, j) = AddJoinedTerm()(y(i, j), r(j, j), w(i, j));
      };
      solve_entry(1, 0), solve_entry(0, 0), solve_entry(1, 1), solve_entry(0, 1);
      tiles.y(row, col) = y, tiles.w(row, col) = w;
    }
    HYBRID_KERNEL void finish() {
      write_cell(y, home_y, rows, cols);
      if (home_w.data) write_cell(w, home_w, rows, cols);
    }
  };

  template <class Block>
  HYBRID_KERNEL void solve(Block& block, Index member, Range rows, Range cols) const {
    const Matrix<const T> s_tile = s[member].block(rows, rows),
                          r_tile = r[member].block(cols, cols);
    const Cuts down(block, s_tile), across(block, r_tile);
    SharedMemory shared(block);
    const auto take = [&] { return SharedCells<T>(shared, Cuts::most(room)); };
    const SharedTiles tiles{take(), take(), take(), take(), take()};
    tiles.s.load_triangle(block, s_tile, down);
    tiles.t.load_triangle(block, t[member].block(rows, rows), down);
    tiles.r.load_triangle(block, r_tile, across);
    block.sync();
    const auto own = [&](auto batch) { return batch[member].block(rows, cols); };
    const Matrix<T> home_w = w.data ? own(w) : Matrix<T>{};
    solve_cells(block, down.count(), across.count(), [&](int row, int col) {
      const auto read = [&](In<T> tile) { return read_cell(tile, down[row], across[col]); };
      return Unknown{tiles,
                     own(y),
                     home_w,
                     row,
                     col,
                     down[row],
                     across[col],
                     read(own(f)),
                     w.data ? read(home_w) : Cell<T>{},
                     read(own(factors))};
    });
  }
};
HYBRID_EXPORT_KERNEL(SteinWave)

}  // namespace hybrid
