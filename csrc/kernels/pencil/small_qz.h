// The double-shift sweeps of QZ on one pencil by one team. Blocks of order two are left for
// standard_form.h.
//
// Every routine starts and ends with the team in step.
#pragma once

#include "kernels/pencil/small_hessenberg.h"
#include "kernels/schur/qr_policy.h"

namespace hybrid {

// The same reflector, with the tau that makes it most nearly unitary. Near a permutation the errors
// of tau all have one sign, and q and z would drift.
template <class T>
HYBRID_INLINE Reflector3<T> polished(Reflector3<T> r) {
  using R = Real<T>;
  const R re = real(r.tau), im = imag(r.tau), tail = abs_squared(r.v1) + abs_squared(r.v2);
  R excess = abs_squared(r.tau) / 2 * tail;
  if constexpr (kIsComplex<T>) excess += im * im / 2;
  // The last factor is about 1/re, which is from 1/2 to 1.
  r.tau += (re * (1 - re / 2) - excess) * (r.tau * ((3 - re) / 2));
  return r;
}

// For an x whose square is normal.
template <class T>
HYBRID_INLINE T inverse_of(T x) {
  if constexpr (kIsComplex<T>) {
    return conj(x) * reciprocal(abs_squared(x));
  } else {
    return reciprocal(x);
  }
}

// As make_reflector, but polished, and with fewer operations that wait for one another. What
// otherwise() gives stands in if the tail is tiny.
template <class T, class Otherwise>
HYBRID_INLINE Reflector3<T> make_polished_reflector(T& x0, T x1, T x2, Otherwise otherwise) {
  using R = Real<T>;
  const R tail = abs_squared(x1) + abs_squared(x2), squares = abs_squared(x0) + tail;
  if (__builtin_expect(!(tail >= kNegligible<T>), 0)) return polished(otherwise());
  const R inverse_norm = reciprocal_sqrt(squares), sign = real(x0) >= 0 ? 1 : -1;
  const T gap = x0 + T(sign * squares * inverse_norm);
  const T tau = T(1) + sign * x0 * inverse_norm;
  const T scale = inverse_of(gap);
  x0 = T(-sign * squares * inverse_norm);
  return polished<T>({tau, x1 * scale, x2 * scale});
}
template <class T>
HYBRID_INLINE Reflector3<T> make_polished_reflector(Bulge<T>& x) {
  return make_polished_reflector(x.x0, x.x1, x.x2,
                                 [&] { return make_reflector(x.x0, x.x1, x.x2); });
}

template <class T>
struct Triple {
  T x0, x1, x2;

  HYBRID_INLINE static Triple at(const T* x, int step) { return {x[0], x[step], x[2 * step]}; }
  HYBRID_INLINE void store(T* x, int step) const { x[0] = x0, x[step] = x1, x[2 * step] = x2; }
  HYBRID_INLINE void reflect(Reflector3<T> r) { r.apply_from_left(x0, x1, x2); }
  HYBRID_INLINE Real<T> size() const { return abs1(x0) + abs1(x1) + abs1(x2); }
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
HYBRID_INLINE Reflector3<T> make_opposite_reflector_at_any_scale(Triple<T> u, Triple<T> v) {
  u = u.lifted(), v = v.lifted();
  if (abs1(v.x0) > abs1(u.x0)) exchange(u, v);
  if (abs1(u.x0) < kNegligible<T>) return {T(0), T(0), T(0)};
  const T multiplier = v.x0 / u.x0;
  v = Triple<T>{T(0), v.x1 - multiplier * u.x1, v.x2 - multiplier * u.x2}.lifted();
  if (v.x1 == T(0) && v.x2 == T(0)) v.x2 = T(1);
  T head = u.x2 * v.x1 - u.x1 * v.x2;
  return make_reflector(head, u.x0 * v.x2, -(u.x0 * v.x1));
}

// The same, polished, for entries of at most about one. Only tiny ones are scaled and divided.
template <class T>
HYBRID_INLINE Reflector3<T> make_opposite_reflector(Triple<T> u, Triple<T> v) {
  const Triple<T> pivot = abs1(v.x0) * u.size() > abs1(u.x0) * v.size() ? v : u;
  const T w1 = u.x0 * v.x1 - v.x0 * u.x1, w2 = u.x0 * v.x2 - v.x0 * u.x2;
  Triple<T> x{pivot.x2 * w1 - pivot.x1 * w2, pivot.x0 * w2, -(pivot.x0 * w1)};
  return make_polished_reflector(x.x0, x.x1, x.x2,
                                 [&] { return make_opposite_reflector_at_any_scale(u, v); });
}

// The entries of a thread's row of q or z that a step changes, in registers. Those matrices are in
// slower memory, so a step starts by loading the entry that the next one needs.
template <class T>
class SlidingRow {
 public:
  HYBRID_KERNEL SlidingRow(Tile<T> basis, int row, int n, int first)
      : exists_(basis.data && row < n),
        stride_(basis.stride),
        place_(exists_ ? &basis(row, first) : nullptr) {
    if (exists_) held_ = Triple<T>::at(place_, stride_);
  }

  HYBRID_KERNEL void look_ahead(bool has_more) {
    if (exists_ && has_more) next_ = place_[3 * stride_];
  }

  HYBRID_KERNEL void reflect_and_slide(Reflector3<T> from_right) {
    held_.reflect(from_right);
    if (exists_) *place_ = held_.x0, place_ += stride_;
    held_ = {held_.x1, held_.x2, next_};
  }

  HYBRID_KERNEL void finish() const {
    if (exists_) place_[0] = held_.x0, place_[stride_] = held_.x1;
  }

 private:
  const bool exists_;
  const int stride_;
  T* place_;
  Triple<T> held_{};
  T next_{};
};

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

  // t is triangular, and s is Hessenberg in the rows from `begin` to `end` and triangular outside
  // them. False if the iteration has not converged.
  HYBRID_KERNEL bool iterate(int begin, int end, int most_sweeps) {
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
    const T first = inverse_of(t_(k, k)), second = inverse_of(t_(k + 1, k + 1));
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

  // A step clears only the first column of the block that it fills in t, so one entry below t's
  // diagonal travels with the bulge.
  HYBRID_KERNEL void sweep(int top, int end, Stall stall) {
    const Bulge<T> x = first_bulge(top, end, stall);
    team_.sync();
    team_.threads() < n_ ? chase(x, top, end) : chase_by_lines(x, top, end);
    clear_from_left(end - 1, end - 3);
    clear_from_right(end - 1, end - 2, end);
  }

  HYBRID_KERNEL void chase(Bulge<T> x, int top, int end) {
    HYBRID_NO_UNROLL
    for (int k = top; k < end - 2; ++k) {
      const Reflector3<T> r = make_polished_reflector(x);
      share_out(team_, k, n_, [&](int j) { r.apply(&s_(k, j), 1), r.apply(&t_(k, j), 1); });
      share_out(team_, 0, q_.data ? n_ : 0,
                [&](int i) { r.conjugated().apply(&q_(i, k), q_.stride); });
      const Reflector3<T> from_right = turn_corner(k, top, x, [] {});
      share_out(team_, 0, n_, [&](int i) {
        if (i < min(k + 4, end)) from_right.apply(&s_(i, k), s_.stride);
        if (i < k + 3) from_right.apply(&t_(i, k), t_.stride);
        if (i > k && i < k + 3) t_(i, k) = T(0);
        if (z_.data) from_right.apply(&z_(i, k), z_.stride);
      });
      x = next_bulge(k);
    }
    team_.sync();
  }

  // With a thread for each line, which loads its entries before the reflector is known.
  HYBRID_KERNEL void chase_by_lines(Bulge<T> x, int top, int end) {
    const int own = team_.thread();
    SlidingRow<T> q(q_, own, n_, top), z(z_, own, n_, top);
    Triple<T> of_s{}, of_t{};
    HYBRID_NO_UNROLL
    for (int k = top; k < end - 2; ++k) {
      q.look_ahead(k + 3 < n_), z.look_ahead(k + 3 < n_);
      const bool has_column = k <= own && own < n_;
      if (has_column) of_s = Triple<T>::at(&s_(k, own), 1), of_t = Triple<T>::at(&t_(k, own), 1);
      const Reflector3<T> r = make_polished_reflector(x);
      of_s.reflect(r), of_t.reflect(r);
      if (has_column) of_s.store(&s_(k, own), 1), of_t.store(&t_(k, own), 1);

      const bool in_s = own < min(k + 4, end), in_t = own < k + 3;
      const Reflector3<T> from_right = turn_corner(k, top, x, [&] {
        if (in_s) of_s = Triple<T>::at(&s_(own, k), s_.stride);
        if (in_t) of_t = Triple<T>::at(&t_(own, k), t_.stride);
      });
      of_s.reflect(from_right), of_t.reflect(from_right);
      if (own > k) of_t.x0 = T(0);
      if (in_s) of_s.store(&s_(own, k), s_.stride);
      if (in_t) of_t.store(&t_(own, k), t_.stride);
      x = next_bulge(k);
      z.reflect_and_slide(from_right);
      if (q_.data) q.reflect_and_slide(r.conjugated());
    }
    q.finish(), z.finish();
    team_.sync();
  }

  // Between a step's halves: stores what is left of the bulge, and returns the reflector for the
  // rows of the columns from k on. load() may read those.
  template <class Load>
  HYBRID_KERNEL Reflector3<T> turn_corner(int k, int top, Bulge<T> x, Load load) {
    team_.sync();
    const auto u = Triple<T>::at(&t_(k + 1, k), t_.stride);
    const auto v = Triple<T>::at(&t_(k + 2, k), t_.stride);
    load();
    if (k > top && team_.thread() == 0) Triple<T>{x.x0, T(0), T(0)}.store(&s_(k, k - 1), 1);
    team_.sync();
    return make_opposite_reflector(u, v).conjugated();
  }

  // The last step's is of no use.
  HYBRID_KERNEL Bulge<T> next_bulge(int k) {
    team_.sync();
    return {s_(k + 1, k), s_(k + 2, k), s_(min(k + 3, n_ - 1), k)};
  }

  Team& team_;
  const Tile<T> s_, t_, q_, z_;
  const int n_;
  const Both<R> norm_;
};

}  // namespace hybrid
