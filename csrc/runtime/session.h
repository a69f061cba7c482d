// All that a solver gets from the runtime for the length of one call.
#pragma once

#include <optional>

#include "backends/host/queue.h"
#include "runtime/budget.h"
#include "runtime/lease.h"
#include "runtime/operations.h"
#include "runtime/report.h"

namespace hybrid {

class Session : public Budget {
 public:
  // Work is ordered on `stream`, of which null is the device's default. Without one it has a stream
  // to itself, and without a source of `workspace` the device's own allocator serves.
  Session(Device& device, std::optional<void*> stream, Arena::Source workspace,
          const Settings& settings);
  // A session on the host back end.
  explicit Session(const Settings& settings);
  // A session for a member of a merged batch, which is told before each stage.
  Session(Equipment& equipment, Arena::Source workspace, const Settings& settings,
          std::function<void()> before_stage);
  // Waits for the queues unless finish() has succeeded, so an exception frees nothing that is in
  // use.
  ~Session();
  Session(const Session&) = delete;
  void finish();

  Device& device() const { return equipment_->device; }

  Queue& queue() { return *equipment_->queue; }
  // A second queue, whose work goes ahead of queue()'s. Whoever uses it ends with order(it,
  // queue()).
  Queue& urgent_queue();
  // Makes that the same as queue(), for a device that other sessions keep busy anyway.
  void use_one_queue() { one_queue_ = true; }
  // Whether work reaches the device only when the solver waits, as that of a batch's member does.
  bool defers_work() const { return bool(before_stage_); }
  // Makes what `then` is given from now on wait for what `first` has been given so far.
  void order(Queue& first, Queue& then);

  // Memory is uninitialised. It and events last until the innermost Scope ends.
  template <class T>
  Matrix<T> device_matrix(Index rows, Index cols = 1) {
    return dense(static_cast<T*>(workspace_.take(rows * cols * sizeof(T))), rows, cols);
  }
  template <class T>
  Matrix<T> pinned_matrix(Index rows, Index cols = 1) {
    return dense(static_cast<T*>(take_pinned(rows * cols * sizeof(T))), rows, cols);
  }
  // The same without a wait for the work that used it last, so the host must not touch it until
  // it has synchronized with queue().
  template <class T>
  Matrix<T> busy_pinned_matrix(Index rows, Index cols) {
    return dense(static_cast<T*>(equipment_->pinned.take(rows * cols * sizeof(T))), rows, cols);
  }
  Event& event();
  // Numbers count up from zero.
  Fiber& fiber(Index number);

  class Scope {
   public:
    explicit Scope(Session& session);
    ~Scope();
    Scope(const Scope&) = delete;

   private:
    Session& session_;
    Arena::Mark workspace_, pinned_;
    std::size_t events_;
  };

  // Names the work that follows, in errors and in the log. With the log on, it waits for the
  // device.
  void begin_stage(const char* name);
  Report& report() { return report_; }
  // Records what host threads have held for this session at one time.
  void note_host_workspace(Index bytes) { host_workspace_ = max(host_workspace_, bytes); }
  Index workspace_bytes() const { return workspace_.capacity() + host_workspace_; }
  Index pinned_bytes() const { return equipment_->pinned.peak(); }

 private:
  void* take_pinned(Index bytes);

  Report report_;
  HostStream host_stream_;
  const Lease lease_;
  Equipment* const equipment_;
  const std::function<void()> before_stage_;
  const bool owns_workspace_;
  Arena workspace_;
  Index host_workspace_ = 0;
  std::size_t events_taken_ = 0;
  bool one_queue_ = !limits_.queues_may_overlap;
  bool pinned_taken_ = false;
  // Whether queued work may still use pinned memory that a Scope has given back.
  bool pinned_in_flight_ = false;
  bool finished_ = false;
};

// Solves the member of a batch that has this number.
using SolveMember = std::function<void(Session&, Index)>;

// Memory lasts until the caller's scope ends.
template <class T>
Batch<T> device_batch(Session& session, Index count, Index rows, Index cols = 1) {
  return {session.device_matrix<T>(rows * cols, count).data, count, rows, cols};
}

}  // namespace hybrid
