// The module _hybrid_native.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/python/config.h"
#include "bindings/python/control.h"
#include "bindings/python/operations.h"
#include "bindings/python/solve.h"
#include "runtime/loader.h"

namespace hybrid {
namespace {

namespace py = pybind11;
using namespace py::literals;

void load_lapack(const py::dict& blas, const py::dict& lapack, int integer_bytes) {
  std::unordered_map<std::string, void*> routines;
  for (const py::dict& capsules : {blas, lapack}) {
    for (const auto& [name, capsule] : capsules) {
      routines[name.cast<std::string>()] = capsule.cast<py::capsule>().get_pointer();
    }
  }
  control::load_lapack(std::move(routines), integer_bytes);
}

py::dict handlers_of(const Plugin& plugin) {
  py::dict handlers;
  for (const auto& [target, function] : control::handlers_of(plugin))
    handlers[target.c_str()] = py::capsule(reinterpret_cast<void*>(function));
  return handlers;
}

void define_backends(py::module_& module) {
  py::register_exception<PluginMismatch>(module, "PluginMismatch", PyExc_RuntimeError);
  py::class_<Plugin>(module, "Backend")
      .def_readonly("name", &Plugin::name)
      .def_readonly("xla_platform", &Plugin::xla_platform)
      .def_property_readonly("handlers", handlers_of)
      .def("count_devices", control::count_devices)
      .def("describe_device", control::describe_device, "device"_a = 0);
  module.def("host_backend", control::host_backend, py::return_value_policy::reference);
  module.def("load_backend", control::load_backend, "path"_a, py::return_value_policy::reference);
  module.attr("JAXLIB_VERSION") = HYBRID_JAXLIB_VERSION;
  module.attr("FFI_VERSION") = control::ffi_version();
  module.attr("FINGERPRINT") = hybrid_plugin()->fingerprint;
}

}  // namespace

// The core guards its own state, as it must for C callers, and no bound object can be changed.
PYBIND11_MODULE(_hybrid_native, module, py::mod_gil_not_used()) {
  define_backends(module);
  define_operations(module);
  define_config(module);
  define_solve(module);
  module.def("load_lapack", load_lapack, "blas"_a, "lapack"_a, "integer_bytes"_a);
  module.def("available_cores", control::available_cores);
  module.def("set_log", control::set_log, "on"_a);
  module.def("fail_operation", control::fail_operation, "countdown"_a);
  module.def("usage", control::usage);
}

}  // namespace hybrid
