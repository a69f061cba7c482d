#include "runtime/merging/dispatcher.h"

#include <algorithm>
#include <cstring>

#include "device/launchers.h"
#include "runtime/copy_by_kernel.h"

namespace hybrid {

static_assert(sizeof(PartHeader) + kMostKernelBytes <= Dispatcher::kBytesPerMember);

Dispatcher::Dispatcher(Session& session, Queue& queue, Index members)
    : session_(session),
      queue_(queue),
      on_host_(session.pinned_matrix<char>(members * kBytesPerMember)),
      on_device_(session.device_matrix<char>(members * kBytesPerMember)),
      uploaded_(session.event()) {}

void Dispatcher::add(std::vector<Excerpt> excerpts) {
  const auto next = [](const Excerpt& excerpt) -> const Command& {
    return (*excerpt.recording)[excerpt.commands.begin];
  };
  const auto is_shorter = [](const Excerpt& a, const Excerpt& b) {
    return a.commands.size() < b.commands.size();
  };
  std::vector<Part> parts;
  while (!excerpts.empty()) {
    for (Excerpt& excerpt : excerpts) {
      while (!excerpt.commands.empty() && next(excerpt).kind == Command::Kind::wait)
        ++excerpt.commands.begin;
    }
    // Members differ mostly in how often they repeat a step. So the longest leads, and the others
    // join it whenever it comes to their next command.
    const Excerpt& longest = *std::max_element(excerpts.begin(), excerpts.end(), is_shorter);
    if (longest.commands.empty()) return;
    const Command& leader = next(longest);
    parts.clear();
    for (Excerpt& excerpt : excerpts) {
      if (excerpt.commands.empty() || !next(excerpt).merges_with(leader)) continue;
      parts.push_back({&next(excerpt), excerpt.recording->contents(next(excerpt))});
      ++excerpt.commands.begin;
    }
    if (leader.kind == Command::Kind::merging_kernel) {
      add_merged(parts);
    } else {
      for (const Part& part : parts) steps_.push_back({*part.command, part.contents, {}, nullptr});
    }
  }
}

void Dispatcher::add_merged(const std::vector<Part>& parts) {
  Command all = *parts.front().command;
  for (const Part& part : parts) {
    all.bytes = max(all.bytes, part.command->bytes);
    all.grid.blocks = max(all.grid.blocks, part.command->grid.blocks);
    all.grid.shared_bytes = max(all.grid.shared_bytes, part.command->grid.shared_bytes);
  }
  const Index count = parts.size();
  const Index stride = sizeof(PartHeader) + round_up(all.bytes, alignof(PartHeader));
  if (used_ + count * stride > on_host_.rows) send();
  if (used_ == 0) uploaded_.synchronize();

  const MergedParts merged{on_device_.data + used_, on_host_.data + used_, int(stride), int(count),
                           narrow<int>(all.grid.blocks)};
  for (const Part& part : parts) {
    const PartHeader header{part.command->grid.blocks};
    std::memcpy(on_host_.data + used_, &header, sizeof header);
    std::memcpy(on_host_.data + used_ + sizeof header, part.contents, part.command->bytes);
    used_ += stride;
  }
  all.grid.blocks *= count;
  steps_.push_back({all, nullptr, merged, nullptr});
}

void Dispatcher::send() {
  if (used_ > 0) {
    // By a kernel, as a copy engine would hold up other queues' copies while it waits for this one.
    copy_by_kernel<char>(queue_, on_host_.row_block({0, used_}), on_device_.row_block({0, used_}));
    queue_.record(uploaded_);
  }
  for (const Step& step : steps_) run(step);
  session_.report().count("launches", double(steps_.size()));
  steps_.clear();
  used_ = 0;
}

void Dispatcher::run(const Step& step) {
  if (step.command.kind == Command::Kind::wait) return queue_.wait(*step.event);
  if (step.event) return queue_.record(*step.event);
  fault_point("a merged launch");
  if (step.command.kind == Command::Kind::vendor_gemm)
    return queue_.gemm(*static_cast<const Gemm*>(step.contents));
  queue_.launch(step.command.name, step.command.grid, step.contents ? step.contents : &step.parts);
}

}  // namespace hybrid
