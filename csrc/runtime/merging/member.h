// One place in a merged batch. A solver runs there as it does for a lone matrix, but on a fiber,
// with a device that only records its work. It pauses whenever it needs something from outside.
#pragma once

#include <exception>

#include "runtime/fiber.h"
#include "runtime/merging/recording.h"
#include "runtime/session.h"

namespace hybrid {

class Member final : private Device, private Fiber::Task {
 public:
  enum class State {
    idle,
    ready,
    // For `request`. A caller's allocator is called on its own thread and stack.
    wants_memory,
    // For the commands before awaited() to finish.
    waits,
    // For the other members to end a stage too, so that they ask for the same kernels.
    between_stages,
  };
  struct Request {
    Memory memory;
    Index bytes;
  };
  // The end of a queue's first commands.
  struct Point {
    Priority priority = Priority::normal;
    Index commands = 0;
  };
  static constexpr Index kLeastPinnedChunk = 4 << 10;

  // `limits` are those of its share of the device.
  Member(Session& batch, Fiber& fiber, const Limits& limits, const SolveMember& solve);
  // Unwinds a solve that has not ended.
  ~Member() override;

  State state() const { return state_; }
  void start(Index matrix);
  // Runs until it pauses or ends, and rethrows what the solver throws.
  void resume();

  Request request() const { return request_; }
  void grant(char* memory);
  Point awaited() const { return awaited_; }
  // Ends a pause for the device or for the other members.
  void wake();
  Recording& recording(Priority priority) { return recordings_[int(priority)]; }

 private:
  class RecordingQueue;
  struct Position;

  std::string description() const override { return device_.description(); }
  Limits limits() const override { return limits_; }
  Index memory_bytes() const override { return device_.memory_bytes(); }
  void activate() override {}
  void* allocate(Memory memory, std::size_t bytes) override;
  void release(Memory, void*) noexcept override {}
  std::unique_ptr<Queue> make_queue(Priority priority) override;
  std::unique_ptr<Event> make_event() override;

  void run() noexcept override;
  void pause(State reason);
  void wait_until(Point point);
  void download(Priority priority, const Copy& copy);
  Point end_of(Priority priority) { return {priority, recording(priority).unsent().end}; }
  Arena::Source source_of(Memory memory);

  Device& device_;
  Fiber& fiber_;
  const Limits limits_;
  const SolveMember& solve_;
  Recording recordings_[2];

  State state_ = State::idle;
  Index matrix_ = 0, finished_[2] = {};
  Point awaited_;
  Request request_{};
  char* granted_ = nullptr;
  // Pinned memory on the way to ordinary memory.
  Matrix<char> stopover_;
  bool is_solving_ = false, is_abandoned_ = false;
  std::exception_ptr error_;

  Equipment equipment_;
  Session session_;
};

}  // namespace hybrid
