// Rotations that bring one pencil to Hessenberg-triangular form, by one team.
#pragma once

#include "kernels/pencil/small_staircase.h"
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

inline constexpr int kLongestRunOfTurns = 32;

// The rotations that clear a column of s depend on that column alone. So a run of them is found
// first, and each thread takes a line through the whole run with no barrier. They leave t
// Hessenberg, and only the rotations that mend it wait for one another.
template <class T, class Team>
class SmallHessenbergTriangular {
 public:
  // `turns` has room for a run, and the whole team reaches it.
  HYBRID_KERNEL SmallHessenbergTriangular(Team& team, PencilTiles<T> pencil, Rotation<T>* turns)
      : team_(team), p_(pencil), turns_(turns) {}

  // t is triangular, and so is s outside the rows from `begin` to `end`. Starts and ends with the
  // team in step.
  HYBRID_KERNEL void reduce(int begin, int end) {
    HYBRID_NO_UNROLL
    for (int j = begin; j < end - 2; ++j) {
      int last = end - 1;
      while (last > j + 1 && p_.s(last, j) == T(0)) --last;
      team_.sync();
      HYBRID_NO_UNROLL
      for (; last > j + 1; last -= kLongestRunOfTurns) {
        const int first = max(last - kLongestRunOfTurns, j + 1);
        clear_column(j, first, last - first);
        mend_t(first, last - first, end);
      }
    }
  }

 private:
  // Turn i mixes the lines first + i and first + i + 1, and the last one comes first.
  HYBRID_KERNEL void clear_column(int j, int first, int count) {
    if (team_.thread() == 0) {
      T* const column = &p_.s(first, j);
      T lower = column[count];
      HYBRID_NO_UNROLL
      for (int i = count - 1; i >= 0; --i) {
        T upper = column[i];
        const Rotation<T> turn = turns_[i] = make_rotation_quickly(upper, lower);
        turn.from_left(upper, lower);
        column[i + 1] = T(0), lower = upper;
      }
      column[0] = lower;
    }
    team_.sync();
    const auto of_rows = [](Rotation<T> turn, T& x, T& y) { turn.from_left(x, y); };
    const auto of_basis = [](Rotation<T> turn, T& x, T& y) { turn.from_right(x, y); };
    turn_lines(&p_.s(first, 0), 1, p_.s.stride, j + 1, p_.n, count, of_rows);
    turn_lines<true>(&p_.t(first, first), 1, p_.t.stride, 0, p_.n - first, count, of_rows);
    if (p_.q.data) turn_lines(&p_.q(0, first), p_.q.stride, 1, 0, p_.n, count, of_basis);
    team_.sync();
  }

  // Those columns of s end before row `rows`.
  HYBRID_KERNEL void mend_t(int first, int count, int rows) {
    const auto turn_for = [](T diagonal, T left) {
      return left == T(0) ? Rotation<T>{} : make_rotation_quickly(diagonal, left);
    };
    const int last = first + count;
    if (team_.thread() == 0) turns_[count - 1] = turn_for(p_.t(last, last), p_.t(last, last - 1));
    team_.sync();
    HYBRID_NO_UNROLL
    for (int j = last - 1; j >= first; --j) {
      const Rotation<T> turn = turns_[j - first];
      share_out(team_, 0, j + 2, [&](int k) {
        const bool leads = k == j && j > first;
        T left = p_.t(k, j), right = p_.t(k, j + 1);
        const T next = leads ? p_.t(k, j - 1) : T(0);
        turn.from_left(right, left);
        p_.t(k, j) = k > j ? T(0) : left, p_.t(k, j + 1) = right;
        if (leads) turns_[j - first - 1] = turn_for(left, next);
      });
      team_.sync();
    }
    const auto of_columns = [](Rotation<T> turn, T& x, T& y) { turn.from_left(y, x); };
    turn_lines(&p_.s(0, first), p_.s.stride, 1, 0, rows, count, of_columns);
    if (p_.z.data) turn_lines(&p_.z(0, first), p_.z.stride, 1, 0, p_.n, count, of_columns);
    team_.sync();
  }

  // The lines lie `apart`, and their entries `step`. In a triangle, line k has only k + 1 entries.
  template <bool kIsTriangle = false, class Mix>
  HYBRID_KERNEL void turn_lines(T* x, int step, int apart, int begin, int end, int count,
                                Mix mix) const {
    if constexpr (Team::kLanes == 1) {
      // A host core overlaps independent lines, and would wait along one.
      for (int i = count - 1; i >= 0; --i) {
        const Rotation<T> turn = turns_[i];
        share_out(team_, begin, end, [&](int k) {
          if (!kIsTriangle || k >= i)
            mix(turn, x[k * apart + i * step], x[k * apart + (i + 1) * step]);
        });
      }
    } else {
      share_out(team_, begin, end, [&](int k) {
        turn_line(x + k * apart, step, kIsTriangle ? min(count, k + 1) : count, mix);
      });
    }
  }

  template <class Mix>
  HYBRID_KERNEL void turn_line(T* line, int step, int count, Mix mix) const {
    // Loads in flight, as q and z are in slower memory.
    constexpr int kAhead = sizeof(T) > 8 ? 4 : 8;
    T carried = line[count * step];
    const auto take = [&](int i, T entry) {
      mix(turns_[i], entry, carried);
      line[(i + 1) * step] = carried, carried = entry;
    };
    HYBRID_NO_UNROLL
    for (; count > 0; count -= kAhead) {
      T entries[kAhead];
      HYBRID_UNROLL
      for (int u = 0; u < kAhead; ++u) entries[u] = line[max(count - 1 - u, 0) * step];
      HYBRID_UNROLL
      for (int u = 0; u < kAhead; ++u) {
        if (u < count) take(count - 1 - u, entries[u]);
      }
    }
    line[0] = carried;
  }

  Team& team_;
  const PencilTiles<T> p_;
  Rotation<T>* const turns_;
};

}  // namespace hybrid
