#include "runtime/errors.h"

#include <new>

#include "runtime/fault.h"

namespace hybrid {

void rethrow_in_stage(const char* stage) {
  try {
    throw;
  } catch (const StageError&) {
    throw;
  } catch (const OutOfMemory& error) {
    throw StageError(stage, error.what(), true);
  } catch (const std::bad_alloc&) {
    throw StageError(stage, "out of host memory", true);
  } catch (const std::exception& error) {
    throw StageError(stage, error.what(), false);
  }
}

void count_down_to_fault(const char* operation) {
  long left = fault_countdown.load(std::memory_order_relaxed);
  while (left > 0 && !fault_countdown.compare_exchange_weak(left, left - 1)) {
  }
  if (left < 0) throw std::runtime_error("the process is exiting");
  if (left == 1) throw std::runtime_error(std::string("injected failure in ") + operation);
}

}  // namespace hybrid
