// Calls into a BLAS and LAPACK that are given at run time.
#pragma once

#include <string>
#include <unordered_map>

#include "device/backend.h"

namespace hybrid::cpu {

// `routines` maps names such as "dgemm" to their addresses. Only the first call has an effect.
void load_routines(std::unordered_map<std::string, void*> routines, int integer_bytes);
void* find_routine(const std::string& name);
// The width of the library's integers, which matters for arrays of them.
int integer_bytes();

// One routine of a family such as "gemm", called with values where Fortran takes references.
template <class T>
class Routine {
 public:
  explicit Routine(const char* real_name, const char* complex_name = nullptr)
      : address_(
            find_routine("sdcz"[int(kScalarType<T>)] +
                         std::string(kIsComplex<T> && complex_name ? complex_name : real_name))) {}

  template <class Result = void, class... Arguments>
  Result call(Arguments... arguments) const {
    using Function = Result (*)(decltype(reference(arguments))...);
    return reinterpret_cast<Function>(address_)(reference(arguments)...);
  }

 private:
  // The first half of an Index serves as a 32-bit integer.
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

  template <class Argument>
  static const void* reference(Argument& argument) {
    static_assert(!std::is_same_v<Argument, int>, "pass integers as Index");
    if constexpr (std::is_same_v<Argument, Index>) {
      if (integer_bytes() == 4) narrow<std::int32_t>(argument);
    }
    if constexpr (std::is_pointer_v<Argument>)
      return argument;
    else
      return &argument;
  }

  void* address_;
};

}  // namespace hybrid::cpu
