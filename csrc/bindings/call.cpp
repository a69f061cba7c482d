#include "bindings/call.h"

#include <cstdio>

#include "bindings/staging.h"
#include "config/options.h"
#include "cpu_lapack/environment.h"
#include "cpu_lapack/worker_pool.h"
#include "runtime/errors.h"
#include "runtime/loader.h"
#include "runtime/process.h"

namespace hybrid {
namespace {

void add_default_attributes(Call& call) {
  const auto defaults = config::default_options();
  for (const auto& entry : *defaults) {
    std::visit([&](const auto& value) { call.attributes.try_emplace(entry.first, value); },
               entry.second);
  }
}

const Plugin& plugin_of(const Call& call) {
  if (call.plugin != nullptr) return *call.plugin;
  const std::string name = attribute_or<std::string>(call.attributes, "backend", "");
  return name.empty() || name == "auto" ? *hybrid_plugin() : loaded_plugin(name);
}

Choices choices_of(const Attributes& attributes) {
  Choices choices{parse_method(attribute_or<std::string>(attributes, "method", "auto")), {}};
  for (const auto& [name, value] : attributes) {
    const Parameter* const parameter = find_parameter(name);
    if (parameter == nullptr) continue;
    // They arrive unchecked if a program wrote them itself.
    const std::string given = std::to_string(attribute_or<Index>(attributes, name, 0));
    choices.parameters.emplace_back(
        parameter, config::parse_integer(given, parameter->least, parameter->most, name));
  }
  return choices;
}

Settings settings_of(const Call& call, const Plugin& plugin, const Arguments& arguments) {
  const Attributes& attributes = call.attributes;
  Settings settings = resolve_settings({plugin.name, call.operation->name, arguments.type(),
                                        arguments.rows(), arguments.cols(), arguments.count()},
                                       choices_of(attributes));
  const Index threads = attribute_or<Index>(attributes, "host_threads", 0);
  if (threads < 0) throw std::invalid_argument("host_threads must not be negative");
  settings.host_threads =
      int(threads == 0 ? cpu::available_cores() : min(threads, config::kMostHostThreads));
  settings.log = log_every_call || attribute_or(attributes, "log", false);
  return settings;
}

Workspace estimate(const Call& call, const Budget& budget, const Arguments& arguments,
                   const Staging& staging) {
  return in_chunks(
      staging.around(call.operation->workspace[int(arguments.type())](budget, arguments)));
}

Index total_bytes(const std::vector<Array>& arrays) {
  Index bytes = 0;
  for (const Array& array : arrays) bytes += array.bytes();
  return bytes;
}

MemoryNeeds needs_of(const Call& call, bool on_host, Workspace workspace) {
  const Index results = total_bytes(call.results), arrays = total_bytes(call.operands) + results;
  if (on_host) return {0, arrays, results, 0, 0, workspace.total()};
  const auto [device, pinned, host] = workspace;
  if (call.in_host_memory) return {0, arrays, results, device, pinned, host};
  return {arrays, 0, 0, device, pinned, host};
}

void check_addresses(const Call& call) {
  for (const auto* arrays : {&call.operands, &call.results}) {
    for (const Array& array : *arrays) {
      if (array.data == nullptr && array.bytes() > 0)
        throw std::invalid_argument("an array has entries but no address");
    }
  }
}

// What a call holds while it runs. It outlives a failure, which it describes.
class Run {
 public:
  explicit Run(Call& call) : call_(call) {}

  Usage solve() {
    add_default_attributes(call_);
    const Arguments arguments(*call_.operation, call_.operands, call_.results, call_.attributes);
    arguments.check_results();
    check_addresses(call_);
    const Plugin& plugin = plugin_of(call_);
    Session& session = open(plugin, settings_of(call_, plugin, arguments));

    Staging staging(call_, arguments.batch_rank(), session.on_host());
    const Workspace workspace = estimate(call_, session, arguments, staging);
    needs_ = needs_of(call_, session.on_host(), workspace);
    check_room(session.device(), needs_);

    staging.bring_in(session);
    call_.operation->solve[int(arguments.type())](session, arguments);
    staging.send_back(session);
    session.finish();
    if (session.settings().log) log(plugin, arguments, workspace);
    return {workspace, session.workspace_bytes() + session.pinned_bytes()};
  }

  // Rethrows the exception that is being handled.
  [[noreturn]] void fail(bool is_callers_mistake) {
    const char* const stage = session_ ? session_->report().stage() : "setup";
    session_.reset();
    core_.reset();
    try {
      rethrow_in_stage(stage);
    } catch (const StageError& error) {
      const std::string message = std::string("hybrid: ") + call_.operation->name +
                                  " failed in stage " + error.stage + ": " + error.what();
      if (error.out_of_memory) throw OutOfMemory(message + describe(needs_));
      if (is_callers_mistake) throw std::invalid_argument(message);
      throw std::runtime_error(message);
    }
  }

 private:
  Session& open(const Plugin& plugin, const Settings& settings) {
    const bool on_host = &plugin == hybrid_plugin();
    if (!on_host) check_devices_usable();
    core_.emplace(on_host ? cpu::Role::computes : cpu::Role::drives_device);
    std::optional<void*> stream;
    if (!call_.in_host_memory || call_.allocator) stream = call_.stream;
    session_.emplace(plugin.find_device(call_.device, stream.value_or(nullptr)), stream,
                     std::move(call_.allocator), settings);
    if (!on_host) note_device_started();
    return *session_;
  }

  void log(const Plugin& plugin, const Arguments& arguments, Workspace workspace) {
    std::fprintf(
        stderr,
        "hybrid: %s %s %ldx%ld batch=%ld backend=%s method=%s %s workspace=%ldB pinned=%ldB "
        "estimate=%ldB\n",
        call_.operation->name, kScalarNames[int(arguments.type())], long(arguments.rows()),
        long(arguments.cols()), long(arguments.count()), plugin.name,
        kMethodNames[int(session_->settings().method)], session_->report().summary().c_str(),
        long(session_->workspace_bytes()), long(session_->pinned_bytes()), long(workspace.total()));
  }

  Call& call_;
  MemoryNeeds needs_;
  std::optional<cpu::CoreClaim> core_;
  std::optional<Session> session_;
};

}  // namespace

Usage run(Call& call) {
  std::optional<ActiveCall> active;
  Run running(call);
  try {
    active.emplace();
    const cpu::GradualUnderflow underflow;
    const cpu::SerialBlas serial_blas;
    return running.solve();
  } catch (const std::invalid_argument&) {
    running.fail(true);
  } catch (const std::exception&) {
    running.fail(false);
  }
}

std::vector<Array> results_of(const Call& call) {
  return Arguments(*call.operation, call.operands, call.results, call.attributes)
      .expected_results();
}

Workspace workspace_of(Call call) {
  add_default_attributes(call);
  const Arguments arguments(*call.operation, call.operands, call.results, call.attributes);
  if (call.results.empty()) call.results = arguments.expected_results();
  arguments.check_results();
  const Plugin& plugin = plugin_of(call);
  const Budget budget(inspect_device(plugin, call.device, call.stream),
                      settings_of(call, plugin, arguments));
  return estimate(call, budget, arguments, Staging(call, arguments.batch_rank(), budget.on_host()));
}

void check_attribute_names(const Call& call) {
  for (const auto& [name, value] : call.attributes) {
    const bool is_option = name == "method" || name == "host_threads" || name == "log";
    if (is_option || find_parameter(name) || call.operation->find_attribute(name)) continue;
    std::string own;
    for (const auto& attribute : call.operation->attributes)
      own += attribute.name + std::string(", ");
    throw std::invalid_argument(std::string(call.operation->name) + " has no attribute '" + name +
                                "'; it takes " + own +
                                "method, host_threads, log and the parameters");
  }
}

}  // namespace hybrid
