// BLAS and LAPACK from a shared library, for a process that has no SciPy to give them.
#pragma once

namespace hybrid::cpu {

// `name` is as for dlopen. Throws if that has no LAPACK, or another is in use already.
void load_shared_library(const char* name);

}  // namespace hybrid::cpu
