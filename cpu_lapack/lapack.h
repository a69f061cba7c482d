// Typed LAPACK on one host core.
#pragma once

#include <vector>

#include "cpu_lapack/fortran.h"

namespace hybrid::cpu {

// Calls a routine whose last arguments are work, lwork and info, with the workspace that it asks
// for.
template <class T, class... Arguments>
void call_with_workspace(const Routine<T>& routine, Arguments... arguments) {
  T wanted{};
  Index info = 0;
  routine.call(arguments..., &wanted, Index(-1), &info);
  // A size returned in single precision may have been rounded down.
  std::vector<T> work(std::size_t(double(real(wanted)) * (1 + 1e-6)) + 1);
  routine.call(arguments..., work.data(), Index(work.size()), &info);
  if (info != 0) throw std::logic_error("LAPACK rejected an argument");
}

// Finds H = I − tau·v·vᴴ with Hᴴ·x = beta·e₁ and v₁ = 1. Overwrites x with beta and the rest of v,
// and returns tau.
template <class T>
T larfg(Matrix<T> x) {
  static const Routine<T> routine("larfg");
  T tau;
  routine.call(x.rows, x.data, x.data + 1, Index(1), &tau);
  return tau;
}

// Reduces rows and columns `active` of a to Hessenberg form, leaving reflectors below it and in
// tau.
template <class T>
void gehrd(Matrix<T> a, Range active, T* tau) {
  static const Routine<T> routine("gehrd");
  call_with_workspace(routine, a.rows, active.begin + 1, active.end, a.data, a.stride, tau);
}

// Overwrites what gehrd left with the product of its reflectors.
template <class T>
void orghr(Matrix<T> a, Range active, const T* tau) {
  static const Routine<T> routine("orghr", "unghr");
  call_with_workspace(routine, a.rows, active.begin + 1, active.end, a.data, a.stride, tau);
}

}  // namespace hybrid::cpu
