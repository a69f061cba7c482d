// Kernels that undo a pencil's scaling in its generalized Schur form and its eigenvalues.
#pragma once

#include "kernels/pencil/lines.h"
#include "kernels/pencil/small_staircase.h"

namespace hybrid {

// If rows were scaled by d⁻¹, the given pencil is d·q·(s − λ·t)·zᴴ. This writes d·q with its
// largest rows first, which keeps the small ones accurate in a QR factorization, and leaves in q
// the permutation that undoes that order. Pencils that were not scaled are left alone.
template <class T>
struct SortScaledRows {
  static constexpr int kThreads = kLineThreads;
  ScaledPencils<T> pencils;
  Batch<T> q, sorted;

  Grid grid() const { return line_grid(q.count, q.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(q.rows);
    for_each_line(block, q.count, n, [&](auto& warp, Index member, int i) {
      if (!pencils.status[member].scaled) return;
      const int* const exponents = &pencils.exponents[member](0, kRows);
      int rank = 0;
      share_out(warp, 0, n, [&](int k) {
        rank += exponents[k] < exponents[i] || (exponents[k] == exponents[i] && k < i);
      });
      rank = reduce_block(warp, rank, Sum());
      share_out(warp, 0, n, [&](int j) {
        sorted[member](rank, j) = times_power_of_two(q[member](i, j), -exponents[i]);
        q[member](i, j) = T(j == rank ? 1 : 0);
      });
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(SortScaledRows)

// Factors `sorted`, and multiplies the unitary factor into q and the triangle into s and t. A block
// takes a small pencil.
template <class T>
struct AbsorbRowScales {
  static constexpr int kThreads = 256;
  const PencilStatus<Real<T>>* status;
  Batch<T> sorted;
  PencilForms<T> forms;

  Grid grid() const { return {sorted.count, int(min(sorted.rows, kThreads))}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index member = block.index();
    if (!status[member].scaled) return;
    const int n = int(sorted.rows);
    const Matrix<T> r = sorted[member];
    HYBRID_NO_UNROLL
    for (int j = 0; j < n - 1; ++j) {
      const LineReflector<T, false> h(&r(j, j), 1, n - j);
      share_out(block, 0, n, [&](int k) {
        if (k > j) h.template apply<false>(&r(j, k), 1);
        h.template apply<true>(&forms.q[member](k, j), n);
      });
      h.finish(block);
    }
    share_out(block, 0, 2 * n, [&](int k) {
      T* const column = k < n ? &forms.s[member](0, k) : &forms.t[member](0, k - n);
      const int height = min(k % n + 2, n);
      for (int i = 0; i < height; ++i) {
        T sum(0);
        for (int l = i; l < height; ++l) sum = multiply_add(r(i, l), column[l], sum);
        column[i] = sum;
      }
    });
  }
};
HYBRID_EXPORT_KERNEL(AbsorbRowScales)

// Undoes the shifts of the forms, if there are any, and of the eigenvalues. A pencil that has
// failed gets NaN.
template <class T>
struct UnscalePencil {
  using R = Real<T>;
  static constexpr int kThreads = kLineThreads;
  // Without forms, alpha and beta share a factor that keeps both this far inside the range.
  static constexpr int kWidestShift = kMaxExponent<T> - 2 * std::numeric_limits<R>::digits;
  const PencilStatus<R>* status;
  PencilForms<T> forms;
  Ratios<R> values;

  Grid grid() const { return line_grid(values.beta.count, forms.s.rows > 0 ? forms.s.rows : 1); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(values.beta.rows);
    const bool has_forms = forms.s.rows > 0;
    for_each_line(
        block, values.beta.count, has_forms ? n : 1, [&](auto& warp, Index member, int j) {
          const bool valid = !status[member].failed;
          Both<int> shift = status[member].shift;
          if (!has_forms && max(max(shift.a, -shift.a), max(shift.b, -shift.b)) > kWidestShift) {
            const int common = (shift.a + shift.b) / 2;
            shift = {shift.a - common, shift.b - common};
          }
          const auto unscale = [&](auto& x, int by) {
            using V = std::remove_reference_t<decltype(x)>;
            x = valid ? times_power_of_two(x, -by) : from_parts<V>(kNaN<T>, kNaN<T>);
          };
          share_out(warp, 0, n, [&](int i) {
            if (j == 0) unscale(values.alpha[member](i, 0), shift.a);
            if (j == 0) unscale(values.beta[member](i, 0), shift.b);
            if (!has_forms) return;
            unscale(forms.s[member](i, j), shift.a), unscale(forms.t[member](i, j), shift.b);
            if (!valid) unscale(forms.q[member](i, j), 0), unscale(forms.z[member](i, j), 0);
          });
        });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(UnscalePencil)

}  // namespace hybrid
