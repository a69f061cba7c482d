#include "bindings/c/hybrid.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "bindings/c/structs.h"
#include "bindings/xla/handlers.h"
#include "config/options.h"
#include "config/tuning_table.h"
#include "cpu_lapack/shared_library.h"
#include "operations/table.h"
#include "runtime/errors.h"
#include "runtime/loader.h"
#include "runtime/process.h"

namespace hybrid {
namespace {

thread_local char last_error[2048];

int note_failure(const std::exception& error, int status) {
  // A solve's errors have the prefix already.
  const char* const prefix =
      std::string_view(error.what()).rfind("hybrid: ", 0) == 0 ? "" : "hybrid: ";
  std::snprintf(last_error, sizeof last_error, "%s%s", prefix, error.what());
  return status;
}

template <class Action>
int status_of(Action action) {
  try {
    action();
    return 0;
  } catch (const std::invalid_argument& error) {
    return note_failure(error, HYBRID_INVALID_ARGUMENT);
  } catch (const OutOfMemory& error) {
    return note_failure(error, HYBRID_OUT_OF_MEMORY);
  } catch (const std::bad_alloc& error) {
    return note_failure(error, HYBRID_OUT_OF_MEMORY);
  } catch (const std::exception& error) {
    return note_failure(error, HYBRID_FAILED);
  }
}

// For the functions that have only one status of failure.
template <class Action>
int plain_status_of(Action action) {
  return status_of(action) == 0 ? 0 : HYBRID_FAILED;
}

// Where pip puts a plugin that shares the core's environment, else a name for dlopen to search for.
std::string plugin_library(const std::string& backend) {
  const std::string file = "libhybrid_" + backend + ".so";
  Dl_info core;
  if (dladdr(reinterpret_cast<void*>(hybrid_get_handlers), &core) == 0) return file;
  const std::string ours = core.dli_fname;
  const std::string beside =
      ours.substr(0, ours.rfind('/') + 1) + "../hybrid_" + backend + "/" + file;
  return access(beside.c_str(), F_OK) == 0 ? beside : file;
}

const Plugin& load_backend(const std::string& backend) {
  const bool is_path = backend.find('/') != std::string::npos;
  if (!is_path) config::one_of("back end", backend, config::backend_names());
  if (const Plugin* loaded = find_plugin(backend)) return *loaded;
  try {
    return load_plugin(is_path ? backend : plugin_library(backend));
  } catch (const std::exception& error) {
    throw std::runtime_error("the back end " + backend + " does not load: " + error.what());
  }
}

void configure() {
  const config::Variables variables = config::read_variables();
  auto rules = config::read_tuning_tables(operation_names());
  if (const auto named = variables.options.find("backend"); named != variables.options.end())
    load_backend(std::get<std::string>(named->second));
  config::set_tuning(std::move(rules));
  config::set_default_options(variables.options);
  log_every_call = variables.log;
}

// The first call that succeeds reads the variables and the tables.
const Plugin& start_backend(const char* backend) {
  static std::mutex mutex;
  static std::atomic<bool> configured{false};
  const std::string name = required(backend, "the back end");
  const Plugin& plugin = load_backend(name);
  if (configured) return plugin;
  const std::lock_guard lock(mutex);
  if (!configured) configure();
  configured = true;
  return plugin;
}

const std::vector<hybrid_handler>& handlers_of(const char* backend) {
  static std::mutex mutex;
  static auto& tables = *new std::map<const Plugin*, std::vector<hybrid_handler>>;
  const Plugin& plugin = start_backend(backend);
  std::vector<hybrid_handler> table;
  for (const xla_ffi::Handler& handler : xla_ffi::handlers_of(plugin)) {
    table.push_back({handler.target.c_str(), plugin.xla_platform,
                     reinterpret_cast<decltype(hybrid_handler::function)>(handler.function)});
  }
  const std::lock_guard lock(mutex);
  return tables.try_emplace(&plugin, std::move(table)).first->second;
}

Call whole_call_of(const hybrid_call* given) {
  Call call = call_of(given);
  call.plugin = &start_backend(given->backend);
  call.results = arrays_of(given->results, given->result_count);
  return call;
}

}  // namespace
}  // namespace hybrid

int hybrid_load_lapack(const char* library) {
  return hybrid::plain_status_of([&] { hybrid::cpu::load_shared_library(library); });
}

int hybrid_get_handlers(const char* backend, const hybrid_handler** handlers, size_t* count) {
  return hybrid::plain_status_of([&] {
    if (backend == nullptr || handlers == nullptr || count == nullptr)
      throw std::invalid_argument("an argument of hybrid_get_handlers is NULL");
    const auto& table = hybrid::handlers_of(backend);
    *handlers = table.data();
    *count = table.size();
  });
}

void hybrid_ffi_version(int* major, int* minor) {
  if (major != nullptr) *major = hybrid::xla_ffi::api_version().first;
  if (minor != nullptr) *minor = hybrid::xla_ffi::api_version().second;
}

int hybrid_solve(const hybrid_call* call) {
  return hybrid::status_of([&] {
    hybrid::Call ours = hybrid::whole_call_of(call);
    hybrid::run(ours);
  });
}

int hybrid_get_results(const hybrid_call* call, hybrid_result_shape* shapes, size_t capacity,
                       size_t* count) {
  return hybrid::status_of([&] {
    const std::vector<hybrid::Array> results = hybrid::results_of(hybrid::call_of(call));
    *hybrid::required(count, "the count") = results.size();
    for (size_t i = 0; i < std::min(capacity, results.size()); ++i) {
      hybrid_result_shape& shape = hybrid::required(shapes, "the list of shapes")[i];
      shape = {int(results[i].element), int(results[i].dims.size()), {}};
      std::copy(results[i].dims.begin(), results[i].dims.end(), shape.shape);
    }
  });
}

int hybrid_get_workspace(const hybrid_call* call, hybrid_workspace* workspace) {
  return hybrid::status_of([&] {
    const auto [device, pinned, host] = hybrid::workspace_of(hybrid::whole_call_of(call));
    *hybrid::required(workspace, "the workspace") = {size_t(device), size_t(pinned), size_t(host)};
  });
}

int hybrid_count_devices(const char* backend, int* count) {
  return hybrid::status_of([&] {
    *hybrid::required(count, "the count") =
        hybrid::count_usable_devices(hybrid::start_backend(backend));
  });
}

const char* hybrid_last_error(void) { return hybrid::last_error; }
