// Takes what a group's members have recorded for one of their queues to a queue of the device.
#pragma once

#include <vector>

#include "runtime/merging/dispatcher.h"
#include "runtime/merging/member.h"

namespace hybrid {

class Track {
 public:
  // `priority` names the members' queue.
  Track(Session& session, Queue& queue, Priority priority, const std::vector<Member*>& members);

  // The track of the members' other queue, if they have two.
  void run_beside(Session& session, const Track& other);
  // Sends the commands of all members, or of those that wait, as far as they need nothing that the
  // other track has yet to send. Returns whether any are left.
  bool send(bool of_all);
  // Waits for the commands that members waited for when they were sent.
  void await();

 private:
  // An event, and how many of each member's commands come before it.
  struct Mark {
    Event* event;
    std::vector<Index> sent;
  };
  static constexpr int kMarks = 8;
  // Each member's commands that can go now. Those that follow the awaited ones keep the device busy
  // while the members go on.
  struct Shipment {
    std::vector<Range> awaited, later;
    bool ends_wait = false, has_any = false, leaves_any = false;
  };

  Recording& recording(std::size_t member) const { return members_[member]->recording(priority_); }
  Shipment next_shipment(bool of_all) const;
  // Adds each member's commands, after a wait for all that they need of the other track.
  void add(const std::vector<Range>& commands);
  void leave_mark(const std::vector<Range>& commands);

  const Priority priority_;
  const std::vector<Member*>& members_;
  Dispatcher dispatcher_;
  const Track* other_ = nullptr;
  Event& reached_;
  bool is_awaited_ = false;
  // The oldest first.
  std::vector<Mark> marks_;
};

}  // namespace hybrid
