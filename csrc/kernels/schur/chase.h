// Chases chains of 3×3 bulges through diagonal windows of a Hessenberg matrix, a block per window.
#pragma once

#include "kernels/schur/chase_parts.h"

namespace hybrid {

// One chain's move. Its leading row counts from the window's first.
struct ChainMove {
  std::int32_t begin;
  std::int32_t first_shift_pair;
  std::uint8_t size, bulges, leading_row, steps;
};

// Where each part's threads begin in a block, after the diagonal's. They fill whole warps.
template <class T>
struct ChaseCrews {
  int tiles, transform, strips;

  HYBRID_INLINE ChaseCrews(int size, int bulges, int lanes)
      : tiles(round_up(bulges, lanes)),
        transform(tiles + round_up(bulges * (bulges - 1) / 2, lanes)),
        strips(transform + round_up(ceil_div(bulges, TransformPart<T>::kBulges) * size, lanes)) {}
};

template <class T>
struct ChaseLayout {
  int size;

  // One more than a multiple of four spreads the diagonal tiles over the banks.
  HYBRID_INLINE int h_stride() const { return round_up(size + 2 * kChaseMargin - 1, 4) + 1; }
  HYBRID_INLINE int h_entries() const { return h_stride() * (size + kChaseMargin); }
  HYBRID_INLINE int u_entries() const { return odd_stride(size) * (size + 1); }
  Index bytes() const {
    return shared_bytes_for<T>(h_entries()) + shared_bytes_for<T>(u_entries()) +
           shared_bytes_for<typename ChainInWindow<T>::Slot>(2 * kMostBulges) +
           shared_bytes_for<ShiftPair<Real<T>>>(kMostBulges);
  }
};

// One block's part of ChaseChains.
template <class T, class Block>
class ChaseWindow {
 public:
  HYBRID_KERNEL ChaseWindow(Block& block, ChainMove move)
      : block_(block), chain_{kept(move.size),
                              kept(move.bulges),
                              kept(move.leading_row),
                              kept(move.steps),
                              {},
                              {},
                              {},
                              {}} {
    const ChaseLayout<T> layout{chain_.size};
    SharedMemory shared(block);
    chain_.slots = shared.take<typename ChainInWindow<T>::Slot>(2 * kMostBulges);
    chain_.shifts = shared.take<ShiftPair<Real<T>>>(kMostBulges);
    chain_.h = {shared.take<T>(layout.h_entries()) + kChaseMargin, layout.h_stride()};
    chain_.u = {shared.take<T>(layout.u_entries()), odd_stride(chain_.size)};
  }

  HYBRID_KERNEL void chase(Matrix<T> window, const ShiftPair<Real<T>>* shifts,
                           Matrix<T> transform) {
    const int size = chain_.size, bulges = chain_.bulges;
    share_out(block_, 0, kMostBulges, [&](int bulge) {
      chain_.reflector(bulge, 0) = chain_.reflector(bulge, 1) = {T(0), T(0), T(0)};
    });
    if (block_.warp() == block_.warps() - 1) {
      for (int b = block_.lane(); b < bulges; b += Block::kLanes) chain_.shifts[b] = shifts[b];
    }
    load(window);
    block_.sync();
    share_out(block_, 0, bulges, [&](int bulge) {
      DiagonalPart<T> part(chain_, bulge, 0);
      part.start();
      part.store();
    });
    block_.sync();

    const ChaseCrews<T> crews(size, bulges, Block::kLanes);
    Block::kLanes > 1 && block_.threads() >= crews.strips + bulges ? chase_in_crews(crews)
                                                                   : chase_in_turn();
    share_out(block_, 1, min(chain_.row_of(bulges - 1, chain_.steps), size), [&](int k) {
      if (is_negligible_subdiagonal<T>(chain_.h, k)) chain_.h(k, k - 1) = T(0);
    });
    block_.sync();
    each_row(size, [&](int i, int first, int spacing) {
      T *entry = &window(i, first), *factor = &transform(i, first);
      for (int j = first; j < size; j += spacing) {
        if (i <= j + kBulgeSpacing) *entry = chain_.h(i, j);
        *factor = chain_.u(i, j);
        entry += spacing * window.stride, factor += spacing * transform.stride;
      }
    });
  }

 private:
  // Keeps the compiler from fetching a field of the move again in every step.
  HYBRID_KERNEL int kept(int value) const { return block_.shuffle(value, 0); }

  // Calls visit(row, first column, columns' spacing) for this thread's share of `rows` rows.
  template <class Visit>
  HYBRID_KERNEL void each_row(int rows, Visit visit) const {
    const int height = min(rows, block_.threads()), width = block_.threads() / height;
    if (block_.thread() >= height * width) return;
    HYBRID_NO_UNROLL
    for (int i = block_.thread() % height; i < rows; i += height)
      visit(i, block_.thread() / height, width);
  }

  HYBRID_KERNEL void load(Matrix<T> window) {
    constexpr int kLoads = 8;
    const int size = chain_.size;
    each_row(size + 2 * kChaseMargin, [&](int row, int first, int spacing) {
      const int i = row - kChaseMargin;
      const T* from = &window(i, first);
      HYBRID_NO_UNROLL
      for (; first < size + kChaseMargin; first += kLoads * spacing) {
        T entries[kLoads];
        HYBRID_UNROLL
        for (int l = 0; l < kLoads; ++l) {
          const int j = first + l * spacing;
          entries[l] = chain_.holds(i) && j < size && i <= j + kBulgeSpacing ? *from : T(0);
          from += spacing * window.stride;
        }
        HYBRID_UNROLL
        for (int l = 0; l < kLoads; ++l) {
          const int j = first + l * spacing;
          if (j < size + kChaseMargin) chain_.h(i, j) = entries[l];
          if (j <= size && chain_.holds(i)) chain_.u(i, j) = T(i == j ? 1 : 0);
        }
      }
    });
  }

  // Each thread keeps to one part.
  HYBRID_KERNEL void chase_in_crews(ChaseCrews<T> crews) {
    const int thread = block_.thread(), size = chain_.size, bulges = chain_.bulges;
    const auto diagonal = [&] { return DiagonalPart<T>(chain_, thread, 0, thread < bulges); };
    const auto tile = [&] {
      int bulge = 1, ahead = thread - crews.tiles;
      for (; ahead >= bulge && bulge < bulges; ++bulge) ahead -= bulge;
      return TilePart<T>(chain_, bulge, ahead, ahead >= 0 && bulge < bulges);
    };
    const auto transform = [&] {
      const int own = thread - crews.transform;
      return TransformPart<T>(chain_, own / size, own % size,
                              own >= 0 && own / size * TransformPart<T>::kBulges < bulges);
    };
    const auto strip = [&] {
      const int own = thread - crews.strips, team = (block_.threads() - crews.strips) / bulges;
      return StripPart<T>(chain_, own / team, own % team, team, own >= 0 && own / team < bulges);
    };
    if constexpr (Block::kWarpsMayPart) {
      thread < crews.tiles       ? run(diagonal())
      : thread < crews.transform ? run(tile())
      : thread < crews.strips    ? run(transform())
                                 : run(strip());
    } else {
      run(diagonal(), tile(), transform(), strip());
    }
    block_.sync();
  }

  template <class... Parts>
  HYBRID_KERNEL void run(Parts&&... parts) {
    HYBRID_NO_UNROLL
    for (int step = 0; step < chain_.steps; ++step) {
      (parts.step(step), ...);
      block_.sync_apart();
    }
    (parts.store(), ...);
  }

  // For a block with too few threads for crews. The tiles go with the strips, a side at a time.
  HYBRID_KERNEL void chase_in_turn() {
    const Tile<T> h = chain_.h, u = chain_.u;
    const int size = chain_.size;
    const auto reflect = [&](Reflector3<T> r, T* line, int along, int apart, int begin, int end) {
      for (int i = begin + block_.thread(); i < end; i += block_.threads())
        r.apply(line + i * apart, along);
    };
    for (int step = 0; step < chain_.steps; ++step) {
      const auto each_inside = [&](auto visit) {
        for (int bulge = 0; bulge < chain_.bulges; ++bulge) {
          const int k = chain_.row_of(bulge, step);
          if (chain_.is_inside(k)) visit(bulge, k, chain_.reflector(bulge, step));
        }
        block_.sync();
      };
      share_out(block_, 0, chain_.bulges, [&](int bulge) {
        DiagonalPart<T> part(chain_, bulge, step);
        part.step(step);
        part.store();
      });
      each_inside([&](int, int k, Reflector3<T> r) {
        reflect(r.conjugated(), &h(k, 0), 1, h.stride, k + kBulgeSpacing, size);
      });
      each_inside([&](int bulge, int k, Reflector3<T> r) {
        reflect(r, &h(0, k), h.stride, 1, 0, k);
        // Outside these rows, the three columns are still zero.
        reflect(r, &u(0, k), u.stride, 1, max(k - step, 0), min(k + 2 * bulge + 3, size));
      });
    }
  }

  Block& block_;
  ChainInWindow<T> chain_;
};

template <class T>
struct ChaseChains {
  // A bound that leaves each part its registers.
  static constexpr int kThreads = sizeof(T) > 8 ? 640 : 1024;
  static constexpr int kMostMoves = 64;
  Matrix<T> h;
  const ShiftPair<Real<T>>* shifts;
  // Out: the product of each window's reflectors, in the top left of one member.
  Batch<T> transforms;
  ChainMove moves[kMostMoves];

  const void* end_of_list() const { return moves + transforms.count; }
  // Enough for a thread on each line of each bulge's strips.
  static int threads_for(int size, int bulges, int lanes) {
    return ChaseCrews<T>(size, bulges, lanes).strips + bulges * (size - kBulgeSpacing * bulges);
  }
  Grid grid(int threads) const {
    int size = 0;
    for (Index i = 0; i < transforms.count; ++i) size = max(size, moves[i].size);
    return {transforms.count, threads, ChaseLayout<T>{size}.bytes()};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const ChainMove move = moves[block.index()];
    const Range rows{move.begin, move.begin + move.size};
    ChaseWindow<T, Block>(block, move)
        .chase(h.block(rows, rows), shifts + move.first_shift_pair, transforms[block.index()]);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(ChaseChains)

}  // namespace hybrid
