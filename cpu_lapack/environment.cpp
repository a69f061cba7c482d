#include "cpu_lapack/environment.h"

#include <dlfcn.h>

#include <mutex>

namespace hybrid::cpu {
namespace {

struct ControlNames {
  const char* get;
  const char* set;
};
constexpr ControlNames kControls[] = {
    {"scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"},
    {"scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_"},
    {"openblas_get_num_threads", "openblas_set_num_threads"},
    {"openblas_get_num_threads64_", "openblas_set_num_threads64_"},
    {"flexiblas_get_num_threads", "flexiblas_set_num_threads"},
    {"MKL_Get_Max_Threads", "MKL_Set_Num_Threads"},
};

std::mutex mutex;
int (*get_threads)() = nullptr;
void (*set_threads)(int) = nullptr;
int holders = 0;
int users_threads = 1;

}  // namespace

void SerialBlas::locate(void* routine) {
  Dl_info info;
  if (dladdr(routine, &info) == 0) return;
  // A lookup through this handle also searches the libraries that it depends on.
  void* const library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  const std::lock_guard lock(mutex);
  for (const ControlNames& names : kControls) {
    void* const get = dlsym(library, names.get);
    void* const set = dlsym(library, names.set);
    if (get != nullptr && set != nullptr) {
      get_threads = reinterpret_cast<int (*)()>(get);
      set_threads = reinterpret_cast<void (*)(int)>(set);
      return;
    }
  }
}

SerialBlas::SerialBlas() {
  const std::lock_guard lock(mutex);
  if (holders++ > 0 || get_threads == nullptr) return;
  users_threads = get_threads();
  if (users_threads != 1) set_threads(1);
}

SerialBlas::~SerialBlas() {
  const std::lock_guard lock(mutex);
  // Any other count than ours was set by the user meanwhile, and stays.
  if (--holders == 0 && users_threads != 1 && get_threads() == 1) set_threads(users_threads);
}

}  // namespace hybrid::cpu
