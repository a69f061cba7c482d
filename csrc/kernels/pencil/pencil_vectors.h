// Kernels that turn solutions on a generalized Schur form into eigenvectors, and check those.
//
// Vectors are columns here. For a real pencil, a pair's two hold the parts of its first vector.
#pragma once

#include "kernels/pencil/lines.h"
#include "kernels/pencil/pencil_substitution.h"
#include "kernels/schur/adjoint.h"

namespace hybrid {

// The forms of the adjoint pencils, in which q takes the part of z.
template <class T>
struct FlipForms {
  static constexpr int kThreads = kLineThreads;
  PencilForms<T> forms;

  Grid grid() const { return line_grid(forms.s.count, forms.s.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_line(block, forms.s.count, forms.s.rows, [&](auto& warp, Index member, int j) {
      const TakeAdjoint<T> of_s{forms.s[member], forms.q[member]};
      const TakeAdjoint<T> of_t{forms.t[member], forms.z[member]};
      share_out(warp, 0, int(forms.s.rows), [&](int i) { of_s.at(i, j), of_t.at(i, j); });
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(FlipForms)

template <class T>
HYBRID_INLINE ComplexOf<T> packed_entry(Matrix<const T> y, int i, int j, int partner) {
  return {real(y(i, j)), partner > 0 ? real(y(i, j + 1)) : imag(y(i, j))};
}

// Undoes the scaling of the vectors y, and normalises them, both in place and in `vectors`.
template <class T>
struct WritePencilVectors {
  using R = Real<T>;
  using C = Complex<R>;
  static constexpr int kThreads = kLineThreads;
  // Of the scaling under which `values` are wanted.
  Batch<const int> line_exponents;
  SidedValues<T> values;
  Batch<T> y;
  Batch<C> vectors;
  // If there are residuals, y solves equations whose right-hand sides have entries of about
  // `units`. It then replaces only the vectors whose residual it lowers.
  Batch<const R> units;
  Batch<R> residuals;

  Grid grid() const { return line_grid(y.count, y.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(y.rows);
    for_each_line(block, y.count, n, [&](auto& warp, Index member, int j) {
      const int column = values.left ? n - 1 - j : j, partner = values.at(member, j).partner;
      if (values.wanted[member].failed) {
        if (residuals.rows > 0) return;
        return share_out(warp, 0, n,
                         [&](int i) { vectors[member](i, column) = {kNaN<T>, kNaN<T>}; });
      }
      if (partner < 0) return;
      const Matrix<T> own = y[member];
      const int* const exponents = &line_exponents[member](0, values.left ? kRows : kColumns);
      const auto entry = [&](int i) {
        return Scaled<C>{packed_entry<T>(own, i, j, partner), exponents[i]};
      };
      if (residuals.rows > 0) {
        const R before = residuals[member](j, 0);
        const Scaled<R> norm = scaled_norm<R>(warp, n, entry);
        const R after =
            times_power_of_two(std::sqrt(R(n)) * units[member](j, 0) / norm.value, -norm.shift);
        warp.sync();
        if (!(after < before)) return;
        if (warp.thread() == 0) residuals[member](j, 0) = after;
      }
      write_unit_vector<R>(warp, n, entry, [&](int i, C value) {
        store_vector_entry<T>(vectors[member], i, column, values.left ? -partner : partner, value);
        own(i, j) = from_parts<T>(value.re, value.im);
        if (partner > 0) own(i, j + 1) = T(value.im);
      });
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(WritePencilVectors)

// From the given matrices' products with unit vectors: the residual of each vector that scaling has
// spoiled, and zero for the others. `values` are wanted in the units of the pencils without it.
template <class T>
struct FindSpoiledVectors {
  using R = Real<T>;
  static constexpr int kThreads = kLineThreads;
  // In n·ε·(|beta|·‖a‖ + |alpha|·‖b‖). The contract allows 20.
  static constexpr R kTolerated = 10;
  SidedValues<T> values;
  Both<Batch<const T>> products;
  Batch<R> residuals;

  Grid grid() const { return line_grid(residuals.count, residuals.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(residuals.rows);
    for_each_line(block, residuals.count, n, [&](auto& warp, Index member, int j) {
      const Ratio<R> value = values.at(member, j);
      const PencilStatus<R>&plain = values.wanted[member], &balanced = values.found[member];
      const bool is_checked = !balanced.failed && balanced.scaled && value.partner >= 0;
      R squares = 0;
      share_out(warp, 0, is_checked ? n : 0, [&](int i) {
        const auto scaled = [&](Batch<const T> product, int shift) {
          return times_power_of_two(packed_entry<T>(product[member], i, j, value.partner), shift);
        };
        squares += abs_squared(scaled(products.a, plain.shift.a) * value.beta -
                               scaled(products.b, plain.shift.b) * value.alpha);
      });
      const R residual = std::sqrt(reduce_block(warp, squares, Sum()));
      const R size = value.beta * plain.norm.a + modulus(value.alpha) * plain.norm.b;
      if (warp.thread() == 0)
        residuals[member](j, 0) = residual > kTolerated * R(n) * kEpsilon<T> * size ? residual : 0;
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(FindSpoiledVectors)

}  // namespace hybrid
