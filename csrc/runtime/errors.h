// What a failed solve throws.
#pragma once

#include <stdexcept>
#include <string>

namespace hybrid {

class OutOfMemory : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class StageError : public std::runtime_error {
 public:
  StageError(const char* stage_name, const char* cause, bool lacks_memory)
      : std::runtime_error(cause), stage(stage_name), out_of_memory(lacks_memory) {}

  const char* stage;
  bool out_of_memory;
};

// Rethrows the exception that is being handled as a StageError. One that already is keeps its
// stage.
[[noreturn]] void rethrow_in_stage(const char* stage);

}  // namespace hybrid
