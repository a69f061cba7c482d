#include "stages/qr_iteration/chain_schedule.h"

#include <algorithm>

namespace hybrid {
namespace {

// A shorter move is not worth its window.
constexpr Index kLeastSteps = 6;

}  // namespace

ChainSchedule::ChainSchedule(Index window, Index bulges)
    : window_(window), bulges_(min(bulges, max(window * 5 / 8 / kBulgeSpacing, 1))) {}

void ChainSchedule::add_sweep(Index top, Range shift_pairs) {
  const Index even_share = ceil_div(shift_pairs.size(), ceil_div(shift_pairs.size(), bulges_));
  for (Range pairs : blocks(shift_pairs, even_share))
    chains_.push_back({sweeps_added_, top, top, pairs});
  ++sweeps_added_;
}

Index ChainSchedule::sweeps() const {
  return chains_.empty() ? 0 : sweeps_added_ - chains_.front().sweep;
}

Index ChainSchedule::first_busy_row(Index otherwise) const {
  return chains_.empty() ? otherwise : chains_.back().first_row();
}

void ChainSchedule::dismiss(Index kept, Index row) {
  for (Chain& chain : chains_)
    chain.dismissed = chain.sweep < sweeps_added_ - kept || chain.end_row() > row;
}

Range ChainSchedule::rows_to_leave(const Chain& chain, Range reserved, bool is_last) const {
  Range rows = Range{chain.first_row(), reserved.end}.piece(0, window_);
  // The last move of all takes the reserved rows along, so that they need no update.
  if (is_last && rows.end == reserved.end && reserved.size() <= window_ && rows.begin > chain.top)
    rows.begin = min(rows.begin, reserved.begin);
  return rows;
}

std::vector<ChainMove> ChainSchedule::tick(Range reserved, Index most) {
  std::vector<ChainMove> moves;
  Index leaving = std::count_if(chains_.begin(), chains_.end(),
                                [](const Chain& chain) { return chain.dismissed; });
  // While the host waits for dismissed chains, no other is to make their tick longer.
  Index most_steps = leaving > 0 ? steps_per_tick() : window_;
  Index free_end = reserved.end;
  bool way_is_closed = false;
  for (Chain& chain : chains_) {
    if (!chain.dismissed && reserved.begin <= free_end)
      free_end = reserved.begin, way_is_closed = true;
    Range rows = chain.dismissed
                     ? rows_to_leave(chain, reserved, --leaving == 0)
                     : Range{chain.first_row(), chain.end_row() + most_steps}.piece(0, window_);
    // What it covers now, it need not cover while the host waits for it.
    if (way_is_closed && free_end - chain.end_row() >= kLeastSteps)
      rows.end = min(rows.end, free_end);
    way_is_closed = rows.end > free_end || Index(moves.size()) == most;
    free_end = rows.begin;
    if (way_is_closed) continue;

    const Index steps = rows.end == reserved.end ? rows.end - 1 - chain.last_bulge_row()
                                                 : rows.end - chain.end_row();
    moves.push_back({std::int32_t(rows.begin), std::int32_t(chain.shift_pairs.begin),
                     std::uint8_t(rows.size()), std::uint8_t(chain.shift_pairs.size()),
                     std::uint8_t(chain.leading_row - rows.begin), std::uint8_t(steps)});
    chain.leading_row += steps;
    if (chain.dismissed) most_steps = max(most_steps, steps);
  }
  while (!chains_.empty() && chains_.front().last_bulge_row() >= reserved.end - 1)
    chains_.pop_front();
  return moves;
}

}  // namespace hybrid
