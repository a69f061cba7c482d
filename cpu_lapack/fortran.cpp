#include "cpu_lapack/fortran.h"

#include <mutex>

#include "cpu_lapack/environment.h"

namespace hybrid::cpu {
namespace {

struct Library {
  std::unordered_map<std::string, void*> routines;
  int integer_bytes;
};
// Never destroyed: a solve may still run while the process exits.
const Library* library = nullptr;

}  // namespace

void load_routines(std::unordered_map<std::string, void*> routines, int integer_bytes) {
  if (integer_bytes != 4 && integer_bytes != 8) {
    throw std::invalid_argument("LAPACK's integers must have 4 or 8 bytes");
  }
  static std::once_flag once;
  std::call_once(once, [&] {
    SerialBlas::locate(routines.at("dgemm"));
    library = new Library{std::move(routines), integer_bytes};
  });
}

void* find_routine(const std::string& name) {
  if (library == nullptr) throw std::logic_error("LAPACK has not been loaded");
  const auto found = library->routines.find(name);
  if (found == library->routines.end()) throw std::runtime_error("this LAPACK has no " + name);
  return found->second;
}

int integer_bytes() { return library->integer_bytes; }

}  // namespace hybrid::cpu
