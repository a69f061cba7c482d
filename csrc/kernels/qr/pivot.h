// What the kernels of pivoted QR share.
//
// They see each column scaled by a power of two of its own, which changes neither the reflectors
// nor any rounding. Squares then stay in range however the columns differ, and only the choice of a
// pivot needs their true sizes.
#pragma once

#include "kernels/common/column_teams.h"
#include "kernels/common/reflector.h"

namespace hybrid {

// Travels with its column.
struct Label {
  int source;    // the column of the input
  int exponent;  // the true column is 2^exponent times the stored one
};

template <class R>
HYBRID_INLINE R true_norm(R squared_norm, Label label) {
  return times_power_of_two(std::sqrt(squared_norm), label.exponent);
}

// A squared norm that subtractions have reduced below this share of its value is not trusted. The
// margin over √ε covers the rounding of a whole panel.
template <class T>
inline constexpr Real<T> kTrustedShare = sizeof(Real<T>) == 8 ? 0x1p-22 : 0x1p-8;

// A column that may become the pivot. Of equal ones, the first in the current order wins.
template <class R>
struct alignas(16) Candidate {
  R norm = -1;
  int position = 0, column = 0;

  // Where a column stands once this pivot has traded places with the column at `step`.
  HYBRID_INLINE int moves(int old_position, Index step) const {
    return old_position == position ? int(step) : old_position == step ? position : old_position;
  }
};
template <class R>
HYBRID_INLINE Candidate<R> stronger(Candidate<R> a, Candidate<R> b) {
  // Norms compare as their bits do, which is quicker, and without branches.
  BitsOf<R> of_a, of_b;
  __builtin_memcpy(&of_a, &a.norm, sizeof of_a), __builtin_memcpy(&of_b, &b.norm, sizeof of_b);
  return (of_b > of_a) | ((of_b == of_a) & (b.position < a.position)) ? b : a;
}
template <class Block, class R>
HYBRID_KERNEL Candidate<R> shuffle_xor(Block& block, Candidate<R> x, int mask) {
  return {block.shuffle_xor(x.norm, mask), block.shuffle_xor(x.position, mask),
          block.shuffle_xor(x.column, mask)};
}

// Finds the strongest candidate among the threads of `voters` blocks.
template <class R>
class Election {
 public:
  // `ballots` has room for two per voter: a fast block votes again while a slow one still counts.
  HYBRID_KERNEL Election(Candidate<R>* ballots, Index voter, Index voters)
      : ballots_(ballots), voter_(int(voter)), voters_(int(voters)) {}

  HYBRID_KERNEL void nominate(Candidate<R> candidate) {
    // A downdate that underflows leaves −0, whose bits would lose even to no candidate at all.
    candidate.norm = std::fabs(candidate.norm);
    mine_ = stronger(mine_, candidate);
  }

  // A barrier for the block, and with several voters for the whole grid. If only every
  // `spacing`-th thread nominates, which is a power of two, saying so saves shuffles.
  template <class Block>
  HYBRID_KERNEL Candidate<R> decide(Block& block, int spacing = 1) {
    collect(block, spacing);
    return vote(block, voters_ == 1 || block.warp() == 0 ? favourite(block) : Candidate<R>{});
  }

  // The same, and the whole block calls publish(its own strongest) before the others learn of it.
  template <class Block, class Publish>
  HYBRID_KERNEL Candidate<R> decide(Block& block, int spacing, Publish publish) {
    collect(block, spacing);
    const Candidate<R> own = favourite(block);
    publish(own);
    return vote(block, own);
  }

 private:
  template <class Block>
  HYBRID_KERNEL void collect(Block& block, int spacing) {
    const Candidate<R> best = across_lanes(block, mine_, Block::kLanes, spacing);
    mine_ = {};
    if (block.lane() == 0) reinterpret_cast<Candidate<R>*>(block.shared())[block.warp()] = best;
    block.sync();
  }

  template <class Block>
  HYBRID_KERNEL static Candidate<R> favourite(Block& block) {
    const auto* const of_warp = reinterpret_cast<const Candidate<R>*>(block.shared());
    const int span = min(1 << exponent_of(float(2 * block.warps() - 1)), Block::kLanes);
    Candidate<R> best = of_warp[min(block.lane() & (span - 1), block.warps() - 1)];
    if constexpr (Block::kLanes < kMaxWarps) {
      for (int warp = block.lane() + span; warp < block.warps(); warp += span)
        best = stronger(best, of_warp[warp]);
    }
    return across_lanes(block, best, span, 1);
  }

  template <class Block>
  HYBRID_KERNEL Candidate<R> vote(Block& block, Candidate<R> own) {
    if (voters_ == 1) {
      block.sync();
      return own;
    }
    offset_ = voters_ - offset_;
    if (block.thread() == 0) ballots_[offset_ + voter_] = own;
    block.sync_grid();
    Candidate<R>* const winner = reinterpret_cast<Candidate<R>*>(block.shared());
    if (block.warp() == 0) {
      const Candidate<R> best = count_ballots(block);
      if (block.lane() == 0) *winner = best;
    }
    block.sync();
    const Candidate<R> best = *winner;
    block.sync();
    return best;
  }

  template <class Block>
  HYBRID_KERNEL Candidate<R> count_ballots(Block& block) const {
    // One round of loads serves 160 voters.
    constexpr int kDepth = 5;
    Candidate<R> best;
    HYBRID_NO_UNROLL
    for (int first = block.lane(); first < voters_; first += kDepth * Block::kLanes) {
      Candidate<R> others[kDepth];
      HYBRID_UNROLL
      for (int u = 0; u < kDepth; ++u)
        others[u] = ballots_[offset_ + min(first + u * Block::kLanes, voters_ - 1)];
      HYBRID_UNROLL
      for (int u = 0; u < kDepth; ++u) best = stronger(best, others[u]);
    }
    return across_lanes(block, best, Block::kLanes, 1);
  }

  // The strongest of every `spacing`-th among `span` neighbouring lanes.
  template <class Block>
  HYBRID_KERNEL static Candidate<R> across_lanes(Block& block, Candidate<R> best, int span,
                                                 int spacing) {
    HYBRID_UNROLL
    for (int mask = Block::kLanes / 2; mask > 0; mask /= 2) {
      if (spacing <= mask && mask < span) best = stronger(best, shuffle_xor(block, best, mask));
    }
    return best;
  }

  Candidate<R>* ballots_;
  int voter_, voters_, offset_ = 0;
  Candidate<R> mine_;
};

// What is known of a matrix before it is factored.
struct Survey {
  int fixed_columns;
  int not_finite;
};

}  // namespace hybrid
