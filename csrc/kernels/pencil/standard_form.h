// Brings generalized Schur forms to their standard shape, and reads their eigenvalues.
//
// They may come with full blocks of order two in s and t. They leave with a triangular t whose
// diagonal is real and not negative. Only a real pencil's conjugate pairs keep a block in s, and
// t is diagonal there.
#pragma once

#include "kernels/pencil/lines.h"
#include "kernels/pencil/small_pencil.h"

namespace hybrid {

// What is to be done to the lines of the diagonal block that starts at a row.
template <class T>
struct BlockTurn {
  // Zero in a block's second row.
  int size;
  // The rows are multiplied by uᴴ, and the columns by v.
  T u[2][2], v[2][2];
};

// Rewrites the diagonal blocks. A block of threads takes a member.
template <class T>
struct StandardiseBlocks {
  using R = Real<T>;
  static constexpr int kThreads = 256;
  // Beside a beta of zero, an alpha of a few ε·‖s‖ is rounding error: the pencil is singular.
  // Double precision has room to let that grow with the order, without taking a true alpha for one.
  HYBRID_INLINE static R roundings_of_zero(int n) {
    return sizeof(R) == 8 ? min(R(2 * n), 8 * std::sqrt(R(n))) : R(4);
  }
  PencilForms<T> forms;
  // Null for forms whose rounding errors have been dealt with before.
  const PencilStatus<R>* status;
  Batch<BlockTurn<T>> turns;
  Ratios<R> values;

  Grid grid() const { return {turns.count, int(min(turns.rows, kThreads))}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(turns.rows);
    const Index member = block.index();
    const Matrix<T> s = forms.s[member], t = forms.t[member];
    BlockTurn<T>* const turn = turns[member].data;
    const auto joins = [&](int k) {
      return k > 0 && k < n && (s(k, k - 1) != T(0) || t(k, k - 1) != T(0));
    };
    // Of a form that has failed, the blocks may overlap.
    share_out(block, 0, n, [&](int k) { turn[k].size = joins(k) ? 0 : 1 + joins(k + 1); });
    block.sync();
    share_out(block, 0, n, [&](int k) {
      if (turn[k].size == 1) {
        SmallPencil<T, 1> p(s, t, k);
        p.fix_phase(0);
        finish(p, member, k, R(0));
      } else if (turn[k].size == 2) {
        SmallPencil<T, 2> p(s, t, k);
        const Complex<R> alpha = standardise(p);
        finish(p, member, k, alpha);
      } else if (turn[k - 1].size == 0) {
        values.alpha[member](k, 0) = values.beta[member](k, 0) = kNaN<T>;
      }
    });
  }

 private:
  template <int N>
  HYBRID_KERNEL void finish(const SmallPencil<T, N>& p, Index member, int k,
                            Complex<R> of_pair) const {
    const Matrix<T> s = forms.s[member], t = forms.t[member];
    BlockTurn<T>& turn = turns[member](k, 0);
    p.store(s, t, k);
    p.each_entry([&](int i, int j) { turn.u[i][j] = p.u[i][j], turn.v[i][j] = p.v[i][j]; });
    for (int i = k; i < k + N; ++i) {
      Complex<R>& alpha = values.alpha[member](i, 0);
      R& beta = values.beta[member](i, 0);
      if (of_pair.im > 0) {
        alpha = i == k ? of_pair : conj(of_pair);
        beta = std::sqrt(real(t(k, k))) * std::sqrt(real(t(k + N - 1, k + N - 1)));
        continue;
      }
      if (t(i, i) == T(0) && vanishes(s(i, i), member, i)) s(i, i) = T(0);
      alpha = {real(s(i, i)), imag(s(i, i))}, beta = real(t(i, i));
    }
  }

  // An eigenvalue that permutations have isolated has no rounding error.
  HYBRID_KERNEL bool vanishes(T alpha, Index member, int row) const {
    return status && status[member].active_begin <= row && row < status[member].active_end &&
           abs1(alpha) <= roundings_of_zero(int(turns.rows)) * kEpsilon<T> * status[member].norm.a;
  }
};
HYBRID_EXPORT_MERGING_KERNEL(StandardiseBlocks)

// Applies their transforms to the rest. A warp takes the columns of one diagonal block.
template <class T>
struct ApplyBlockTurns {
  static constexpr int kThreads = kLineThreads;
  PencilForms<T> forms;
  Batch<const BlockTurn<T>> turns;

  Grid grid() const { return line_grid(turns.count, turns.rows); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(turns.rows);
    for_each_line(block, turns.count, n, [&](auto& warp, Index member, int j) {
      const BlockTurn<T>* const turn = turns[member].data;
      const int width = turn[j].size;
      if (width == 0) return;
      share_out(warp, 0, n, [&](int i) {
        if (forms.q.rows > 0) mix(&forms.q[member](i, j), n, width, turn[j].u, false);
        if (forms.z.rows > 0) mix(&forms.z[member](i, j), n, width, turn[j].v, false);
        if (i >= j) return;
        const auto turn_tile = [&](Matrix<T> m) {
          for (int k = 0; k < turn[i].size; ++k) mix(&m(i + k, j), n, width, turn[j].v, false);
          for (int k = 0; k < width; ++k) mix(&m(i, j + k), 1, turn[i].size, turn[i].u, true);
        };
        turn_tile(forms.s[member]), turn_tile(forms.t[member]);
      });
    });
  }

 private:
  // line ← line·m, or line·conj(m)
  HYBRID_KERNEL static void mix(T* line, int step, int size, const T (&m)[2][2], bool conjugate) {
    const auto factor = [&](int i, int j) { return conjugate ? conj(m[i][j]) : m[i][j]; };
    if (size == 1) line[0] *= factor(0, 0);
    if (size != 2) return;
    const T x = line[0], y = line[step];
    line[0] = x * factor(0, 0) + y * factor(1, 0), line[step] = x * factor(0, 1) + y * factor(1, 1);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(ApplyBlockTurns)

}  // namespace hybrid
