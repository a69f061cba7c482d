// Checks that run the cases. Accuracy is left to the Python tests: these compare bits.
#include <cxxabi.h>

#include <cstdio>
#include <future>

#include "device/launchers.h"
#include "operations/table.h"
#include "tests/native/checks.h"
#include "tests/native/failing_new.h"

namespace hybrid::stress {
namespace {

// "hybrid::Fill" for any of its scalar types, merged or not.
std::string family_of(const std::string& kernel) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(kernel.c_str(), nullptr, nullptr, nullptr), std::free);
  const std::string whole = name.get(), merged = "hybrid::Merged<";
  const std::size_t start = whole.rfind(merged, 0) == 0 ? merged.size() : 0;
  return whole.substr(start, whole.find('<', start) - start);
}

void require_every_kernel(const TestDevice& device, bool has_single_precision) {
  std::set<std::string> missing;
  for (const auto& [name, launcher] : launchers()) missing.insert(family_of(std::string(name)));
  for (const std::string& name : device.launched()) missing.erase(family_of(name));
  // It belongs to the back ends' own tests.
  missing.erase("hybrid::Probe");
  if (!has_single_precision) missing.erase("hybrid::Widen");
  std::string list;
  for (const std::string& name : missing) list += ' ' + name;
  require(missing.empty(), "no case launches" + list);
}

void require_every_operation(const std::vector<Case>& cases, const std::vector<ScalarType>& types) {
  std::set<std::string> operations;
  for (const Case& one : cases) operations.insert(one.operation);
  for (const Operation& operation : all_operations()) {
    const bool applies = std::any_of(types.begin(), types.end(), [&](ScalarType type) {
      return operation.solve[int(type)] != nullptr;
    });
    require(!applies || operations.count(operation.name) > 0,
            operation.name + std::string(" has no case in cases.cpp"));
  }
}

// Fails the first operation that is counted, then the second, and so on. Returns their number.
template <class NextDevice>
long fail_each(const Case& one, NextDevice next_device, std::atomic<long>& (*countdown)(Device&),
               const Manner& manner = {}) {
  const std::vector<Bytes> expected = run_case(one, next_device());
  for (long step = 1;; ++step) {
    Device& device = next_device();
    Fault fault{countdown(device), step};
    const std::string error = error_of(one, device, &fault, manner),
                      where = "failure " + std::to_string(step) + " of " + one.name;
    if (fault.left > 0) return require(error.empty(), where + ": " + error), step - 1;
    require(contains(error, std::string("hybrid: ") + one.operation + " failed in stage "),
            where + " gave \"" + error + '"');
    require_nothing_held(where);
    require(run_case(one, device) == expected, "the call after " + where + " is wrong");
  }
}

std::atomic<long>& device_operations(Device& device) {
  return static_cast<TestDevice&>(device).countdown;
}
std::atomic<long>& fault_points(Device&) { return fault_countdown; }
std::atomic<long>& heap_allocations(Device&) { return new_countdown; }

Case case_named(const std::string& name) {
  for (const Case& one : make_cases(ScalarType::float64, Size::full)) {
    if (one.name.rfind(name, 0) == 0) return one;
  }
  throw std::logic_error("no case is named " + name);
}

}  // namespace

// Each case once, with every piece of workspace on its own, so that a tool sees its bounds.
void check_kernels(const Setup& setup) {
  TestDevice& device = new_test_device(*setup.device);
  isolate_workspace = true;
  for (Size size : {Size::full, Size::small, Size::tiny}) {
    if (setup.quick && size != Size::small) continue;
    const std::vector<Case> cases = setup.cases(size);
    if (setup.filter.empty()) require_every_operation(cases, setup.types);
    for (const Case& one : cases) {
      if (setup.device != &host_device()) {
        // The other methods add one kernel, but thousands of waits.
        const bool adds_kernels =
            contains(one.name, "resident") || contains(one.name, "pivoted_qr (batch) panel");
        if (size != Size::tiny && !adds_kernels) continue;
        std::printf("%s\n", one.name.c_str());
      }
      run_case(one, device);
      if (size == Size::small && contains(one.name, "svd (batch) resident"))
        run_case(one, device, nullptr, {Layout::scattered});
    }
  }
  for (ScalarType type : setup.types) {
    launch_last_resort(device, type);
    launch_spread_qr(device, type);
  }
  isolate_workspace = false;
  const auto is_single = [](ScalarType type) { return int(type) % 2 == 0; };
  if (setup.filter.empty())
    require_every_kernel(device, std::any_of(setup.types.begin(), setup.types.end(), is_single));
}

// Results depend neither on when each queue does its work, nor on what memory held before.
void check_ordering(const Setup& setup) {
  TestDevice& device = new_test_device(host_device());
  for (Size size : {Size::small, Size::full}) {
    for (const Case& one : setup.cases(size)) {
      if (size == Size::full && !contains(one.name, "float64")) continue;
      device.lateness = {}, device.filling = 0;
      const std::vector<Bytes> expected = run_case(one, device);
      for (Lateness lateness : {Lateness{true, true}, {true, false}, {false, true}}) {
        device.lateness = lateness, device.filling = 0xff;
        require(run_case(one, device) == expected, one.name + " depends on timing or old memory");
      }
    }
  }
}

void check_faults(const Setup& setup) {
  TestDevice& late = new_test_device(host_device());
  late.lateness = {true, true};
  const auto on_late = [&]() -> Device& { return late; };
  long on_device = 0, at_points = 0, on_heap = 0;
  const std::vector<Case> cases = setup.cases(Size::tiny);
  if (setup.filter.empty()) require_every_operation(cases, setup.types);
  for (const Case& one : cases) {
    on_device += fail_each(one, on_late, device_operations);
    at_points += fail_each(one, host_device, fault_points);
    on_heap += fail_each(one, on_late, heap_allocations);
  }
  // A device's first call also makes its queues, events and pinned memory.
  const auto on_new = []() -> Device& { return new_test_device(host_device()); };
  on_device += fail_each(cases.front(), on_new, device_operations);
  on_heap += fail_each(cases.front(), on_new, heap_allocations);
  // So do the copies of arrays that cannot be passed as they are.
  for (Layout layout : {Layout::row_major, Layout::scattered}) {
    on_device += fail_each(cases.front(), on_late, device_operations, {layout, true});
    on_heap += fail_each(cases.front(), on_late, heap_allocations, {layout, true});
  }
  require(min(on_device, min(at_points, on_heap)) > Index(cases.size()), "too little has failed");
  std::printf("failed %ld operations of the device, %ld of the host and %ld heap allocations\n",
              on_device, at_points, on_heap);
}

// More callers than cores, on the host and on two devices, while failures strike here and there.
void check_callers(const Setup& setup) {
  const std::vector<Case> cases = setup.cases(Size::small);
  Device* const devices[] = {&host_device(), &new_test_device(*setup.device), &host_device(),
                             &new_test_device(*setup.device)};
  std::vector<std::vector<Bytes>> expected[2];
  for (const Case& one : cases) {
    for (int kind : {0, 1}) expected[kind].push_back(run_case(one, *devices[kind]));
  }
  constexpr std::size_t kCallers = 8;
  std::atomic<int> failures{0};
  const auto call = [&](std::size_t caller) {
    for (std::size_t i = caller / 4; i < cases.size(); i += 2) {
      const std::size_t k = (i + 2 * caller) % cases.size();
      if (caller == 0) fault_countdown = 1 + long(i);
      try {
        require(run_case(cases[k], *devices[caller % 4]) == expected[caller % 2][k],
                cases[k].name + " differs under load");
      } catch (const std::runtime_error& error) {
        require(contains(error.what(), "injected failure"), error.what());
        ++failures;
      }
    }
  };
  std::vector<std::future<void>> callers;
  for (std::size_t i = 0; i < kCallers; ++i)
    callers.push_back(std::async(std::launch::async, call, i));
  for (auto& caller : callers) caller.get();
  fault_countdown = 0;
  require(failures > 0, "nothing failed");
  require_nothing_held("concurrent calls");
  const cpu::ThreadCounts threads = cpu::thread_counts();
  require(threads.workers == cpu::available_cores() - 1, "the pool has the wrong size");
  require(threads.most_computing <= cpu::available_cores(), "the cores were oversubscribed");
}

void check_refusals(const Setup&) {
  const Case eig = case_named("eig (vectors) panel");
  const auto require_refusal = [&](TestDevice& device, const std::string& cause) {
    const std::string error = error_of(eig, device);
    // The arrays take 5·135² doubles and a little, and the workspace 3·135² and some panels.
    require(contains(error, cause) &&
                contains(error,
                         "needs about 1.58 MiB of device memory (904.25 KiB of it "
                         "workspace), and 101.25 KiB of pinned memory"),
            "expected " + cause + ", not: " + error);
    require_nothing_held("a refusal");
  };
  TestDevice& small = new_test_device(host_device());
  small.total_bytes = 1 << 20;
  require_refusal(small, "setup: out of device memory: the device has 1.00 MiB");
  require(small.launched().empty(), "the refusal came after the solve had started");
  small.total_bytes = 2 << 20;
  run_case(eig, small);

  TestDevice& unpinned = new_test_device(host_device());
  unpinned.largest[int(Memory::pinned)] = 0;
  require_refusal(unpinned, "hessenberg: cannot allocate 1.00 MiB of pinned memory");
}

}  // namespace hybrid::stress
