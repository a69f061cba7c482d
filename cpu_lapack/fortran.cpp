#include "cpu_lapack/fortran.h"

#include <atomic>
#include <mutex>

#include "cpu_lapack/environment.h"

namespace hybrid::cpu {
namespace {

struct Library {
  FindRoutine find;
  int integer_bytes;
};
// Never destroyed: a solve may still run while the process exits.
std::atomic<const Library*> loaded{nullptr};

const Library& library() {
  if (const Library* current = loaded.load()) return *current;
  throw std::logic_error("LAPACK has not been loaded; call hybrid_load_lapack");
}

}  // namespace

void load_routines(FindRoutine find, int integer_bytes) {
  if (integer_bytes != 4 && integer_bytes != 8) {
    throw std::invalid_argument("LAPACK's integers must have 4 or 8 bytes");
  }
  static std::once_flag once;
  std::call_once(once, [&] {
    SerialBlas::locate(find("dgemm"));
    loaded = new Library{std::move(find), integer_bytes};
  });
}

void* find_routine(const std::string& name) {
  if (void* const address = library().find(name)) return address;
  throw std::runtime_error("this LAPACK has no " + name);
}

int integer_bytes() { return library().integer_bytes; }

}  // namespace hybrid::cpu
