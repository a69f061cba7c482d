// The checks that main.cpp offers. Each throws if it fails.
#pragma once

#include "tests/native/runner.h"

namespace hybrid::stress {

struct Setup {
  // The back end that test devices pass their work to.
  Device* device;
  std::vector<ScalarType> types;
  // Only cases whose names contain this are run.
  std::string filter;
  // The small cases alone, for a tool that is too slow for all.
  bool quick = false;

  std::vector<Case> cases(Size size) const;
};

// solver_checks.cpp
void check_kernels(const Setup& setup);
void check_ordering(const Setup& setup);
void check_faults(const Setup& setup);
void check_callers(const Setup& setup);
void check_refusals(const Setup& setup);

// rare_kernels.cpp
void launch_last_resort(Device& device, ScalarType type);
void launch_spread_qr(Device& device, ScalarType type);

// call_checks.cpp
void check_layouts(const Setup& setup);
void check_placement(const Setup& setup);
void check_allocators(const Setup& setup);
void check_estimates(const Setup& setup);

// offset_checks.cpp
void check_offsets(const Setup& setup);

// process_checks.cpp
void check_pool(const Setup& setup);
void check_limits(const Setup& setup);
void check_forks(const Setup& setup);
void check_exits(const Setup& setup);

// planted.cpp: each has a fault that a sanitizer or a check must report.
void plant_overrun(const Setup& setup);
void plant_overflow(const Setup& setup);
void plant_leak(const Setup& setup);
void plant_race(const Setup& setup);
void plant_missing_wait(const Setup& setup);

}  // namespace hybrid::stress
