// Where the bulge chains in flight are, and how they move. It never looks at the matrix or a clock.
//
// A sweep is a train of chains. In one tick, each chain with a free window ahead crosses it, and
// one whose way is closed moves up to the obstacle.
#pragma once

#include <deque>
#include <vector>

#include "kernels/schur/chase.h"

namespace hybrid {

class ChainSchedule {
 public:
  // A window has at most `window` rows. Chains get at most `bulges` bulges, and fewer if it is
  // small.
  ChainSchedule(Index window, Index bulges);

  // Queues a sweep that enters at row `top`, which is not below any chain.
  void add_sweep(Index top, Range shift_pairs);
  Index sweeps() const;
  Index most_bulges() const { return bulges_; }
  // The first row that a chain touches, or `otherwise`.
  Index first_busy_row(Index otherwise) const;
  // How many ticks it takes a chain to cross this many rows, and a sweep to pass one row.
  Index ticks_to_cross(Index rows) const { return ceil_div(rows, steps_per_tick()); }
  Index ticks_to_pass(Index shift_pairs) const {
    return ticks_to_cross(ceil_div(shift_pairs, bulges_) * window_);
  }

  // Sends out of the matrix all but the newest `kept` sweeps, and every chain that has reached
  // `row`.
  void dismiss(Index kept, Index row);
  bool has_dismissed_chains() const { return !chains_.empty() && chains_.front().dismissed; }
  // Plans at most `most` moves. Dismissed chains may enter `reserved`, the last rows of the matrix.
  std::vector<ChainMove> tick(Range reserved, Index most);

 private:
  struct Chain {
    Index sweep, top, leading_row;
    Range shift_pairs;
    bool dismissed = false;

    Index last_bulge_row() const { return leading_row - kBulgeSpacing * (shift_pairs.size() - 1); }
    Index first_row() const { return max(top, last_bulge_row() - 1); }
    // The right-hand update of a bulge at row k fills row k + 3.
    Index end_row() const { return leading_row + 3; }
  };

  // A dismissed chain's next window.
  Range rows_to_leave(const Chain& chain, Range reserved, bool is_last) const;
  Index steps_per_tick() const { return window_ - kBulgeSpacing * bulges_ - 1; }

  Index window_, bulges_;
  Index sweeps_added_ = 0;
  // The lowest first.
  std::deque<Chain> chains_;
};

}  // namespace hybrid
