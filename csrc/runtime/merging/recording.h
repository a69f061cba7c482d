// The work that a member of a merged batch has given to one queue, and that is yet to be sent.
#pragma once

#include <vector>

#include "device/backend.h"

namespace hybrid {

struct Command {
  enum class Kind { merging_kernel, lone_kernel, vendor_gemm, wait };

  static Command wait_for(Index needed) { return {Kind::wait, nullptr, {}, 0, 0, needed}; }

  Kind kind;
  // Of the kernel that is to be launched.
  const char* name;
  Grid grid;
  // Where the kernel or the Gemm lies in the recording.
  Index offset, bytes;
  // Of a wait: how many commands of the member's other queue must have finished.
  Index needed = 0;

  // The threads may decide the last bits, and so must be those that each has asked for.
  bool merges_with(const Command& other) const {
    return name == other.name && grid.threads == other.grid.threads &&
           grid.persistent == other.grid.persistent &&
           (!grid.persistent ||
            (grid.blocks == other.grid.blocks && grid.steps == other.grid.steps));
  }
};

// Commands are numbered from the first that was ever recorded.
class Recording {
 public:
  // A product of more than gemm_size³ terms goes to the vendor's BLAS.
  explicit Recording(Index gemm_size) : most_terms_(gemm_size * gemm_size * gemm_size) {}

  void launch(const char* name, Grid grid, const void* kernel);
  // Both sides are in device or pinned memory.
  void copy(const Copy& copy);
  void gemm(const Gemm& gemm);
  void wait(Index needed) { commands_.push_back(Command::wait_for(needed)); }

  Range unsent() const { return {sent_, forgotten_ + Index(commands_.size())}; }
  const Command& operator[](Index number) const { return commands_[number - forgotten_]; }
  const void* contents(const Command& command) const { return &contents_[command.offset]; }
  // Starts to bring what another core has recorded into this one's cache.
  void prefetch() const;
  // The first unsent command that needs more of the other queue's than `available`, or else the
  // end.
  Index first_held(Index available) const;
  // The most that any of these commands needs of the other queue's.
  Index needed_by(Range commands) const;
  void mark_sent(Index end);

 private:
  struct alignas(16) Unit {
    char bytes[16];
  };

  template <class K>
  void launch(const K& kernel) {
    launch(kernel_name<K>(), kernel.grid(), &kernel);
  }
  void add(Command command, const void* contents);

  const Index most_terms_;
  Index sent_ = 0, forgotten_ = 0;
  std::vector<Command> commands_;
  std::vector<Unit> contents_;
};

}  // namespace hybrid
