// Compiled into every back end's library: its handlers, which pass each call to the core's solvers.
#include "ffi/plugin.h"

#include <array>
#include <utility>

#include "fingerprint.h"

namespace hybrid {
namespace {

Dispatch core_dispatch = nullptr;
void* core_context = nullptr;

void attach(Dispatch dispatch, void* context) {
  core_dispatch = dispatch;
  core_context = context;
}

template <std::size_t kTarget>
void* handle(void* call_frame) {
  return core_dispatch(core_context, kTarget, call_frame);
}

template <std::size_t... kTargets>
constexpr std::array<Handler, kTargetCount> make_handlers(std::index_sequence<kTargets...>) {
  return {handle<kTargets>...};
}

constexpr auto kHandlers = make_handlers(std::make_index_sequence<kTargetCount>());

}  // namespace
}  // namespace hybrid

const hybrid::Plugin* hybrid_plugin() {
  using namespace hybrid;
  static const Plugin plugin{kFingerprint, kBackendName, kXlaPlatform,     find_device,
                             attach,       kTargetNames, kHandlers.data(), kTargetCount};
  return &plugin;
}
