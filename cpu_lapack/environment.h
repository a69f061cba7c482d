// The state of the thread and the process that host numerics need, held for a scope.
#pragma once

#include <cfenv>

namespace hybrid::cpu {

// Gives this thread IEEE arithmetic. XLA's CPU threads flush subnormal numbers to zero.
class GradualUnderflow {
 public:
  GradualUnderflow() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~GradualUnderflow() { std::fesetenv(&saved_); }
  GradualUnderflow(const GradualUnderflow&) = delete;

 private:
  std::fenv_t saved_;
};

// Keeps BLAS on the calling thread. Its own threads would oversubscribe the cores under our
// workers, and change the bits. The setting is the whole process's, so the last scope restores it.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();
  SerialBlas(const SerialBlas&) = delete;

  // Finds the thread control of the library that holds `routine`, if it has one that we know.
  static void locate(void* routine);
};

}  // namespace hybrid::cpu
