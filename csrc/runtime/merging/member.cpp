#include "runtime/merging/member.h"

#include <cstring>

#include "runtime/errors.h"

namespace hybrid {
namespace {

Settings for_member(Settings settings) {
  settings.host_threads = 1;
  settings.batch_members = 1;
  settings.log = false;
  return settings;
}

}  // namespace

struct Member::Position final : Event {
  explicit Position(Member& owner) : member(owner) {}

  void synchronize() override { member.wait_until(point); }

  Member& member;
  Point point;
};

class Member::RecordingQueue final : public Queue {
 public:
  RecordingQueue(Member& member, Priority priority)
      : member_(member), priority_(priority), recording_(member.recording(priority)) {}

  void adopt(void*) override {}
  void use_own_stream() override {}
  void copy(const Copy& copy) override {
    copy.to_ordinary_memory ? member_.download(priority_, copy) : recording_.copy(copy);
  }
  void gemm(const Gemm& gemm) override { recording_.gemm(gemm); }
  void gemv(const Gemv& g) override {
    const Index rows = g.op == Op::none ? g.m : g.n, depth = g.op == Op::none ? g.n : g.m;
    gemm({g.type, g.op, Op::none, rows, 1, depth, g.alpha, g.beta, g.a, g.a_stride, g.x, depth, g.y,
          rows});
  }
  void launch(const char* name, const Grid& grid, const void* kernel) override {
    recording_.launch(name, grid, kernel);
  }
  void record(Event& event) override {
    static_cast<Position&>(event).point = member_.end_of(priority_);
  }
  void wait(Event& event) override {
    const Point point = static_cast<Position&>(event).point;
    if (point.priority != priority_) recording_.wait(point.commands);
  }
  void synchronize() override { member_.wait_until(member_.end_of(priority_)); }

 private:
  Member& member_;
  const Priority priority_;
  Recording& recording_;
};

Member::Member(Session& batch, Fiber& fiber, const Limits& limits, const SolveMember& solve)
    : device_(batch.device()),
      fiber_(fiber),
      limits_(limits),
      solve_(solve),
      recordings_{Recording(batch.settings().batch_gemm_size),
                  Recording(batch.settings().batch_gemm_size)},
      equipment_(*this, Arena(source_of(Memory::pinned), kLeastPinnedChunk)),
      session_(equipment_, source_of(Memory::device), for_member(batch.settings()),
               [this] { pause(State::between_stages); }) {}

Member::~Member() {
  is_abandoned_ = true;
  if (is_solving_) fiber_.resume(*this);
}

void Member::start(Index matrix) {
  matrix_ = matrix;
  state_ = State::ready;
}

void Member::resume() {
  fiber_.resume(*this);
  if (error_) std::rethrow_exception(error_);
}

void Member::grant(char* memory) {
  granted_ = memory;
  state_ = State::ready;
}

void Member::wake() {
  finished_[int(awaited_.priority)] = awaited_.commands;
  state_ = State::ready;
}

void Member::run() noexcept {
  is_solving_ = true;
  try {
    try {
      const Session::Scope scope(session_);
      session_.report().begin_stage("batch");
      solve_(session_, matrix_);
    } catch (...) {
      rethrow_in_stage(session_.report().stage());
    }
  } catch (...) {
    error_ = std::current_exception();
  }
  is_solving_ = false;
  state_ = State::idle;
}

void Member::pause(State reason) {
  state_ = reason;
  fiber_.pause();
  if (is_abandoned_) throw std::exception();
}

void Member::wait_until(Point point) {
  // Outside a solve, it is the batch's session that waits.
  if (point.commands <= finished_[int(point.priority)] || !is_solving_) return;
  awaited_ = point;
  pause(State::waits);
}

void* Member::allocate(Memory memory, std::size_t bytes) {
  request_ = {memory, Index(bytes)};
  pause(State::wants_memory);
  return granted_;
}

Arena::Source Member::source_of(Memory memory) {
  return [this, memory](Index bytes) {
    return std::shared_ptr<char>(std::shared_ptr<char>(),
                                 static_cast<char*>(allocate(memory, bytes)));
  };
}

void Member::download(Priority priority, const Copy& copy) {
  const Index bytes = copy.line_bytes * copy.lines;
  if (bytes > stopover_.rows) {
    const Index room = max(bytes, kLeastPinnedChunk);
    stopover_ = dense(static_cast<char*>(allocate(Memory::pinned, room)), room);
  }
  recording(priority).copy(
      {copy.from, copy.from_pitch, stopover_.data, copy.line_bytes, copy.line_bytes, copy.lines});
  wait_until(end_of(priority));
  for (Index line = 0; line < copy.lines; ++line) {
    std::memcpy(static_cast<char*>(copy.to) + line * copy.to_pitch,
                stopover_.data + line * copy.line_bytes, copy.line_bytes);
  }
}

std::unique_ptr<Queue> Member::make_queue(Priority priority) {
  return std::make_unique<RecordingQueue>(*this, priority);
}

std::unique_ptr<Event> Member::make_event() { return std::make_unique<Position>(*this); }

}  // namespace hybrid
