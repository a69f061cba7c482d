#include "bindings/python/solve.h"

#include <pybind11/stl.h>

#include "bindings/python/control.h"
#include "bindings/python/interpreter.h"
#include "bindings/python/operations.h"
#include "runtime/errors.h"

namespace hybrid {
namespace {

namespace py = pybind11;
using namespace py::literals;

Element element_of(const py::buffer_info& buffer) {
  constexpr const char* kFormats[] = {"f", "d", "Zf", "Zd", "i"};
  // Each of these marks stands for the host's byte order.
  const std::string format =
      buffer.format.substr(min(buffer.format.find_first_not_of("@=<^"), buffer.format.size()));
  for (int i = 0; i < int(Element::unsupported); ++i) {
    if (format == kFormats[i]) return Element(i);
  }
  throw py::type_error(
      "the core takes float32, float64, complex64, complex128 and int32 in the host's "
      "byte order, not a buffer of format '" +
      buffer.format + "'");
}

// A Call, and the buffers that keep its arrays in place.
struct PythonCall {
  PythonCall(const std::string& operation, const py::sequence& operands, py::handle attributes) {
    call.operation = &control::find_operation(operation);
    call.operands = arrays_of(operands, false);
    call.attributes = attributes_of(attributes);
  }

  void place(const py::sequence& results, const Plugin* backend, std::optional<int> device,
             bool on_device) {
    call.results = arrays_of(results, true);
    if (device && *device < 0) throw py::value_error("the device must not be negative");
    if (on_device && !buffers.empty())
      throw py::value_error("a buffer is in host memory; pass an Array for the device's");
    call.plugin = backend == nullptr ? &control::host_backend() : backend;
    call.device = device.value_or(kDeviceOfStream);
    call.in_host_memory = !on_device;
  }

  std::vector<Array> arrays_of(const py::sequence& objects, bool writable) {
    std::vector<Array> arrays;
    for (const py::object object : objects) {
      if (py::isinstance<Array>(object)) {
        arrays.push_back(object.cast<Array>());
        continue;
      }
      const py::buffer_info& buffer = buffers.emplace_back(py::buffer(object).request(writable));
      arrays.push_back({buffer.ptr, element_of(buffer), buffer.shape, buffer.strides});
    }
    return arrays;
  }

  Call call;
  std::vector<py::buffer_info> buffers;
};

// Keeps what a Python allocator returns, or raises, until the solve has the GIL again.
struct PythonAllocator {
  std::shared_ptr<void> allocate(Index bytes) {
    const Callback callback;
    const py::gil_scoped_acquire gil;
    try {
      const py::object& block = blocks.emplace_back(function(bytes));
      const auto address = py::int_(block[py::int_(0)]).cast<std::uintptr_t>();
      return std::shared_ptr<void>(std::shared_ptr<void>(), reinterpret_cast<void*>(address));
    } catch (const std::exception&) {
      if (!failure) failure = std::current_exception();
      throw std::runtime_error("the allocator has failed");
    }
  }

  py::object function;
  std::vector<py::object> blocks{};
  std::exception_ptr failure{};
};

void solve(const std::string& operation, const py::sequence& operands, const py::sequence& results,
           py::handle attributes, const Plugin* backend, std::optional<int> device, bool on_device,
           std::uintptr_t stream, py::object allocate) {
  PythonAllocator allocator{allocate};
  PythonCall ours(operation, operands, attributes);
  ours.place(results, backend, device, on_device);
  ours.call.stream = reinterpret_cast<void*>(stream);
  if (!allocate.is_none())
    ours.call.allocator =
        control::callers_source([&](Index bytes) { return allocator.allocate(bytes); });
  const std::exception_ptr failure = without_gil([&] { control::run(ours.call); });
  if (failure) std::rethrow_exception(allocator.failure ? allocator.failure : failure);
}

py::list describe_results(const std::string& operation, const py::sequence& operands,
                          py::handle attributes) {
  py::list all;
  for (const Array& result : control::results_of(PythonCall(operation, operands, attributes).call))
    all.append(
        py::make_tuple(py::tuple(py::cast(result.dims)), kElementNames[int(result.element)]));
  return all;
}

Workspace estimate_workspace(const std::string& operation, const py::sequence& operands,
                             const py::sequence& results, py::handle attributes,
                             const Plugin* backend, int device, bool on_device) {
  PythonCall ours(operation, operands, attributes);
  ours.place(results, backend, device, on_device);
  return control::workspace_of(ours.call);
}

Array make_array(std::uintptr_t address, const std::string& dtype, std::vector<Index> shape,
                 std::optional<std::vector<Index>> strides) {
  return {reinterpret_cast<void*>(address), element_named(dtype), shape,
          strides.value_or(std::vector<Index>())};
}

}  // namespace

void define_solve(py::module_& module) {
  Callback::watch_process();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const OutOfMemory& error) {
      py::set_error(PyExc_MemoryError, error.what());
    }
  });
  py::class_<Array>(module, "Array")
      .def(py::init(&make_array), "address"_a, "dtype"_a, "shape"_a, "strides"_a = py::none());
  py::class_<Workspace>(module, "Workspace")
      .def_readonly("device", &Workspace::device)
      .def_readonly("pinned", &Workspace::pinned)
      .def_readonly("host", &Workspace::host);
  module.def("results_of", describe_results, "operation"_a, "operands"_a,
             "attributes"_a = py::dict());
  module.def("workspace_of", estimate_workspace, "operation"_a, "operands"_a,
             "results"_a = py::tuple(), "attributes"_a = py::dict(), py::kw_only(),
             "backend"_a = py::none(), "device"_a = 0, "on_device"_a = false);
  module.def("solve", solve, "operation"_a, "operands"_a, "results"_a, "attributes"_a = py::dict(),
             py::kw_only(), "backend"_a = py::none(), "device"_a = py::none(),
             "on_device"_a = false, "stream"_a = 0, "allocate"_a = py::none());
}

}  // namespace hybrid
