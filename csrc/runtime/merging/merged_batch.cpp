#include "runtime/merging/merged_batch.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "cpu_lapack/worker_pool.h"
#include "runtime/merging/track.h"

namespace hybrid {
namespace {

using State = Member::State;

// Two groups have a queue each. A lone one has both.
bool members_have_two_queues(const Budget& budget) {
  return budget.limits().queues_may_overlap && budget.settings().batch_groups == 1;
}

class Group {
 public:
  // The members' urgent queues go to `urgent`. If that is `queue`, they have but one.
  Group(Session& session, Queue& queue, Queue& urgent, std::vector<Member*> members, Range matrices)
      : session_(session), urgent_(urgent), members_(std::move(members)), matrices_(matrices) {
    session.order(session.queue(), urgent);
    tracks_.emplace_back(session, queue, Priority::normal, members_);
    if (&urgent == &queue) return;
    tracks_.emplace_front(session, urgent, Priority::high, members_);
    tracks_.front().run_beside(session, tracks_.back());
    tracks_.back().run_beside(session, tracks_.front());
  }

  bool has_ended() const { return matrices_.empty() && in(State::idle).size() == members_.size(); }

  // Takes the members as far as they can go. Meanwhile the caller sends what `other` has recorded.
  void advance(Group* other) {
    for (Track& track : tracks_) track.await();
    const std::vector<Member*> waited = in(State::waits);
    for (Member* member : waited.empty() ? in(State::between_stages) : waited) member->wake();
    if (in(State::idle).size() == members_.size()) {
      for (Member* member : members_) {
        if (!matrices_.empty()) member->start(matrices_.begin++);
      }
    }
    for (auto ready = in(State::ready); !ready.empty(); ready = in(State::ready)) {
      const Index first = other != nullptr;
      cpu::parallel_for(first + ready.size(), session_.settings().host_threads,
                        [&](Index i) { i < first ? other->send() : ready[i - first]->resume(); });
      other = nullptr;
      for (Memory memory : {Memory::device, Memory::pinned}) grant(memory);
    }
    if (other) other->send();
  }

  void send() {
    const bool of_all = in(State::waits).empty();
    for (bool leaves_any = true; std::exchange(leaves_any, false);) {
      for (Track& track : tracks_) leaves_any |= track.send(of_all);
    }
  }

 private:
  std::vector<Member*> in(State state) const {
    std::vector<Member*> found;
    std::copy_if(members_.begin(), members_.end(), std::back_inserter(found),
                 [&](Member* member) { return member->state() == state; });
    return found;
  }

  // One allocation serves all who ask.
  void grant(Memory memory) {
    const auto take = [&](Index bytes) {
      return memory == Memory::device ? session_.device_matrix<char>(bytes).data
                                      : session_.pinned_matrix<char>(bytes).data;
    };
    const auto share_of = [&](const Member* member) {
      const Member::Request request = member->request();
      return request.memory == memory ? round_up(request.bytes, Arena::kAlignment) : 0;
    };
    const std::vector<Member*> asking = in(State::wants_memory);
    Index total = 0;
    for (const Member* member : asking) total += share_of(member);
    if (total == 0) return;
    char* next = isolate_workspace ? nullptr : take(total);
    for (Member* member : asking) {
      if (share_of(member) == 0) continue;
      member->grant(next ? std::exchange(next, next + share_of(member))
                         : take(member->request().bytes));
    }
    // A caller's memory is free only for work that follows on its stream.
    if (memory == Memory::device) session_.order(session_.queue(), urgent_);
  }

  Session& session_;
  Queue& urgent_;
  const std::vector<Member*> members_;
  // Those that no member has started.
  Range matrices_;
  std::deque<Track> tracks_;
};

}  // namespace

void solve_merged(Session& session, Index count, Index places, const SolveMember& solve) {
  session.begin_stage("batch");
  const Session::Scope scope(session);
  const cpu::WorkersOnCall workers;
  Limits share = session.limits();
  share.max_resident = int(max(share.max_resident / places, 1));
  share.queues_may_overlap = members_have_two_queues(session);
  places = min(places, count);
  std::deque<Member> members;
  for (Index i = 0; i < places; ++i) members.emplace_back(session, session.fiber(i), share, solve);

  const Index group_count = min(session.settings().batch_groups, places);
  std::deque<Group> groups;
  for (Index g = 0; g < group_count; ++g) {
    const Range own{g * places / group_count, (g + 1) * places / group_count};
    std::vector<Member*> own_members;
    for (Index i = own.begin; i < own.end; ++i) own_members.push_back(&members[i]);
    Queue& queue = g == 0 ? session.queue() : session.urgent_queue();
    groups.emplace_back(session, queue, share.queues_may_overlap ? session.urgent_queue() : queue,
                        std::move(own_members),
                        Range{own.begin * count / places, own.end * count / places});
  }
  // Where the host's threads have more than enough to do, sending need not hold them up.
  const bool overlaps = places / group_count > session.settings().host_threads;
  const auto has_ended = [](const Group& group) { return group.has_ended(); };
  Group* unsent = nullptr;
  while (!std::all_of(groups.begin(), groups.end(), has_ended)) {
    for (Group& group : groups) {
      if (group.has_ended()) continue;
      if (unsent && (unsent == &group || !overlaps)) std::exchange(unsent, nullptr)->send();
      group.advance(std::exchange(unsent, &group));
    }
  }
  unsent->send();
  session.order(session.urgent_queue(), session.queue());
}

Workspace merged_workspace(const Budget& budget, Index places, Workspace one) {
  const Index kernels = (members_have_two_queues(budget) ? 2 : 1) * Dispatcher::kBytesPerMember;
  return places * (in_chunks(one) + Workspace{kernels, kernels + 2 * Member::kLeastPinnedChunk});
}

}  // namespace hybrid
