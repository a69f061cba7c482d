#include "runtime/merging/recording.h"

#include <cstring>

#include "device/launchers.h"
#include "kernels/common/multiply.h"
#include "runtime/copy_by_kernel.h"

namespace hybrid {
namespace {

// A block adds an entry's terms one by one, which for more would be slow and less accurate.
constexpr Index kMostDepth = 2048;

}  // namespace

void Recording::add(Command command, const void* contents) {
  command.offset = contents_.size();
  contents_.resize(command.offset + ceil_div(command.bytes, sizeof(Unit)));
  std::memcpy(&contents_[command.offset], contents, command.bytes);
  commands_.push_back(command);
}

void Recording::launch(const char* name, Grid grid, const void* kernel) {
  // The host back end is part of the core, and has every kernel.
  const Launcher& launcher = launcher_named(name);
  const Index bytes = launcher.used_bytes(kernel);
  if (!launcher.merged_name) return add({Command::Kind::lone_kernel, name, grid, 0, bytes}, kernel);
  grid.persistent = grid.persistent && grid.blocks > 1;
  add({Command::Kind::merging_kernel, launcher.merged_name, grid, 0, bytes}, kernel);
}

void Recording::copy(const Copy& copy) {
  with_kernel_for(copy, [&](const auto& kernel) { launch(kernel); });
}

void Recording::gemm(const Gemm& g) {
  if (g.k > kMostDepth || g.m * g.n * g.k > most_terms_)
    return add({Command::Kind::vendor_gemm, nullptr, {}, 0, sizeof g}, &g);
  visit_scalar(g.type, [&](auto scalar) {
    using T = decltype(scalar);
    const bool turns_a = g.op_a == Op::adjoint, turns_b = g.op_b == Op::adjoint;
    launch(Multiply<T>{{static_cast<const T*>(g.a), g.a_stride, turns_a, turns_a},
                       {static_cast<const T*>(g.b), g.b_stride, !turns_b, turns_b},
                       g.k,
                       Real<T>(g.alpha),
                       Real<T>(g.beta),
                       {static_cast<T*>(g.c), g.m, g.n, g.c_stride}});
  });
}

void Recording::prefetch() const {
  const auto prefetch_all = [](const auto& items) {
    constexpr std::size_t kCacheLine = 64;
    for (std::size_t byte = 0; byte < items.size() * sizeof(items[0]); byte += kCacheLine)
      __builtin_prefetch(reinterpret_cast<const char*>(items.data()) + byte, 0, 2);
  };
  prefetch_all(commands_), prefetch_all(contents_);
}

Index Recording::first_held(Index available) const {
  Index number = sent_;
  while (number < unsent().end && (*this)[number].needed <= available) ++number;
  return number;
}

Index Recording::needed_by(Range commands) const {
  Index most = 0;
  for (Index number = commands.begin; number < commands.end; ++number)
    most = max(most, (*this)[number].needed);
  return most;
}

void Recording::mark_sent(Index end) {
  sent_ = end;
  if (!unsent().empty()) return;
  forgotten_ = end;
  commands_.clear();
  contents_.clear();
}

}  // namespace hybrid
