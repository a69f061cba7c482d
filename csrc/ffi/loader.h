// The back ends that this process has loaded. None is ever unloaded.
#pragma once

#include "ffi/plugin.h"

namespace hybrid::ffi {

class PluginMismatch : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Each returns a plugin whose handlers are ready to be registered with XLA.
const Plugin& load_host_plugin();
const Plugin& load_plugin(const std::string& path);

// Null if no back end of that name has been loaded.
const Plugin* find_plugin(const std::string& name);
// Throws if no back end of that name has been loaded.
const Plugin& loaded_plugin(const std::string& name);

}  // namespace hybrid::ffi
