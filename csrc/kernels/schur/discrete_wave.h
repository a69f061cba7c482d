// Y − R·Y·S = F for upper triangular R and S, in waves of tiles. A real R or S may have 2×2 blocks
// on its diagonal, as a Schur form does.
#pragma once

#include "kernels/schur/pair_equation.h"
#include "kernels/schur/tile_sum.h"
#include "kernels/schur/tile_waves.h"

namespace hybrid {

// A block takes one unsolved tile of one member. It takes in terms that have become known, and then
// solves its tile if that is in this wave.
template <class T>
struct DiscreteWave {
  static constexpr int kThreads = 2 * kWaveThreads;
  // Y starts as F, and `f` is `y`. W starts as zero, and gathers the terms of Y·S that are known.
  // A single tile needs neither start, and has no W.
  Batch<const T> f, r, s;
  Batch<T> y, w = {};
  int room = 0, number = 0;

  HYBRID_INLINE Wave wave() const {
    return {Tiling<T>{r[0], room}.count(), Tiling<T>{s[0], room}.count(), number};
  }
  static Index shared_bytes(int room) {
    return max(TileSum<T>::shared_bytes(room), 4 * SharedCells<T>::bytes(Cuts::most(room)));
  }
  Grid grid() const {
    return {y.count * wave().tasks(), threads_for(wave(), room, y.count), shared_bytes(room)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const unsigned index = unsigned(block.index()), tasks = wave().tasks(), member = index / tasks;
    const TileTask task = wave().task(int(index % tasks));
    if (!wave().exists(task)) return;
    const Tiling<T> down{r[member], room}, across{s[member], room};
    const Range rows = down.rows_up({task.p, task.p + 1}), below = down.rows_up(task.below);
    const Range cols = across.rows_of({task.q, task.q + 1}), left = across.rows_of(task.left);
    if (rows.empty() || cols.empty()) return;
    if (!below.empty()) {
      const TileSum<T> sum(block, y[member].block(rows, cols), room);
      sum.take(block, r[member].block(rows, below), w[member].block(below, cols), AddTerm());
      sum.finish(block);
    }
    if (!left.empty()) {
      const TileSum<T> sum(block, w[member].block(rows, cols), room);
      sum.take(block, y[member].block(rows, left), s[member].block(left, cols), AddTerm());
      sum.finish(block);
    }
    if (task.is_due) solve(block, member, rows, cols);
  }

 private:
  using Cuts = CellCuts<!kIsComplex<T>>;

  struct SharedTiles {
    SharedCells<T> r, s, y, w;

    // Nothing below a complex triangle's diagonal is read.
    HYBRID_KERNEL static Cell<T> diagonal(const SharedCells<T>& triangle, int k) {
      Cell<T> cell = triangle(k, k);
      if (kIsComplex<T>) cell(1, 0) = T(0);
      return cell;
    }
  };

  struct Unknown {
    const SharedTiles& tiles;
    Matrix<T> home_y, home_w;
    int row, col;
    CellLines rows, cols;
    Cell<T> y, w;
    CellSystem<T> system;

    HYBRID_KERNEL void take_below(int k) {
      take_product(y, tiles.r(row, k), tiles.w(k, col), AddTerm());
    }
    HYBRID_KERNEL void take_left(int k) {
      take_product(w, tiles.y(row, k), tiles.s(k, col), AddTerm());
    }
    HYBRID_KERNEL void solve() {
      take_product(y, tiles.diagonal(tiles.r, row), w, AddTerm());
      system.solve(y);
      take_product(w, y, tiles.diagonal(tiles.s, col), AddTerm());
      tiles.y(row, col) = y, tiles.w(row, col) = w;
    }
    HYBRID_KERNEL void finish() {
      write_cell(y, home_y, rows, cols);
      if (home_w.data) write_cell(w, home_w, rows, cols);
    }
  };

  template <class Block>
  HYBRID_KERNEL void solve(Block& block, Index member, Range rows, Range cols) const {
    const In<T> r_tile = r[member].block(rows, rows), s_tile = s[member].block(cols, cols);
    const Cuts down(block, r_tile), across(block, s_tile);
    SharedMemory shared(block);
    const auto take = [&] { return SharedCells<T>(shared, Cuts::most(room)); };
    const SharedTiles tiles{take(), take(), take(), take()};
    tiles.r.load_triangle(block, r_tile, down);
    tiles.s.load_triangle(block, s_tile, across);
    block.sync();
    const auto own = [&](auto batch) { return batch[member].block(rows, cols); };
    const Matrix<T> home_w = w.data ? own(w) : Matrix<T>{};
    solve_cells(block, down.count(), across.count(), [&](int row, int col) {
      const CellLines its_rows = down[row], its_cols = across[col];
      const Cell<T> given = read_cell(own(f), its_rows, its_cols);
      const Cell<T> known = w.data ? read_cell(home_w, its_rows, its_cols) : Cell<T>{};
      const Cell<T> a = tiles.r(row, row), b = tiles.s(col, col);
      const auto weight = [&](int i, int j, int k, int l) {
        return T(i == k && j == l) - a(i, k) * b(l, j);
      };
      return Unknown{tiles,    own(y),   home_w, row,   col,
                     its_rows, its_cols, given,  known, {weight, {}}};
    });
  }
};
HYBRID_EXPORT_KERNEL(DiscreteWave)

}  // namespace hybrid
