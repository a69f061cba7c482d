// Kernels that permute and scale a batch of pencils.
#pragma once

#include "kernels/pencil/lines.h"
#include "kernels/pencil/pencil.h"

namespace hybrid {

// Counts each line's places where either matrix is not zero, and starts the scaling at none.
template <class T>
struct SurveyPencil {
  static constexpr int kThreads = kLineThreads;
  ScaledPencils<T> pencils;
  Batch<int> degrees;

  Grid grid() const { return line_grid(degrees.count, degrees.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(degrees.rows);
    for_each_line(block, degrees.count, n, [&](auto& warp, Index member, int line) {
      const Matrix<const T> a = pencils.a[member], b = pencils.b[member];
      int in_row = 0, in_column = 0;
      share_out(warp, 0, n, [&](int k) {
        in_row += a(line, k) != T(0) || b(line, k) != T(0);
        in_column += a(k, line) != T(0) || b(k, line) != T(0);
      });
      in_row = reduce_block(warp, in_row, Sum());
      in_column = reduce_block(warp, in_column, Sum());
      if (warp.thread() != 0) return;
      degrees[member](line, kRows) = in_row, degrees[member](line, kColumns) = in_column;
      pencils.exponents[member](line, kRows) = pencils.exponents[member](line, kColumns) = 0;
      if (line == 0) pencils.status[member] = {0, 0, n, 0, 0, 0, {0, 0}, {0, 0}};
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(SurveyPencil)

// Orders rows and columns so that the eigenvalues which permutations can reveal stand on the
// diagonal, outside the active block. A triangular pencil keeps its order. A block takes a member.
template <class T>
struct IsolatePencil {
  static constexpr int kThreads = 256;
  ScaledPencils<T> pencils;
  // Negative for a line that has been placed.
  Batch<int> degrees;

  Grid grid() const { return {degrees.count, int(min(degrees.rows, kThreads))}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(degrees.rows);
    const Matrix<const T> a = pencils.a[block.index()], b = pencils.b[block.index()];
    const Matrix<int> degree = degrees[block.index()], order = pencils.order[block.index()];
    const auto meets = [&](int i, int j) { return a(i, j) != T(0) || b(i, j) != T(0); };
    // The greatest of score(k) over all lines. A thread alone reads and writes its lines' degrees.
    const auto best = [&](auto score) {
      int most = -1;
      share_out(block, 0, n, [&](int k) { most = max(most, score(k)); });
      return reduce_block(block, most, Maximum());
    };
    const auto is_lone = [&](int k, int side) {
      return degree(k, side) == 0 || degree(k, side) == 1;
    };
    // The line that crosses `line` at its one entry, or else the last that is left.
    const auto partner = [&](int line, int side) {
      return best([&](int k) {
               if (degree(k, 1 - side) < 0) return -1;
               return k + n * (side == kRows ? meets(line, k) : meets(k, line));
             }) %
             n;
    };

    int begin = 0, end = n;
    while (begin < end) {
      int row = best([&](int k) { return is_lone(k, kRows) ? k : -1; }), column, place;
      if (row >= 0) {
        column = partner(row, kRows), place = --end;
      } else {
        column = best([&](int k) { return is_lone(k, kColumns) ? k : -1; });
        if (column < 0) break;
        row = partner(column, kColumns), place = begin++;
      }
      if (block.thread() == 0) order(place, kRows) = row, order(place, kColumns) = column;
      share_out(block, 0, n, [&](int k) {
        degree(k, kRows) = k == row ? -1 : degree(k, kRows) - meets(k, column);
        degree(k, kColumns) = k == column ? -1 : degree(k, kColumns) - meets(row, k);
      });
    }
    block.sync();

    if (block.thread() == 0) {
      pencils.status[block.index()].active_begin = begin;
      pencils.status[block.index()].active_end = end;
    }
    if (end - begin == n)
      return share_out(block, 0, n, [&](int k) { order(k, kRows) = order(k, kColumns) = k; });
    share_out(block, kRows, kColumns + 1, [&](int side) {
      for (int k = 0, place = begin; place < end; ++k) {
        if (degree(k, side) >= 0) order(place++, side) = k;
      }
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(IsolatePencil)

// The norm of each scaled column.
template <class T>
struct MeasurePencil {
  using R = Real<T>;
  static constexpr int kThreads = kLineThreads;
  ScaledPencils<T> pencils;
  Batch<Both<Scaled<R>>> norms;

  Grid grid() const { return line_grid(norms.count, norms.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(norms.rows);
    for_each_line(block, norms.count, n, [&](auto& warp, Index member, int j) {
      const auto of_a = scaled_norm<R>(warp, n, [&](int i) { return pencils.at(member, i, j).a; });
      const auto of_b = scaled_norm<R>(warp, n, [&](int i) { return pencils.at(member, i, j).b; });
      if (warp.thread() == 0) norms[member](j, 0) = {of_a, of_b};
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(MeasurePencil)

// From those, the shifts that make each matrix's norm about one. A warp takes a member.
template <class T>
struct NormalisePencil {
  using R = Real<T>;
  static constexpr int kThreads = kLineThreads;
  Batch<const Both<Scaled<R>>> norms;
  PencilStatus<R>* status;

  Grid grid() const { return line_grid(norms.count, 1); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    for_each_line(block, norms.count, 1, [&](auto& warp, Index member, int) {
      const Both<Scaled<R>>* const columns = norms[member].data;
      const auto of_a = scaled_norm<R>(warp, int(norms.rows), [&](int j) { return columns[j].a; });
      const auto of_b = scaled_norm<R>(warp, int(norms.rows), [&](int j) { return columns[j].b; });
      if (warp.thread() != 0) return;
      PencilStatus<R>& own = status[member];
      own.failed = !is_finite(of_a.value) || !is_finite(of_b.value);
      if (own.failed) own.active_end = own.active_begin;
      if (!own.failed) settle(of_a, own.shift.a, own.norm.a), settle(of_b, own.shift.b, own.norm.b);
    });
  }

  HYBRID_KERNEL static void settle(Scaled<R> found, int& shift, R& norm) {
    if (found.value != 0) shift -= found.exponent();
    norm = found.over(found.exponent());
  }
};
HYBRID_EXPORT_MERGING_KERNEL(NormalisePencil)

// Scales each row of [a b], or each column of the two, towards the norm that all would have if they
// were equal. Rows and columns in turn are Sinkhorn's iteration on |a|² + |b|².
//
// The first sweep moves only lines that are far off, so most pencils stay unscaled. The others go
// on in fractions of a power of two: a sparse pencil that is far from balanced may have every line
// within a factor of two of its norm.
template <class T>
struct EquilibratePencil {
  using R = Real<T>;
  static constexpr int kThreads = kLineThreads;
  // The least change of a line: powers of two in the first sweep, and a factor in the others.
  static constexpr int kLeastFirstStep = 2;
  static constexpr R kLeastFactor = R(1.03);
  ScaledPencils<T> pencils;
  // What each line's scale has beyond its power of two. It is dropped in the end.
  Batch<R> fractions;
  int side, sweep, largest_exponent;

  Grid grid() const { return line_grid(pencils.a.count, pencils.a.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(pencils.a.rows);
    for_each_line(block, pencils.a.count, n, [&](auto& warp, Index member, int line) {
      PencilStatus<R>& status = pencils.status[member];
      if (status.failed || (sweep > 1 && !status.scaled)) return;
      const Matrix<R> fraction = fractions[member];
      const Scaled<R> norm = scaled_norm<R>(warp, 2 * n, [&](int k) {
        const int along = k < n ? k : k - n;
        const Both<Scaled<T>> entries =
            side == kRows ? pencils.at(member, line, along) : pencils.at(member, along, line);
        const Scaled<T> entry = k < n ? entries.a : entries.b;
        // Halved, so that the product cannot overflow.
        return sweep == 1
                   ? entry
                   : Scaled<T>{entry.value * (fraction(along, 1 - side) / 2), entry.shift + 1};
      });
      warp.sync();
      if (warp.thread() != 0) return;
      R& own = fraction(line, side);
      if (sweep == 1) own = 1;
      if (norm.value == 0) return;
      const R wanted = std::sqrt((abs_squared(status.norm.a) + abs_squared(status.norm.b)) / R(n));
      if (!rescale({wanted / (own * norm.value), -norm.shift},
                   pencils.exponents[member](line, side), own))
        return;
      if (sweep == 1) block.atomic_max(&status.scaled, 1);
      block.atomic_max(&status.changing_sweep, sweep);
    });
  }

 private:
  HYBRID_KERNEL static int nearest_exponent(Scaled<R> x) {
    return exponent_of(x.value * R(1.4142135623730951)) + x.shift;
  }

  // Multiplies a line's scale by about `factor`, unless that is too near one.
  HYBRID_KERNEL bool rescale(Scaled<R> factor, int& exponent, R& fraction) const {
    if (sweep == 1) {
      const int step = min(nearest_exponent(factor), largest_exponent - exponent);
      if (-kLeastFirstStep < step && step < kLeastFirstStep) return false;
      return exponent += step, true;
    }
    if (const R small = factor.over(0); R(0.5) < small && small < 2) {
      if (1 / kLeastFactor < small && small < kLeastFactor) return false;
      // To the power 7/4. Overshooting takes a long chain several times fewer sweeps.
      factor = {small * std::sqrt(small * std::sqrt(small)), 0};
    }
    factor.value *= fraction;
    const int step = nearest_exponent(factor);
    exponent += step, fraction = factor.over(step);
    return true;
  }
};
HYBRID_EXPORT_MERGING_KERNEL(EquilibratePencil)

enum class Arrangement {
  // s and t are only scaled, and q and z are left alone.
  given,
  // q and z are the permutations, so the forms stand for the scaled pencil.
  permuted,
  // The same for its adjoint, in reverse order, so that it is triangular at the same ends.
  flipped
};

// A pencil that has failed becomes zero.
template <class T>
struct LoadPencil {
  static constexpr int kThreads = kLineThreads;
  ScaledPencils<T> pencils;
  Arrangement arrangement;
  PencilForms<T> forms;

  Grid grid() const { return line_grid(forms.s.count, forms.s.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(forms.s.rows);
    const bool flips = arrangement == Arrangement::flipped;
    for_each_line(block, forms.s.count, n, [&](auto& warp, Index member, int j) {
      const auto source = [&](int place, int side) {
        const Matrix<int> order = pencils.order[member];
        if (arrangement == Arrangement::given) return place;
        return flips ? order(n - 1 - place, 1 - side) : order(place, side);
      };
      const bool valid = !pencils.status[member].failed;
      const int column = source(j, kColumns), row_j = source(j, kRows);
      share_out(warp, 0, n, [&](int i) {
        const int row = source(i, kRows);
        const auto from = flips ? pencils.at(member, column, row) : pencils.at(member, row, column);
        const auto loaded = [&](Scaled<T> x) {
          return !valid ? T(0) : flips ? conj(x.over(0)) : x.over(0);
        };
        forms.s[member](i, j) = loaded(from.a), forms.t[member](i, j) = loaded(from.b);
        if (arrangement == Arrangement::given) return;
        if (forms.q.rows > 0) forms.q[member](i, j) = T(i == row_j ? 1 : 0);
        if (forms.z.rows > 0) forms.z[member](i, j) = T(i == column ? 1 : 0);
      });
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(LoadPencil)

}  // namespace hybrid
