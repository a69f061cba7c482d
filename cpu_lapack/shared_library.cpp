#include "cpu_lapack/shared_library.h"

#include <dlfcn.h>

#include "cpu_lapack/fortran.h"

namespace hybrid::cpu {
namespace {

// SciPy's and NumPy's wheels add a prefix, and builds with 64-bit integers often a suffix.
constexpr const char* kPrefixes[] = {"", "scipy_"};
constexpr const char* kSuffixes[] = {"_", "_64_", "64_", "_64", ""};

// No name tells for sure. An empty problem sets as many bytes of `info` to zero as an integer has.
int probe_integer_bytes(void* dgehrd) {
  std::int64_t zero = 0, one = 1, info = -1;
  double unused[2] = {};
  using Function = void (*)(void*, void*, void*, void*, void*, void*, void*, void*, void*);
  reinterpret_cast<Function>(dgehrd)(&zero, &one, &zero, unused, &one, unused, unused, &one, &info);
  if (std::int32_t(info) != 0) throw std::runtime_error("this LAPACK's dgehrd does not work");
  return info == 0 ? 8 : 4;
}

}  // namespace

void load_shared_library(const char* name) {
  void* const library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(std::string("cannot load LAPACK: ") + dlerror());
  const std::string called = name == nullptr || *name == '\0' ? "the program" : name;
  bool has_blas = false;
  for (const char* prefix : kPrefixes) {
    for (const char* suffix : kSuffixes) {
      const FindRoutine find = [=](const std::string& routine) {
        return dlsym(library, (prefix + routine + suffix).c_str());
      };
      has_blas |= find("dgemm") != nullptr;
      if (find("dgemm") == nullptr || find("dgehrd") == nullptr) continue;
      load_routines(find, probe_integer_bytes(find("dgehrd")));
      if (find_routine("dgehrd") == find("dgehrd")) return;
      throw std::runtime_error("cannot use " + called +
                               ": this process has another LAPACK already");
    }
  }
  throw std::runtime_error(called + (has_blas ? " has BLAS but no LAPACK" : " has no BLAS") +
                           "; name a library such as liblapack.so.3 or libopenblas.so.0");
}

}  // namespace hybrid::cpu
