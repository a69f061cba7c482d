// The window routines are compiled once per instruction set, each time in a unit of their own.
//
// Such a unit includes this header first. It brings in all that the routines share with the rest
// of the program, while the target is still the baseline, so the linker can never pick a copy of an
// inline function that the CPU cannot run. The routines' own code has internal linkage.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "cpu_lapack/scratch.h"
#include "cpu_lapack/window.h"
#include "cpu_lapack/window/rows.h"
#include "kernels/schur/grading.h"
#include "kernels/schur/qr_policy.h"
#include "kernels/schur/swap_equation.h"

#define HYBRID_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define HYBRID_BEGIN_TARGET(features) \
  HYBRID_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define HYBRID_END_TARGET HYBRID_PRAGMA(clang attribute pop)
#else
#define HYBRID_BEGIN_TARGET(features) \
  HYBRID_PRAGMA(GCC push_options) HYBRID_PRAGMA(GCC target(features))
#define HYBRID_END_TARGET HYBRID_PRAGMA(GCC pop_options)
#endif

namespace hybrid::cpu::window {

template <class T>
struct Routines {
  bool (*small_schur)(Matrix<T>, Matrix<T>, int);
  Deflation<T> (*deflate_window)(Matrix<T>, T, Matrix<T>, int, Search);
  std::vector<ComplexOf<T>> (*rough_shifts)(Matrix<T>, Index, int);
  bool (*gather_selected)(Matrix<T>, const int*, Matrix<T>);
};

template <class T>
Routines<T> baseline_routines();
template <class T>
Routines<T> avx2_routines();
template <class T>
Routines<T> avx512_routines();

}  // namespace hybrid::cpu::window

// Defines the function HYBRID_ROUTINES for one scalar type.
#define HYBRID_EXPORT_ROUTINES(T)                                              \
  template <>                                                                  \
  hybrid::cpu::window::Routines<T> hybrid::cpu::window::HYBRID_ROUTINES<T>() { \
    return {schur_form<T>, deflate<T>, rough_shifts<T>, reorder<T>};           \
  }
