// Typed LAPACK on one host core.
#pragma once

#include <vector>

#include "cpu_lapack/fortran.h"
#include "cpu_lapack/scratch.h"

namespace hybrid::cpu {

// The width of the panels for which LAPACK's blocked routines usually ask for workspace.
inline constexpr Index kUsualPanelWidth = 32;

// A size returned in single precision may have been rounded down.
template <class T>
Index workspace_size(T answer) {
  return Index(double(real(answer)) * (1 + 1e-6)) + 1;
}

// Calls a routine whose last arguments are work, lwork and info, with the workspace that it asks
// for.
template <class T, class... Arguments>
void call_with_workspace(const Routine<T>& routine, Arguments... arguments) {
  T wanted{};
  Index info = 0;
  routine.call(arguments..., &wanted, Index(-1), &info);
  const Index size = workspace_size(wanted);
  note_work_area(size * sizeof(T));
  // Not zeroed: a small problem touches little of it.
  const std::unique_ptr<T[]> work(new T[size]);
  routine.call(arguments..., work.get(), size, &info);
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

// QR in packed form.
template <class T>
void geqrf(Matrix<T> a, T* tau) {
  static const Routine<T> routine("geqrf");
  call_with_workspace(routine, a.rows, a.cols, a.data, a.stride, tau);
}

// Enough for panels of 64 columns. A query would overflow or round down for very wide matrices.
inline Index geqp3_work_entries(Index rows, Index cols) {
  return 2 * cols + (cols + 1) * (min(rows, cols) > 64 ? 64 : 1);
}

// Column-pivoted QR in packed form. Columns with a nonzero entry in `pivots` come first; it gets
// the order, counting from one.
template <class T>
void geqp3(Matrix<T> a, std::int32_t* pivots, T* tau) {
  static const Routine<T> routine("geqp3");
  std::vector<Index> wide_pivots(pivots, pivots + (integer_bytes() == 8 ? a.cols : 0));
  void* const order = wide_pivots.empty() ? static_cast<void*>(pivots) : wide_pivots.data();
  std::vector<T> work(geqp3_work_entries(a.rows, a.cols));
  note_work_area(work.size() * sizeof(T));
  std::vector<Real<T>> norms(kIsComplex<T> ? 2 * a.cols : 0);
  Index info = 0;
  const auto call = [&](auto... last) {
    routine.call(a.rows, a.cols, a.data, a.stride, order, tau, work.data(), Index(work.size()),
                 last...);
  };
  kIsComplex<T> ? call(norms.data(), &info) : call(&info);
  if (info != 0) throw std::logic_error("LAPACK rejected an argument");
  std::copy(wide_pivots.begin(), wide_pivots.end(), pivots);
}

// Overwrites packed reflectors, one for each entry of tau, with the first columns of their product.
template <class T>
void orgqr(Matrix<T> a, In<T> tau) {
  static const Routine<T> routine("orgqr", "ungqr");
  call_with_workspace(routine, a.rows, a.cols, tau.rows, a.data, a.stride, tau.data);
}

// The real workspace of a complex gesdd, for sides of k and `longer`.
inline Index gesdd_real_entries(Index k, Index longer, bool vectors) {
  return vectors ? k * max(5 * k + 5, 2 * longer + 2 * k + 1) : 7 * k;
}

// The SVD, with as many vectors as u and vh have room for. Overwrites a. False if it has not
// converged.
template <class T>
bool gesdd(Matrix<T> a, Real<T>* values, Matrix<T> u, Matrix<T> vh) {
  static const Routine<T> routine("gesdd");
  const Index k = min(a.rows, a.cols), longer = max(a.rows, a.cols);
  const char job = u.empty() ? 'N' : u.cols == vh.rows ? 'S' : 'A';
  const Index reals = kIsComplex<T> ? gesdd_real_entries(k, longer, !u.empty()) : 0;
  const std::unique_ptr<Real<T>[]> real_work(kIsComplex<T> ? new Real<T>[reals] : nullptr);
  std::vector<Index> integer_work(8 * k);
  Index info = 0;
  const auto call = [&](T* work, Index size) {
    const auto call_ending = [&](auto... last) {
      routine.call(job, a.rows, a.cols, a.data, a.stride, values, u.data, u.stride, vh.data,
                   vh.stride, work, size, last...);
    };
    kIsComplex<T> ? call_ending(real_work.get(), integer_work.data(), &info)
                  : call_ending(integer_work.data(), &info);
  };
  T wanted{};
  call(&wanted, -1);
  note_work_area(workspace_size(wanted) * sizeof(T) + reals * sizeof(Real<T>));
  const std::unique_ptr<T[]> work(new T[workspace_size(wanted)]);
  call(work.get(), workspace_size(wanted));
  return info == 0;
}

}  // namespace hybrid::cpu
