// UnblockedQr for matrices that several blocks hold in shared memory, with a warp for each column.
// A step is a chain of latencies, so it is kept as short as can be.
#pragma once

#include "kernels/common/subblock.h"
#include "kernels/qr/pivot.h"

namespace hybrid {

// Persistent. In each step a block writes out the one column that it votes for, and reads the one
// that wins.
template <class T>
struct SpreadQr {
  using R = Real<T>;
  static constexpr int kThreads = 512;
  // A lane takes this many rows at a time. Zeros below each column spare it all tests.
  static constexpr int kRows = 4;
  // The members lie side by side, so that one may be part of a larger matrix.
  Matrix<T> members;
  Index n;
  // As in UnblockedQr.
  Batch<T> tau;
  const Label* labels;
  const Survey* surveys;
  R tolerance;
  Index voters;
  int* positions;
  R* tails;
  Candidate<R>* ballots;

  HYBRID_INLINE static int stride_for(Index rows, int lanes) { return int(rows) + kRows * lanes; }
  // For a block's `cols` columns and the pivot's.
  static Index shared_bytes(Index rows, Index cols, int lanes) {
    return shared_bytes_for<Standing>(cols) +
           shared_bytes_for<T>(stride_for(rows, lanes) * (cols + 1));
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index member = block.index() / voters, voter = block.index() % voters;
    const Survey survey = surveys ? surveys[member] : Survey{};
    const Range cols = share_of({0, n}, voter, voters);
    const int m = int(members.rows), first = int(cols.begin), count = int(cols.size());
    const Matrix<T> home = members.col_block({member * n, (member + 1) * n});
    R* const tail = tails + member * n;
    SharedMemory shared(block);
    Standing* const standings = shared.take<Standing>(count);
    const Tile<T> tile{shared.take<T>(0), stride_for(m, Block::kLanes)};
    T* const x = &tile(0, count);
    WarpTeam<Block> warp{block};
    Election election(ballots + 2 * voters * member, voter, voters);

    const auto nominate = [&](int c, Standing standing, T head, R rest) {
      tail[first + c] = rest;
      const R norm = true_norm(abs_squared(head) + rest, standing.label);
      election.nominate(
          {standing.place < survey.fixed_columns ? R(INFINITY) : norm, standing.place, first + c});
    };
    share_out(block, m, tile.stride, [&](int i) { x[i] = T(0); });
    for (int c = block.warp(); c < count; c += block.warps()) {
      R rest = 0;
      for (int i = block.lane(); i < tile.stride; i += Block::kLanes) {
        const T entry = tile(i, c) = i < m ? home(i, first + c) : T(0);
        if (i > 0) rest += abs_squared(entry);
      }
      rest = reduce_block(warp, rest, Sum());
      if (block.lane() != 0) continue;
      standings[c] = {labels[member * n + first + c], first + c};
      if (!survey.not_finite) nominate(c, standings[c], tile(0, c), rest);
    }

    int done = 0;
    R least = 0;
    HYBRID_NO_UNROLL
    for (int k = 0; k < int(tau.rows); ++k) {
      const Candidate<R> pivot = election.decide(block, Block::kLanes, [&](Candidate<R> own) {
        if (own.norm >= 0)
          copy_rows(block, &tile(0, own.column - first), &home(0, own.column), k, m);
      });
      if (k == 0 && tolerance > 0) least = tolerance * pivot.norm;
      // Once nothing is nominated, a block only keeps the grid's barriers.
      if (pivot.norm < 0 || (tolerance > 0 && pivot.norm <= least)) continue;
      done = k + 1;
      const R pivot_tail = tail[pivot.column];
      copy_rows(block, &home(0, pivot.column), x, k, m);
      block.sync();
      const Reflection<T> h = reflect(x[k], pivot_tail);
      HYBRID_NO_UNROLL
      for (int c = block.warp(); c < count; c += block.warps()) {
        Standing standing = standings[c];
        standing.place = pivot.moves(standing.place, k);
        const R rest = standing.place > k ? reflect_column(block, h, x + k, &tile(k, c), m - k) : 0;
        block.sync_warp();
        if (block.lane() != 0) continue;
        standings[c].place = standing.place;
        if (standing.place > k) nominate(c, standing, tile(k + 1, c), rest);
      }
    }

    // Pivot columns were read by all, so they become reflectors only now.
    block.sync_grid();
    for (int c = block.warp(); c < count; c += block.warps()) {
      const int j = first + c, place = standings[c].place, k = min(place, done);
      const Reflection<T> h = k < done ? reflect(tile(k, c), tail[j]) : Reflection<T>{0, 0, 0};
      share_out(warp, 0, m, [&](int i) {
        home(i, j) = i < k ? tile(i, c) : i == k ? T(h.beta) : tile(i, c) * h.scale;
      });
      if (block.lane() != 0) continue;
      positions[member * n + j] = place;
      if (place < tau.rows) tau[member](place, 0) = h.tau;
    }
  }

 private:
  struct Standing {
    Label label;
    int place;
  };

  template <class Block>
  HYBRID_KERNEL static void copy_rows(Block& block, const T* from, T* to, int begin, int end) {
    const int step = block.threads();
    HYBRID_NO_UNROLL
    for (int i = begin + block.thread(); i < end; i += kRows * step) {
      T entries[kRows];
      HYBRID_UNROLL
      for (int u = 0; u < kRows; ++u) entries[u] = from[min(i + u * step, end - 1)];
      HYBRID_UNROLL
      for (int u = 0; u < kRows; ++u) {
        if (i + u * step < end) to[i + u * step] = entries[u];
      }
    }
  }

  // Applies x's reflector to y, by one warp, and returns y's squared norm from its third row on.
  // Lane 0 writes the first two.
  template <class Block>
  HYBRID_KERNEL static R reflect_column(Block& block, Reflection<T> h, const T* x, T* y, int rows) {
    const auto each_row = [&](auto visit) {
      HYBRID_NO_UNROLL
      for (int top = 2; top < rows; top += kRows * Block::kLanes) {
        const int i = top + block.lane();
        T of_x[kRows], of_y[kRows];
        HYBRID_UNROLL
        for (int u = 0; u < kRows; ++u)
          of_x[u] = x[i + u * Block::kLanes], of_y[u] = y[i + u * Block::kLanes];
        HYBRID_UNROLL
        for (int u = 0; u < kRows; ++u) visit(u % 2, of_x[u], of_y[u], y[i + u * Block::kLanes]);
      }
    };
    const T head = y[0], second = y[1], x_second = x[1];
    T dots[2] = {};
    each_row([&](int half, T of_x, T of_y, T&) {
      dots[half] = multiply_add(conj(of_x), of_y, dots[half]);
    });
    const T dot =
        multiply_add(conj(x_second), second, reduce_warp(block, dots[0] + dots[1], Sum()));
    const T step = -conj(h.tau) * (head + conj(h.scale) * dot), factor = step * h.scale;
    R squares[2] = {};
    each_row([&](int half, T of_x, T of_y, T& place) {
      squares[half] += abs_squared(place = multiply_add(factor, of_x, of_y));
    });
    block.sync_warp();
    if (block.lane() == 0) y[0] = head + step, y[1] = multiply_add(factor, x_second, second);
    return reduce_warp(block, squares[0] + squares[1], Sum());
  }
};
HYBRID_EXPORT_KERNEL(SpreadQr)

}  // namespace hybrid
