// The Schur decomposition of one small matrix by one team: unblocked Householder reduction, and
// then the double-shift QR algorithm.
#pragma once

#include "kernels/schur/adjoint.h"
#include "kernels/schur/grading.h"
#include "kernels/schur/qr_policy.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

// A matrix is declined if it needs deflation windows.
enum class SchurOutcome { converged, failed, declined };

// h and z have a last column, and h a last row, of zeros beyond their order n. With those, a
// sweep's last reflector, of order two, goes as the others do. Without z, only h's diagonal blocks
// are found.
template <class T, class Team>
class SmallSchur {
  using R = Real<T>;

 public:
  HYBRID_KERNEL SmallSchur(Team& team, Tile<T> h, Tile<T> z, int n)
      : team_(team), h_(h), z_(z), n_(n) {}

  // h is upper triangular outside `active`, and z is the identity.
  HYBRID_KERNEL SchurOutcome reduce(Range active, int most_sweeps, bool may_decline) {
    const int begin = int(active.begin), end = int(active.end);
    HYBRID_NO_UNROLL
    for (int k = begin + 1; k < end - 1; ++k) reduce_column(k, end);

    team_.sync();
    const Grading grading = Grading::of(h_, begin, end);
    if (may_decline && grading.wants_narrow_windows()) return SchurOutcome::declined;
    graded_ = grading.is_graded();
    const bool turns = grading.only_rises();
    if (turns) turn_over();
    if (!iterate(turns ? n_ - end : begin, turns ? n_ - begin : end, most_sweeps))
      return SchurOutcome::failed;
    if (turns) turn_over();
    team_.sync();
    return SchurOutcome::converged;
  }

 private:
  HYBRID_KERNEL void turn_over() {
    const TakeAdjoint<T> adjoint{{h_.data, n_, n_, h_.stride}, {z_.data, n_, n_, z_.stride}};
    team_.sync();
    share_out(team_, 0, n_, [&](int i) {
      HYBRID_NO_UNROLL
      for (int j = 0; j < n_; ++j) adjoint.at(i, j);
    });
  }

  HYBRID_KERNEL bool iterate(int begin, int end, int most_sweeps) {
    Stall stall(n_, most_sweeps);
    HYBRID_NO_UNROLL
    while (end > begin) {
      const int top = split(begin, end);
      if (end - top <= 2) {
        if (end - top == 2) finish_pair(top);
        end = top;
        stall.end();
      } else if (stall.has_failed()) {
        return false;
      } else if (!stall.wants_last_resort() || !cut_weakest_link(top, end)) {
        sweep(top, end, stall);
        stall.count_sweep();
      }
    }
    return true;
  }

  // Zeroes column k − 1 below row k.
  HYBRID_KERNEL void reduce_column(int k, int end) {
    T* const column = &h_(0, k - 1);
    team_.sync();
    const T head = column[k];
    SquareSum<R> tail{};
    share_out(team_, k + 1, end, [&](int i) { tail = tail + SquareSum<R>::of(column[i]); });
    tail = reduce_block(team_, tail, Sum());
    const bool reflects = tail.root() >= kNegligible<T>;
    T beta = head;
    if (reflects) {
      const Reflection<T> reflection =
          make_reflection(head, (tail + SquareSum<R>::of(head)).root());
      beta = reflection.beta;
      share_out(team_, k, end,
                [&](int i) { column[i] = i == k ? T(1) : column[i] * reflection.scale; });
      team_.sync();
      share_out(team_, k, n_, [&](int j) {
        reflect<true>(conj(reflection.tau), column + k, &h_(k, j), 1, end - k);
      });
      team_.sync();
      share_out(team_, 0, end, [&](int i) {
        reflect<false>(reflection.tau, column + k, &h_(i, k), h_.stride, end - k);
        if (z_.data) reflect<false>(reflection.tau, column + k, &z_(i, k), z_.stride, end - k);
      });
      team_.sync();
    }
    share_out(team_, k, end, [&](int i) { column[i] = i == k ? beta : T(0); });
  }

  // x ← (I − tau·v·vᴴ)·x for a column, or x·(I − tau·v·vᴴ) for a row.
  template <bool kIsColumn>
  HYBRID_KERNEL static void reflect(T tau, const T* __restrict v, T* __restrict x, int step,
                                    int size) {
    T sum(0);
    for (int i = 0; i < size; ++i)
      sum = multiply_add(kIsColumn ? conj(v[i]) : v[i], x[i * step], sum);
    sum = -tau * sum;
    for (int i = 0; i < size; ++i)
      x[i * step] = multiply_add(sum, kIsColumn ? v[i] : conj(v[i]), x[i * step]);
  }

  // The first row of the last unreduced block.
  HYBRID_KERNEL int split(int begin, int end) {
    team_.sync();
    int top = begin;
    share_out(team_, begin + 1, end, [&](int k) {
      if (is_negligible_subdiagonal<T>(h_, k)) h_(k, k - 1) = T(0), top = k;
    });
    return reduce_block(team_, top, Maximum());
  }

  HYBRID_KERNEL bool cut_weakest_link(int top, int end) {
    const int row = weakest_link<T>(team_, h_, top, end);
    if (row > top && team_.thread() == 0) h_(row, row - 1) = T(0);
    return row > top;
  }

  HYBRID_KERNEL TwoByTwo<T> corner(int k) const {
    return {h_(k, k), h_(k, k + 1), h_(k + 1, k), h_(k + 1, k + 1)};
  }

  HYBRID_KERNEL ShiftPair<R> choose_shifts(int top, int end, Stall stall) const {
    if (const int attempt = stall.exceptional_attempt())
      return shifts_against_stall<T>(h_, top, end, attempt);
    const TwoByTwo<T> last = corner(end - 2);
    const Complex<R> shift = wilkinson_shift(last);
    if constexpr (kIsComplex<T>) return {shift, last.a + last.d - shift};
    return {shift, conj(shift)};
  }

  // A graded matrix's corner may have eigenvalues of quite different sizes, and the other one would
  // disturb its rows.
  HYBRID_KERNEL bool takes_one_shift() const { return kIsComplex<T> && graded_; }

  HYBRID_KERNEL Bulge<T> bulge_at(int k, ShiftPair<R> shifts) const {
    if constexpr (kIsComplex<T>) {
      if (takes_one_shift()) return single_shift_bulge(h_, k, shifts.first);
    }
    return double_shift_bulge<T>(h_, k, shifts);
  }

  // Moves `bulge` to the lowest row where it may start, and returns that.
  HYBRID_KERNEL int start_low(int top, int end, ShiftPair<R> shifts, Bulge<T>& bulge) {
    int start = top;
    share_out(team_, top + 1, end - 2 + takes_one_shift(), [&](int k) {
      if (may_start_at(h_, k, bulge_at(k, shifts))) start = k;
    });
    start = reduce_block(team_, start, Maximum());
    if (start == top) return top;
    bulge = bulge_at(start, shifts);
    team_.sync();
    T head = bulge.x0, &left = h_(start, start - 1);
    if (team_.thread() == 0) left = left_of_start(make_reflector(head, bulge.x1, bulge.x2), left);
    return start;
  }

  // The rows that a sweep passes, and what it changes of h and z.
  struct Reach {
    int start, end, first_row, last_column, z_rows;
  };

  HYBRID_KERNEL void sweep(int top, int end, Stall stall) {
    const ShiftPair<R> shifts = choose_shifts(top, end, stall);
    Bulge<T> bulge = bulge_at(top, shifts);
    const int start =
        seeks_lower_start(graded_, stall, bulge) ? start_low(top, end, shifts, bulge) : top;
    const Reach reach = z_.data ? Reach{start, end, 0, n_, n_} : Reach{start, end, top, end, 0};
    team_.sync();
    if (team_.threads() < n_) return chase(bulge, reach);
    team_.threads() < 2 * n_ ? chase_by_rows(bulge, reach) : chase_by_lines(bulge, reach);
  }

  HYBRID_KERNEL void chase(Bulge<T> x, Reach reach) {
    HYBRID_NO_UNROLL
    for (int k = reach.start; k < reach.end - 1; ++k) {
      const Reflector3<T> r = make_reflector(x.x0, x.x1, x.x2), from_right = r.conjugated();
      share_out(team_, k, reach.last_column, [&](int j) { r.apply(&h_(k, j), 1); });
      share_out(team_, 0, reach.z_rows, [&](int i) { from_right.apply(&z_(i, k), z_.stride); });
      team_.sync();
      share_out(team_, reach.first_row, min(k + 4, reach.end),
                [&](int i) { from_right.apply(&h_(i, k), h_.stride); });
      end_step(k, reach, x);
    }
  }

  // A step's time is that of the loads and the arithmetic that wait for one another. So a thread
  // keeps its row of z in registers, and loads its column before the reflector is known.
  HYBRID_KERNEL void chase_by_rows(Bulge<T> x, Reach reach) {
    const int own = team_.thread(), start = reach.start;
    const bool has_z = own < reach.z_rows;
    T z0(0), z1(0), z2(0);
    if (has_z) z0 = z_(own, start), z1 = z_(own, start + 1), z2 = z_(own, start + 2);
    HYBRID_NO_UNROLL
    for (int k = start; k < reach.end - 1; ++k) {
      const T z3 = has_z ? z_(own, min(k + 3, n_)) : T(0);
      const bool has_column = k + own < reach.last_column;
      T* const column = &h_(k, has_column ? k + own : k);
      T c0(0), c1(0), c2(0);
      if (has_column) c0 = column[0], c1 = column[1], c2 = column[2];
      const Reflector3<T> r = make_reflector(x.x0, x.x1, x.x2), from_right = r.conjugated();
      r.apply_from_left(c0, c1, c2);
      if (has_column) column[0] = c0, column[1] = c1, column[2] = c2;
      team_.sync();

      const bool has_row = reach.first_row + own < min(k + 4, reach.end);
      T* const row = &h_(has_row ? reach.first_row + own : k, k);
      if (has_row) c0 = row[0], c1 = row[h_.stride], c2 = row[2 * h_.stride];
      from_right.apply_from_left(z0, z1, z2);
      from_right.apply_from_left(c0, c1, c2);
      if (has_row) row[0] = c0, row[h_.stride] = c1, row[2 * h_.stride] = c2;
      if (has_z) z_(own, k) = z0;
      z0 = z1, z1 = z2, z2 = z3;
      end_step(k, reach, x);
    }
    if (has_z) z_(own, reach.end - 1) = z0;
  }

  // With a thread for each column of h and each row of z, those take one pass together. Both
  // must lie in one array.
  HYBRID_KERNEL void chase_by_lines(Bulge<T> x, Reach reach) {
    const int own = team_.thread();
    const bool has_column = own < reach.last_column, has_z = own >= n_ && own - n_ < reach.z_rows;
    const int last_step = has_z ? n_ : has_column ? own : -1, along = has_z ? z_.stride : 1;
    // By way of h, whose kind of memory the compiler knows.
    T* line = h_.data + (has_z ? int(&z_(own - n_, reach.start) - h_.data)
                               : reach.start + (has_column ? own : 0) * h_.stride);
    HYBRID_NO_UNROLL
    for (int k = reach.start; k < reach.end - 1; ++k, line += along) {
      const Reflector3<T> r = make_reflector(x.x0, x.x1, x.x2), from_right = r.conjugated();
      if (k <= last_step) (has_z ? from_right : r).apply(line, along);
      team_.sync();
      if (own >= reach.first_row && own < min(k + 4, reach.end))
        from_right.apply(&h_(own, k), h_.stride);
      end_step(k, reach, x);
    }
  }

  // Stores what the step's reflector has made of the bulge, and takes up the next one.
  HYBRID_KERNEL void end_step(int k, Reach reach, Bulge<T>& x) {
    if (k > reach.start && team_.thread() == 0)
      h_(k, k - 1) = x.x0, h_(k + 1, k - 1) = h_(k + 2, k - 1) = T(0);
    team_.sync();
    x = {h_(k + 1, k), h_(k + 2, k), h_(k + 3, k)};
  }

  HYBRID_KERNEL void finish_pair(int k) {
    TwoByTwo<T> block = corner(k);
    const Rotation<T> rotation = standardise(block);
    team_.sync();
    if (team_.thread() == 0)
      h_(k, k) = block.a, h_(k, k + 1) = block.b, h_(k + 1, k) = block.c,
            h_(k + 1, k + 1) = block.d;
    if (!z_.data) return;
    share_out(team_, 0, n_, [&](int i) {
      if (i < k) rotation.from_right(h_(i, k), h_(i, k + 1));
      if (i > k + 1) rotation.from_left(h_(k, i), h_(k + 1, i));
      rotation.from_right(z_(i, k), z_(i, k + 1));
    });
  }

  Team& team_;
  const Tile<T> h_, z_;
  const int n_;
  bool graded_ = false;
};

}  // namespace hybrid
