// Runs cases as XLA would, with their arrays on the device.
#pragma once

#include "tests/native/cases.h"
#include "tests/native/test_device.h"

namespace hybrid::stress {

// Throws with the message unless the condition holds.
void require(bool condition, const std::string& message);

// A device that lives as long as the process, as the runtime expects.
TestDevice& new_test_device(Device& inner);

// The countdown that is set to `start` for the length of a call, and what was left of it.
struct Fault {
  std::atomic<long>& countdown;
  long start, left = 0;
};

// Returns the bytes of each result. `device` is the host's or a TestDevice.
std::vector<Bytes> run_case(const Case& one, Device& device, Fault* fault = nullptr);
// What that throws, or nothing.
std::string error_of(const Case& one, Device& device, Fault* fault = nullptr);

// Nothing that a call takes from the runtime is still out.
void require_nothing_held(const std::string& after);

}  // namespace hybrid::stress
