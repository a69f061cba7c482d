#include "runtime/merging/track.h"

#include <algorithm>
#include <utility>

namespace hybrid {

Track::Track(Session& session, Queue& queue, Priority priority, const std::vector<Member*>& members)
    : priority_(priority),
      members_(members),
      dispatcher_(session, queue, members.size()),
      reached_(session.event()) {}

void Track::run_beside(Session& session, const Track& other) {
  other_ = &other;
  for (int i = 0; i < kMarks; ++i)
    marks_.push_back({&session.event(), std::vector<Index>(members_.size())});
}

Track::Shipment Track::next_shipment(bool of_all) const {
  Shipment next;
  bool has_awaited = false, reaches_awaited = true;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    const Member& member = *members_[i];
    const bool waits = member.state() == Member::State::waits;
    Range unsent = recording(i).unsent();
    if (!of_all && !waits) unsent.end = unsent.begin;
    const Index end =
        other_ ? min(recording(i).first_held(other_->recording(i).unsent().begin), unsent.end)
               : unsent.end;
    const bool waits_here = waits && member.awaited().priority == priority_ && !is_awaited_;
    const Index middle = waits_here ? member.awaited().commands : unsent.begin;
    next.awaited.push_back({unsent.begin, std::clamp(middle, unsent.begin, end)});
    next.later.push_back({next.awaited.back().end, end});
    has_awaited |= waits_here, reaches_awaited &= middle <= end;
    next.has_any |= end > unsent.begin, next.leaves_any |= end < unsent.end;
  }
  next.ends_wait = has_awaited && reaches_awaited;
  return next;
}

bool Track::send(bool of_all) {
  // Merging goes from member to member, and would wait for each of their cache lines in turn.
  for (std::size_t i = 0; i < members_.size(); ++i) recording(i).prefetch();
  const Shipment next = next_shipment(of_all);
  add(next.awaited);
  if (next.ends_wait) {
    dispatcher_.add_record(reached_);
    is_awaited_ = true;
  }
  add(next.later);
  if (other_ && next.has_any) leave_mark(next.later);
  dispatcher_.send();
  for (std::size_t i = 0; i < members_.size(); ++i) recording(i).mark_sent(next.later[i].end);
  return next.leaves_any;
}

void Track::await() {
  if (std::exchange(is_awaited_, false)) reached_.synchronize();
}

void Track::add(const std::vector<Range>& commands) {
  std::vector<Dispatcher::Excerpt> excerpts;
  int needed_mark = -1;
  for (std::size_t i = 0; i < members_.size(); ++i) {
    excerpts.push_back({&recording(i), commands[i]});
    const Index needed = other_ ? recording(i).needed_by(commands[i]) : 0;
    while (needed > (needed_mark < 0 ? 0 : other_->marks_[needed_mark].sent[i])) ++needed_mark;
  }
  if (needed_mark >= 0) dispatcher_.add_wait(*other_->marks_[needed_mark].event);
  dispatcher_.add(std::move(excerpts));
}

void Track::leave_mark(const std::vector<Range>& commands) {
  std::rotate(marks_.begin(), marks_.begin() + 1, marks_.end());
  for (std::size_t i = 0; i < members_.size(); ++i) marks_.back().sent[i] = commands[i].end;
  dispatcher_.add_record(*marks_.back().event);
}

}  // namespace hybrid
