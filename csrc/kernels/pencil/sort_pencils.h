// Moves selected eigenvalues to the top of generalized Schur forms, or of their diagonal windows.
#pragma once

#include "kernels/pencil/lines.h"
#include "kernels/pencil/pencil_swap.h"
#include "kernels/schur/schur_blocks.h"
#include "kernels/schur/window_update.h"

namespace hybrid {

// A row's place in the sort. A pair that turns into two real eigenvalues on its way still moves as
// one block, so the host can follow the marks without seeing the form.
struct RowMark {
  bool selected, ends_pair;
};

// Also starts each member's status. A block is selected if either of its rows is.
template <class T>
struct MarkRows {
  static constexpr int kThreads = kLineThreads;
  Batch<const T> s;
  Batch<const int> selected;
  Batch<RowMark> marks;
  PencilStatus<Real<T>>* status;

  Grid grid() const { return line_grid(s.count, 1); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int n = int(s.rows);
    for_each_line(block, s.count, 1, [&](auto& warp, Index member, int) {
      const Matrix<const T> form = s[member];
      const int* const chosen = selected[member].data;
      const auto starts = [&](int k) { return starts_pair<T>(form, n, k); };
      int valid = 1;
      share_out(warp, 0, n,
                [&](int k) { valid &= is_finite(form(k, k)) && !(starts(k) && starts(k - 1)); });
      valid = reduce_block(warp, valid, Minimum());
      share_out(warp, 0, n, [&](int k) {
        const int other = k + starts(k) - starts(k - 1);
        marks[member](k, 0) = {valid && (chosen[k] || chosen[other]), valid && other < k};
      });
      if (warp.thread() == 0) status[member] = {!valid, 0, n, 0, 0, 0, {0, 0}, {0, 0}};
    });
  }
};
HYBRID_EXPORT_MERGING_KERNEL(MarkRows)

// Sorts one form, or one window of it, by a block of threads. In each phase, every selected block
// that follows one that is not changes places with it.
template <class T, class Block>
class PencilSort {
  static constexpr int kMostSwaps = 32, kMostRows = kIsComplex<T> ? 2 : 4;

  struct Swap {
    T u[kMostRows][kMostRows], v[kMostRows][kMostRows];
    int row, upper, lower;
  };

 public:
  static constexpr Index kSharedBytes = shared_bytes_for<Swap>(kMostSwaps);

  // The left transforms are multiplied into q, and the right ones into z.
  HYBRID_KERNEL PencilSort(Block& block, Matrix<T> s, Matrix<T> t, Matrix<T> q, Matrix<T> z,
                           RowMark* marks)
      : block_(block),
        s_(s),
        t_(t),
        q_(q),
        z_(z),
        marks_(marks),
        n_(int(s.rows)),
        swaps_(SharedMemory(block).take<Swap>(kMostSwaps)) {}

  // False if a swap was refused. The marks are sorted even so.
  HYBRID_KERNEL bool run() {
    int stable = 1;
    for (int count;
         (count = reduce_block(block_, block_.thread() == 0 ? plan_phase() : 0, Maximum())) > 0;) {
      share_out(block_, 0, count, [&](int k) { stable &= swap_blocks(swaps_[k]); });
      block_.sync();
      for_each_line_of(count, [&](const Swap& swap, int j) {
        if (j >= swap.row + swap.upper + swap.lower)
          mix(&s_(swap.row, j), 1, swap, swap.u, true),
              mix(&t_(swap.row, j), 1, swap, swap.u, true);
        mix(&q_(j, swap.row), q_.stride, swap, swap.u, false);
      });
      for_each_line_of(count, [&](const Swap& swap, int i) {
        if (i < swap.row) {
          mix(&s_(i, swap.row), s_.stride, swap, swap.v, false);
          mix(&t_(i, swap.row), t_.stride, swap, swap.v, false);
        }
        mix(&z_(i, swap.row), z_.stride, swap, swap.v, false);
      });
    }
    return reduce_block(block_, stable, Minimum());
  }

 private:
  // Lists the swaps, and moves the marks as they will.
  HYBRID_KERNEL int plan_phase() {
    int count = 0;
    for (int k = 1; k < n_ && count < kMostSwaps; ++k) {
      if (marks_[k - 1].selected || !marks_[k].selected) continue;
      Swap& swap = swaps_[count++];
      swap.upper = 1 + marks_[k - 1].ends_pair,
      swap.lower = 1 + (k + 1 < n_ && marks_[k + 1].ends_pair);
      swap.row = k - swap.upper;
      for (int i = 0; i < swap.lower; ++i) marks_[swap.row + i] = {true, i == 1};
      for (int i = 0; i < swap.upper; ++i) marks_[swap.row + swap.lower + i] = {false, i == 1};
      k += swap.lower;
    }
    return count;
  }

  HYBRID_KERNEL bool swap_blocks(Swap& swap) const {
    if constexpr (!kIsComplex<T>) {
      if (swap.upper == 2 && swap.lower == 2) return swap_sized<2, 2>(swap);
      if (swap.upper == 2) return swap_sized<2, 1>(swap);
      if (swap.lower == 2) return swap_sized<1, 2>(swap);
    }
    return swap_sized<1, 1>(swap);
  }

  template <int P, int Q>
  HYBRID_KERNEL bool swap_sized(Swap& swap) const {
    SmallPencil<T, P + Q> p(s_, t_, swap.row);
    const bool stable = PencilSwap<T, P, Q>::run(p);
    p.store(s_, t_, swap.row);
    p.each_entry([&](int i, int j) { swap.u[i][j] = p.u[i][j], swap.v[i][j] = p.v[i][j]; });
    return stable;
  }

  template <class Visit>
  HYBRID_KERNEL void for_each_line_of(int count, Visit visit) const {
    for (int k = block_.warp(); k < count; k += block_.warps()) {
      for (int line = block_.lane(); line < n_; line += Block::kLanes) visit(swaps_[k], line);
    }
    block_.sync();
  }

  // line ← line·m, or line·conj(m)
  HYBRID_KERNEL static void mix(T* line, Index step, const Swap& swap,
                                const T (&m)[kMostRows][kMostRows], bool conjugate) {
    const int size = kIsComplex<T> ? 2 : swap.upper + swap.lower;
    T old[kMostRows];
    HYBRID_UNROLL
    for (int i = 0; i < kMostRows; ++i) old[i] = i < size ? line[i * step] : T(0);
    for (int j = 0; j < size; ++j) {
      T sum(0);
      HYBRID_UNROLL
      for (int i = 0; i < kMostRows; ++i) {
        if (i < size) sum = multiply_add(old[i], conjugate ? conj(m[i][j]) : m[i][j], sum);
      }
      line[j * step] = sum;
    }
  }

  Block& block_;
  const Matrix<T> s_, t_, q_, z_;
  RowMark* const marks_;
  const int n_;
  Swap* const swaps_;
};

inline constexpr int kMostPencilWindows = UpdateWindows<float>::kMostWindows;

// A block takes a member of a batch or, given windows, one of those in a lone form. Then q and z
// have a member for each window, which gets its transforms.
template <class T>
struct SortPencils {
  static constexpr int kThreads = 256;
  PencilForms<T> forms;
  Batch<RowMark> marks;
  PencilStatus<Real<T>>* status;
  bool by_windows;
  Window windows[kMostPencilWindows];

  const void* end_of_list() const { return windows + (by_windows ? forms.q.count : 0); }

  Grid grid() const {
    return {forms.q.count, int(min(4 * forms.q.rows, kThreads)),
            PencilSort<T, ThreadTeam>::kSharedBytes};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index own = block.index(), member = by_windows ? 0 : own;
    const Range rows = by_windows ? windows[own].rows() : Range{0, marks.rows};
    const int size = int(rows.size());
    const Matrix<T> q = forms.q[own].top_left(size, size), z = forms.z[own].top_left(size, size);
    if (by_windows) {
      share_out(block, 0, size * size, [&](int e) {
        q(e % size, e / size) = z(e % size, e / size) = T(e % size == e / size ? 1 : 0);
      });
    }
    const bool stable =
        PencilSort<T, Block>(block, forms.s[member].block(rows, rows),
                             forms.t[member].block(rows, rows), q, z, &marks[member](rows.begin, 0))
            .run();
    if (!stable && block.thread() == 0) block.atomic_max(&status[member].failed, 1);
  }
};
HYBRID_EXPORT_MERGING_KERNEL(SortPencils)

}  // namespace hybrid
