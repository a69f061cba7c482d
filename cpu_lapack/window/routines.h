// The two routines of window.h, for the instruction set of the unit that includes this.
#pragma once

#include "cpu_lapack/window/iteration.h"
#include "cpu_lapack/window/reduce.h"
#include "cpu_lapack/window/swap.h"

namespace hybrid::cpu::window {
namespace {

template <class T>
bool schur_form(Matrix<T> h, Matrix<T> z) {
  const Workspace<T> w(h, z.empty() ? 0 : z.rows);
  w.load_basis(z);
  const bool converged = iterate(w) == 0;
  w.store_matrix(h);
  w.store_basis(z);
  return converged;
}

// The spike is the window's coupling column in the Schur basis: `coupling` times the first column
// of Zᴴ. This is how large its entries beside a block may be, for that block to deflate.
template <class T>
Real<T> spike_tolerance(Rows<T> h, Range block, Real<T> coupling) {
  const Real<T> size = abs1(eigenvalue_of(h, block));
  return max(kNoise<T>, kEpsilon<T> * (size > 0 ? size : coupling));
}

template <class T>
bool is_decoupled(const Workspace<T>& w, Range block, Real<T> coupling) {
  const Real<T> spike = max(abs1(w.h(block.begin, w.basis)), abs1(w.h(block.end - 1, w.basis)));
  return coupling * spike <= spike_tolerance(w.h, block, coupling);
}

// Moves the blocks that deflate to the end of `rows`. Returns the row where they begin.
template <class T>
Index gather_deflated(const Workspace<T>& w, Range rows, Real<T> coupling) {
  Index kept = rows.end;
  for (Index end = rows.end; end > rows.begin;) {
    const Range block{end - w.block_before(end), end};
    end = block.begin;
    if (!move_down(w, block, kept)) continue;
    if (is_decoupled(w, {kept - block.size(), kept}, coupling)) kept -= block.size();
  }
  return kept;
}

template <class T>
std::vector<ComplexOf<T>> list_shifts(const Workspace<T>& w, Range rows) {
  std::vector<ComplexOf<T>> shifts;
  shifts.reserve(rows.size());
  for (Index row = rows.begin; row < rows.end;) {
    const Range block{row, row + w.block_from(row)};
    shifts.push_back(times_power_of_two(eigenvalue_of(w.h, block), -w.exponent));
    if (block.size() == 2) shifts.push_back(conj(shifts.back()));
    row = block.end;
  }
  return shifts;
}

template <class T>
Deflation<T> deflate(Matrix<T> h, T coupling, Matrix<T> v) {
  const Workspace<T> w(h, h.rows, abs_max(coupling));
  for (Index i = 0; i < w.n; ++i) w.h.set(i, w.basis + i, T(1));
  const Index unconverged = iterate(w);
  const Index kept =
      gather_deflated(w, {unconverged, w.n}, times_power_of_two(abs1(coupling), w.exponent));

  Deflation<T> result;
  result.deflated = w.n - kept;
  result.shifts = list_shifts(w, {unconverged, kept});
  restore_hessenberg(w, kept);
  if (kept > 0) result.coupling = coupling * w.h(0, w.basis);
  w.store_matrix(h);
  w.store_basis(v);
  return result;
}

}  // namespace
}  // namespace hybrid::cpu::window
