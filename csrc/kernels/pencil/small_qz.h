// The second half of QZ on one pencil by one team: rotations to Hessenberg-triangular form, and
// then double-shift sweeps. Blocks of order two are left for standard_form.h.
//
// Every routine starts and ends with the team in step.
#pragma once

#include "kernels/pencil/small_staircase.h"
#include "kernels/schur/qr_policy.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

// As make_rotation, but without its divisions, for which the whole team would wait.
template <class T>
HYBRID_INLINE Rotation<T> make_rotation_quickly(T x, T y) {
  using R = Real<T>;
  const R head_squared = abs_squared(x), norm_squared = head_squared + abs_squared(y);
  if (!is_safe_square(head_squared) || !is_safe_square(norm_squared)) return make_rotation(x, y);
  const R inverse_norm = reciprocal_sqrt(norm_squared);
  if constexpr (kIsComplex<T>) {
    const T phase = x * reciprocal_sqrt(head_squared);
    return {real(x * conj(phase)) * inverse_norm, phase * conj(y) * inverse_norm};
  } else {
    return {x * inverse_norm, y * inverse_norm};
  }
}

// The same reflector, with the tau that makes it most nearly unitary. Near a permutation the errors
// of tau all have one sign, and q and z would drift.
template <class T>
HYBRID_INLINE Reflector3<T> polished(Reflector3<T> r) {
  using R = Real<T>;
  const R re = real(r.tau), im = imag(r.tau), tail = abs_squared(r.v1) + abs_squared(r.v2);
  const R defect = (re * (1 - re / 2) - im * im / 2) - abs_squared(r.tau) * tail / 2;
  // The last factor is about 1/re, which is from 1/2 to 1.
  r.tau += r.tau * (defect * ((3 - re) / 2));
  return r;
}

template <class T>
struct Triple {
  T x0, x1, x2;

  HYBRID_INLINE static Triple at(const T* x, int step) { return {x[0], x[step], x[2 * step]}; }
  // Its multiple by a power of two whose largest part is about one.
  HYBRID_INLINE Triple lifted() const {
    const int exponent = exponent_of(max(abs_max(x0), max(abs_max(x1), abs_max(x2))));
    const Real<T> factor = power_of_two<Real<T>>(min(-exponent, kMaxExponent<T> - 1));
    return {x0 * factor, x1 * factor, x2 * factor};
  }
};

// The reflector H for which u·H and v·H both start with zero, so its first column is their cross
// product. One step of elimination keeps that accurate when they are nearly parallel.
template <class T>
HYBRID_INLINE Reflector3<T> make_opposite_reflector(Triple<T> u, Triple<T> v) {
  u = u.lifted(), v = v.lifted();
  if (abs1(v.x0) > abs1(u.x0)) exchange(u, v);
  if (abs1(u.x0) < kNegligible<T>) return {T(0), T(0), T(0)};
  const T multiplier = v.x0 / u.x0;
  v = Triple<T>{T(0), v.x1 - multiplier * u.x1, v.x2 - multiplier * u.x2}.lifted();
  if (v.x1 == T(0) && v.x2 == T(0)) v.x2 = T(1);
  T head = u.x2 * v.x1 - u.x1 * v.x2;
  return make_reflector(head, u.x0 * v.x2, -(u.x0 * v.x1));
}

template <class T, class Team>
class SmallQz {
  using R = Real<T>;

 public:
  HYBRID_KERNEL SmallQz(Team& team, PencilTiles<T> pencil, Both<R> norm)
      : team_(team),
        s_(pencil.s),
        t_(pencil.t),
        q_(pencil.q),
        z_(pencil.z),
        n_(pencil.n),
        norm_(norm) {}

  // t is triangular, and so is s outside the rows from `begin` to `end`. False if the iteration
  // has not converged.
  HYBRID_KERNEL bool reduce(int begin, int end, int most_sweeps) {
    HYBRID_NO_UNROLL
    for (int j = begin; j < end - 2; ++j) {
      HYBRID_NO_UNROLL
      for (int i = end - 1; i > j + 1; --i) {
        clear_from_left(i, j);
        clear_from_right(i, i - 1, end);
      }
    }
    Stall stall(n_, most_sweeps);
    HYBRID_NO_UNROLL
    while (end > begin) {
      const int top = split(begin, end, stall);
      if (const int zero = first_zero_of_t(top, end); zero < end && end - top > 1) {
        deflate_infinite(top, zero, end);
      } else if (end - top <= 2) {
        end = top;
        stall.end();
      } else if (stall.has_failed()) {
        return false;
      } else {
        sweep(top, end, stall);
        stall.count_sweep();
      }
    }
    return true;
  }

 private:
  // Zeroes s(i, j) against the entry above it.
  HYBRID_KERNEL void clear_from_left(int i, int j) {
    const T above = s_(i - 1, j), entry = s_(i, j);
    if (entry == T(0)) return;
    team_.sync();
    const Rotation<T> rotation = make_rotation_quickly(above, entry);
    share_out(team_, 0, n_, [&](int k) {
      if (k >= j) rotation.from_left(s_(i - 1, k), s_(i, k));
      if (k == j) s_(i, j) = T(0);
      if (k >= i - 1) rotation.from_left(t_(i - 1, k), t_(i, k));
      if (q_.data) rotation.from_right(q_(k, i - 1), q_(k, i));
    });
    team_.sync();
  }

  // Zeroes t(i, j) against the entry right of it. Those columns of s end before row `rows`.
  HYBRID_KERNEL void clear_from_right(int i, int j, int rows) {
    const T beside = t_(i, j + 1), entry = t_(i, j);
    if (entry == T(0)) return;
    team_.sync();
    const Rotation<T> rotation = make_rotation_quickly(beside, entry);
    share_out(team_, 0, n_, [&](int k) {
      if (z_.data) rotation.from_left(z_(k, j + 1), z_(k, j));
      if (k < rows) rotation.from_left(s_(k, j + 1), s_(k, j));
      if (k <= i) rotation.from_left(t_(k, j + 1), t_(k, j));
      if (k == i) t_(i, j) = T(0);
    });
    team_.sync();
  }

  // The first row of the last unreduced block. An entry is weighed against its neighbours, which
  // keeps small eigenvalues, and against the whole matrix only as a last resort.
  HYBRID_KERNEL int split(int begin, int end, Stall stall) {
    const R floor = stall.wants_last_resort() ? kEpsilon<T> * norm_.a : kNegligible<T>;
    int top = begin;
    share_out(team_, begin + 1, end, [&](int k) {
      const R neighbours = abs1(s_(k - 1, k - 1)) + abs1(s_(k, k));
      if (abs1(s_(k, k - 1)) <= max(kEpsilon<T> * neighbours, floor)) top = k;
    });
    top = reduce_block(team_, top, Maximum());
    if (top > begin && team_.thread() == 0) s_(top, top - 1) = T(0);
    return top;
  }

  // Sets to zero the diagonal entries that are within rounding of it. Returns `end` if none is.
  HYBRID_KERNEL int first_zero_of_t(int top, int end) {
    int first = end;
    share_out(team_, top, end, [&](int k) {
      if (abs1(t_(k, k)) <= kEpsilon<T> * norm_.b) t_(k, k) = T(0), first = min(first, k);
    });
    return reduce_block(team_, first, Minimum());
  }

  // Moves the zero on t's diagonal to the block's top, where it splits off.
  HYBRID_KERNEL void deflate_infinite(int top, int zero, int end) {
    HYBRID_NO_UNROLL
    for (int i = zero; i > top; --i) {
      clear_from_right(i - 1, i - 1, min(i + 2, end));
      if (i + 1 < end) clear_from_left(i + 1, i - 1);
    }
    clear_from_left(top + 1, top);
  }

  // The first two columns of s·t⁻¹ for the block that starts at row k, in a matrix of order three.
  HYBRID_KERNEL void divide_corner(int k, int rows, Tile<T> m) const {
    const T first = T(1) / t_(k, k), second = T(1) / t_(k + 1, k + 1);
    HYBRID_UNROLL
    for (int i = 0; i < 3; ++i) {
      m(i, 0) = i < 2 ? s_(k + i, k) * first : T(0);
      m(i, 1) = i < rows ? (s_(k + i, k + 1) - m(i, 0) * t_(k, k + 1)) * second : T(0);
    }
  }

  HYBRID_KERNEL Bulge<T> first_bulge(int top, int end, Stall stall) const {
    T entries[6];
    const Tile<T> m{entries, 3};
    // The cause of a stall may lie at either end of its block, so attempts take them in turn.
    const int attempt = stall.exceptional_attempt();
    divide_corner(attempt > 0 && attempt % 2 == 0 ? top : end - 2, 2, m);
    ShiftPair<R> shifts;
    if (attempt > 0) {
      shifts = exceptional_shifts<T>(m, 1, attempt);
    } else {
      shifts.first = wilkinson_shift<T>({m(0, 0), m(0, 1), m(1, 0), m(1, 1)});
      // A complex pencil takes the one shift twice, which suits a graded corner too.
      shifts.second = kIsComplex<T> ? shifts.first : conj(shifts.first);
    }
    divide_corner(top, 3, m);
    return double_shift_bulge<T>(m, 0, shifts);
  }

  // Multiplies three columns of q or z, and whatever `others` does for a line, by make()'s
  // reflector. Those two are in slower memory, so a thread loads its row before that is known.
  template <class Make, class Others>
  HYBRID_KERNEL void reflect(Tile<T> basis, int k, Make make, Others others) {
    const int own = team_.thread();
    const bool has_row = basis.data && own < n_;
    Triple<T> row = has_row ? Triple<T>::at(&basis(own, k), basis.stride) : Triple<T>{};
    const Reflector3<T> r = polished(make()), from_right = r.conjugated();
    share_out(team_, 0, n_, [&](int line) {
      others(r, from_right, line);
      if (basis.data && line != own) from_right.apply(&basis(line, k), basis.stride);
    });
    from_right.apply_from_left(row.x0, row.x1, row.x2);
    if (has_row) basis(own, k) = row.x0, basis(own, k + 1) = row.x1, basis(own, k + 2) = row.x2;
    team_.sync();
  }

  // A step clears only the first column of the block that it fills in t, so one entry below t's
  // diagonal travels with the bulge.
  HYBRID_KERNEL void sweep(int top, int end, Stall stall) {
    Bulge<T> x = first_bulge(top, end, stall);
    team_.sync();
    HYBRID_NO_UNROLL
    for (int k = top; k < end - 2; ++k) {
      if (k > top) x = {s_(k, k - 1), s_(k + 1, k - 1), s_(k + 2, k - 1)};
      reflect(
          q_, k, [&] { return make_reflector(x.x0, x.x1, x.x2); },
          [&](const Reflector3<T>& r, const Reflector3<T>&, int j) {
            if (j >= k) r.apply(&s_(k, j), 1), r.apply(&t_(k, j), 1);
          });

      const auto u = Triple<T>::at(&t_(k + 1, k), t_.stride);
      const auto v = Triple<T>::at(&t_(k + 2, k), t_.stride);
      if (k > top && team_.thread() == 0)
        s_(k, k - 1) = x.x0, s_(k + 1, k - 1) = s_(k + 2, k - 1) = T(0);
      team_.sync();
      reflect(
          z_, k, [&] { return make_opposite_reflector(u, v); },
          [&](const Reflector3<T>&, const Reflector3<T>& from_right, int i) {
            if (i < min(k + 4, end)) from_right.apply(&s_(i, k), s_.stride);
            if (i < k + 3) from_right.apply(&t_(i, k), t_.stride);
            if (i > k && i < k + 3) t_(i, k) = T(0);
          });
    }
    clear_from_left(end - 1, end - 3);
    clear_from_right(end - 1, end - 2, end);
  }

  Team& team_;
  const Tile<T> s_, t_, q_, z_;
  const int n_;
  const Both<R> norm_;
};

}  // namespace hybrid
