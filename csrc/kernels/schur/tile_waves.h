// The order in which the tiles of a triangular equation are solved.
//
// A tile needs those below it and those left of it. So a diagonal of tiles can be solved at once: a
// wave, which moves from the bottom left to the top right. Tile (p, q), the p-th from the bottom in
// column q, is in wave p + q. Meanwhile other blocks give later tiles the terms that are known.
#pragma once

#include "kernels/schur/schur_blocks.h"

namespace hybrid {

// Cuts the rows of an upper triangle into tiles of at most `room`. With kPairs it may have 2×2
// blocks on its diagonal, and a tile grows by a row rather than part one; `room` is then at
// least 2.
template <class T, bool kPairs = !kIsComplex<T>>
struct Tiling {
  Matrix<const T> form;
  int room;

  HYBRID_INLINE int count() const {
    return max(ceil_div(int(form.rows) - kPairs, room - kPairs), 1);
  }
  HYBRID_INLINE Range rows_of(Range tiles) const {
    return tiles.empty() ? Range{} : Range{border(tiles.begin), border(tiles.end)};
  }
  // The same, for tiles that are counted from the bottom.
  HYBRID_INLINE Range rows_up(Range tiles) const {
    return rows_of({count() - tiles.end, count() - tiles.begin});
  }

 private:
  HYBRID_INLINE Index border(Index tile) const {
    const Index row = tile * (room - kPairs);
    if (row + kPairs >= form.rows) return tile > 0 ? form.rows : 0;
    return row + (kPairs && starts_pair<T>(form, form.rows, row - 1));
  }
};

// A block's tile, and the solved tiles of its column and its row whose terms it takes in.
struct TileTask {
  int p, q;
  Range below, left;
  bool is_due;
};

struct Wave {
  // A tile takes in the terms of this many waves at a time, so it is read and written less often.
  static constexpr int kGathered = 2;
  int row_tiles, col_tiles, number;

  HYBRID_INLINE int count() const { return row_tiles + col_tiles - 1; }
  HYBRID_INLINE int tasks() const {
    const int later_diagonals = number > 0 ? ceil_div(count() - 1 - number, kGathered) : 0;
    return (1 + later_diagonals) * min(row_tiles, col_tiles);
  }

  // This wave's tiles come first, and lack only the last wave's terms. The next wave's follow.
  // A task beyond the end of its diagonal does not exist.
  HYBRID_INLINE TileTask task(int index) const {
    const int longest = min(row_tiles, col_tiles), slot = index / longest;
    const int diagonal = slot == 0 ? number : number + 1 + (slot - 1) * kGathered;
    const int since = number - (slot == 0 ? 1 : kGathered);
    const int q = max(diagonal - row_tiles + 1, 0) + index % longest, p = diagonal - q;
    return {p, q, {max(since - q, 0), number - q}, {max(since - p, 0), number - p}, slot == 0};
  }
  HYBRID_INLINE bool exists(TileTask task) const { return task.p >= 0 && task.q < col_tiles; }
};

// Two blocks of this many threads fit a multiprocessor's registers, if a kernel is compiled for
// twice as many.
inline constexpr int kWaveThreads = 256;

// A thread for each 2×2 cell of a tile. A batch of single tiles gains from more and smaller blocks.
inline int threads_for(Wave wave, int room, Index members) {
  const bool is_small_batch = members > 1 && wave.count() == 1;
  return min(ceil_div(room, 2) * ceil_div(room, 2), kWaveThreads / (is_small_batch ? 2 : 1));
}

}  // namespace hybrid
