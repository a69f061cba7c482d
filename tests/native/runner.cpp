#include "tests/native/runner.h"

#include <list>

#include "tests/native/failing_new.h"

namespace hybrid::stress {
namespace {

using Handler = void (*)(ffi::Call&);
#define HYBRID_NAMED(operation) {#operation, ffi::operation},
const std::map<std::string, Handler> kHandlers{HYBRID_FOR_EACH_TARGET(HYBRID_NAMED)};
#undef HYBRID_NAMED

// A plugin's find_device has no context to find it by.
thread_local Device* device_of_call;
const Plugin kTestPlugin = [] {
  Plugin plugin{};
  plugin.name = "test";
  plugin.find_device = [](void*) -> Device& { return *device_of_call; };
  return plugin;
}();

// A call's arrays, each in an allocation of its exact size.
class DeviceArrays {
 public:
  explicit DeviceArrays(Device& device) : device_(device) {
    device.activate();
    queue_ = device.make_queue(Priority::normal);
  }

  ffi::Array place(const HostArray& array, bool is_operand) {
    const Index size = array.bytes.size();
    void* const data = device_.allocate(Memory::device, size);
    memory_.emplace_back(data, [this](void* old) { device_.release(Memory::device, old); });
    if (is_operand) queue_->copy({array.bytes.data(), size, data, size, size, 1});
    return {data, size, array.element, array.dims};
  }

  Bytes fetch(const ffi::Array& array) {
    Bytes bytes(array.bytes);
    queue_->copy({array.data, array.bytes, bytes.data(), array.bytes, array.bytes, 1});
    return bytes;
  }

 private:
  Device& device_;
  std::unique_ptr<Queue> queue_;
  std::vector<std::shared_ptr<void>> memory_;
};

struct Armed {
  explicit Armed(Fault* chosen) : fault(chosen) {
    if (fault) fault->countdown = fault->start;
  }
  ~Armed() {
    if (fault) fault->left = fault->countdown.exchange(0);
  }

  Fault* fault;
};

}  // namespace

void require(bool condition, const std::string& message) {
  if (!condition) throw std::logic_error(message);
}

TestDevice& new_test_device(Device& inner) {
  static auto* const devices = new std::list<TestDevice>;
  return devices->emplace_back(inner);
}

std::vector<Bytes> run_case(const Case& one, Device& device, Fault* fault) {
  DeviceArrays arrays(device);
  ffi::Call call;
  device_of_call = &device;
  call.plugin = &device == &host_device() ? hybrid_plugin() : &kTestPlugin;
  call.operation = one.operation;
  call.attributes = one.attributes;
  for (const HostArray& array : one.operands) call.operands.push_back(arrays.place(array, true));
  for (const HostArray& array : one.results) call.results.push_back(arrays.place(array, false));
  const Handler handler = kHandlers.at(one.operation);
  {
    const Armed armed(fault);
    call.run(handler);
  }
  std::vector<Bytes> results;
  for (const ffi::Array& array : call.results) results.push_back(arrays.fetch(array));
  return results;
}

std::string error_of(const Case& one, Device& device, Fault* fault) {
  try {
    run_case(one, device, fault);
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }
}

void require_nothing_held(const std::string& after) {
  require(equipment_counts().leased == 0, "queues are still leased after " + after);
  require(allocated_bytes(Memory::device) == 0, "workspace is still held after " + after);
  require(!cpu::CoreClaim::held(), "a core is still claimed after " + after);
}

}  // namespace hybrid::stress
