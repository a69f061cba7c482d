// Sends the commands of many recordings to one queue, in as few launches as it can find.
#pragma once

#include "device/merged.h"
#include "runtime/merging/recording.h"
#include "runtime/session.h"

namespace hybrid {

class Dispatcher {
 public:
  // Of pinned and of device memory, for the kernels on their way.
  static constexpr Index kBytesPerMember = 32 << 10;

  struct Excerpt {
    const Recording* recording;
    Range commands;
  };

  Dispatcher(Session& session, Queue& queue, Index members);

  // Keeps the order within each excerpt. The recordings must stay as they are until send(). Their
  // waits are the caller's to see to.
  void add(std::vector<Excerpt> excerpts);
  void add_record(Event& event) { steps_.push_back({{}, nullptr, {}, &event}); }
  void add_wait(Event& event) { steps_.push_back({Command::wait_for(0), nullptr, {}, &event}); }
  void send();

 private:
  struct Part {
    const Command* command;
    const void* contents;
  };
  // A command of its own with its `contents`, one that stands for `parts`, or a record or wait.
  struct Step {
    Command command;
    const void* contents;
    MergedParts parts;
    Event* event;
  };

  void add_merged(const std::vector<Part>& parts);
  void run(const Step& step);

  Session& session_;
  Queue& queue_;
  const Matrix<char> on_host_, on_device_;
  Event& uploaded_;
  Index used_ = 0;
  std::vector<Step> steps_;
};

}  // namespace hybrid
