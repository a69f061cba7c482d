// Chooses the instruction set for the window routines. They are written once, in window/.
#include "cpu_lapack/window.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "cpu_lapack/window/targets.h"

namespace hybrid::cpu {
namespace {

enum class InstructionSet { baseline, avx2, avx512 };

InstructionSet widest_supported() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512dq");
    return avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
  }
#endif
  return InstructionSet::baseline;
}

InstructionSet widest_allowed() {
  const char* setting = std::getenv("HYBRID_SIMD");
  const std::string name = setting ? setting : "";
  if (name == "baseline") return InstructionSet::baseline;
  if (name == "avx2") return InstructionSet::avx2;
  if (name == "avx512" || name.empty()) return InstructionSet::avx512;
  throw std::invalid_argument("HYBRID_SIMD must be baseline, avx2 or avx512, not '" + name + "'");
}

template <class T>
window::Routines<T> chosen_routines() {
  [[maybe_unused]] static const InstructionSet chosen = min(widest_supported(), widest_allowed());
#ifdef __x86_64__
  if (chosen == InstructionSet::avx512) return window::avx512_routines<T>();
  if (chosen == InstructionSet::avx2) return window::avx2_routines<T>();
#endif
  return window::baseline_routines<T>();
}

}  // namespace

template <class T>
bool small_schur(Matrix<T> h, Matrix<T> z, int most_sweeps) {
  return h.rows <= 1 || chosen_routines<T>().small_schur(h, z, most_sweeps);
}

template <class T>
Deflation<T> deflate_window(Matrix<T> h, T coupling, Matrix<T> v, int most_sweeps, Search search) {
  return chosen_routines<T>().deflate_window(h, coupling, v, most_sweeps, search);
}

template <class T>
void add_shifts(Deflation<T>& deflation, Index wanted, int most_sweeps) {
  const Index missing = wanted - Index(deflation.shifts.size()), n = deflation.unsolved_rows;
  if (missing <= 0 || n == 0) return;
  const auto more = chosen_routines<T>().rough_shifts(dense(deflation.unsolved.data(), n, n),
                                                      missing, most_sweeps);
  deflation.shifts.insert(deflation.shifts.end(), more.begin(), more.end());
}

template <class T>
bool gather_selected(Matrix<T> t, const int* selected, Matrix<T> v) {
  return chosen_routines<T>().gather_selected(t, selected, v);
}

#define INSTANTIATE(T)                                                        \
  template bool gather_selected(Matrix<T>, const int*, Matrix<T>);            \
  template bool small_schur(Matrix<T>, Matrix<T>, int);                       \
  template Deflation<T> deflate_window(Matrix<T>, T, Matrix<T>, int, Search); \
  template void add_shifts(Deflation<T>&, Index, int);
HYBRID_FOR_EACH_SCALAR(INSTANTIATE)

}  // namespace hybrid::cpu
