#include "runtime/session.h"

#include "runtime/memory.h"

namespace hybrid {
namespace {

// More pinned memory than this is let go when its call ends.
constexpr Index kPinnedBytesKept = 256 << 20;

}  // namespace

Session::Session(Device& device, std::optional<void*> stream, Arena::Source workspace,
                 const Settings& settings)
    : Budget(device, settings),
      host_stream_{settings.host_threads},
      lease_(lease_equipment(device)),
      equipment_(lease_.get()),
      owns_workspace_(!workspace),
      workspace_(workspace ? std::move(workspace) : memory_source(device, Memory::device),
                 kLeastWorkspaceChunk) {
  if (limits_.allocations_wait) {
    // So that later calls find all that they need.
    if (equipment_->pinned.capacity() == 0) equipment_->pinned.take(kPinnedReserve);
    urgent_queue();
  }
  equipment_->pinned.restart();
  if (on_host_) stream = &host_stream_;
  stream ? queue().adopt(*stream) : queue().use_own_stream();
  queue().wait(*equipment_->idle);
}

Session::Session(const Settings& settings)
    : Session(host_device(), std::nullopt, nullptr, settings) {}

Session::Session(Equipment& equipment, Arena::Source workspace, const Settings& settings,
                 std::function<void()> before_stage)
    : Budget(equipment.device, settings),
      host_stream_{settings.host_threads},
      equipment_(&equipment),
      before_stage_(std::move(before_stage)),
      owns_workspace_(false),
      workspace_(std::move(workspace), kLeastWorkspaceChunk) {}

Session::~Session() {
  Arena& pinned = equipment_->pinned;
  const bool keeps_pinned = pinned.capacity() <= kPinnedBytesKept;
  if (finished_ && keeps_pinned) return;
  for (Queue* busy : {equipment_->urgent_queue.get(), equipment_->queue.get()}) {
    try {
      if (busy != nullptr) busy->synchronize();
    } catch (const std::exception&) {
      // The failure that ended the call is already on its way to the caller.
    }
  }
  if (!keeps_pinned) pinned.clear();
}

void Session::finish() {
  begin_stage("finish");
  queue().record(*equipment_->idle);
  // A caller's allocator frees in stream order, but the device's own frees at once.
  if (owns_workspace_) queue().synchronize();
  finished_ = true;
}

Queue& Session::urgent_queue() {
  if (one_queue_) return queue();
  auto& urgent = equipment_->urgent_queue;
  if (!urgent) {
    fault_point("making a queue");
    urgent = equipment_->device.make_queue(Priority::high);
  }
  if (on_host_) urgent->adopt(&host_stream_);
  return *urgent;
}

void Session::order(Queue& first, Queue& then) {
  if (&first == &then) return;
  Event& reached = event();
  first.record(reached);
  then.wait(reached);
  --events_taken_;
}

Event& Session::event() {
  auto& events = equipment_->events;
  if (events_taken_ == events.size()) {
    fault_point("making an event");
    events.push_back(equipment_->device.make_event());
  }
  return *events[events_taken_++];
}

Fiber& Session::fiber(Index number) {
  auto& fibers = equipment_->fibers;
  if (number == Index(fibers.size())) fibers.push_back(std::make_unique<Fiber>());
  return *fibers[number];
}

void* Session::take_pinned(Index bytes) {
  Arena& pinned = equipment_->pinned;
  if (!pinned_taken_) {
    equipment_->idle->synchronize();
    pinned_taken_ = true;
  }
  if (pinned_in_flight_) {
    queue().synchronize();
    pinned_in_flight_ = false;
  }
  return pinned.take(bytes);
}

void Session::begin_stage(const char* name) {
  if (before_stage_) before_stage_();
  if (settings_.log) queue().synchronize();
  report_.begin_stage(name);
}

Session::Scope::Scope(Session& session)
    : session_(session),
      workspace_(session.workspace_.mark()),
      pinned_(session.equipment_->pinned.mark()),
      events_(session.events_taken_) {}

Session::Scope::~Scope() {
  Arena& pinned = session_.equipment_->pinned;
  const Arena::Mark top = pinned.mark();
  if (top.chunk != pinned_.chunk || top.offset != pinned_.offset) session_.pinned_in_flight_ = true;
  pinned.rewind(pinned_);
  session_.workspace_.rewind(workspace_);
  session_.events_taken_ = events_;
}

}  // namespace hybrid
