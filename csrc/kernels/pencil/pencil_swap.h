// The exchange of two neighbouring diagonal blocks of a pencil, in one thread's registers.
#pragma once

#include "kernels/pencil/small_pencil.h"
#include "kernels/schur/swap_equation.h"

namespace hybrid {

// A block of order P changes places with the next, of order Q.
template <class T, int P, int Q>
class PencilSwap {
  using R = Real<T>;
  static constexpr int N = P + Q;
  // A swap may drop entries of this many ε, where the blocks' largest are from 1 to 2.
  static constexpr R kDroppable = 20;
  // The first step is exact but for rounding. More are needed only between close eigenvalues.
  static constexpr int kMostSteps = 4;

 public:
  // False if that would not be backward stable.
  HYBRID_KERNEL static bool run(SmallPencil<T, N>& p) {
    // A singular pencil's 0/0 can be passed only as some number, and within rounding it is any.
    if (P == 1 && p.s[0][0] == T(0) && p.t[0][0] == T(0)) p.s[0][0] = T(kEpsilon<T> / 2);
    if (Q == 1 && p.s[N - 1][N - 1] == T(0) && p.t[N - 1][N - 1] == T(0))
      p.s[N - 1][N - 1] = T(kEpsilon<T> / 2);
    const T upper_s = p.s[0][0], upper_t = p.t[0][0];
    const T lower_s = p.s[N - 1][N - 1], lower_t = p.t[N - 1][N - 1];
    if constexpr (N == 2) {
      const int lift = -exponent_of(abs1(lower_s) + abs1(lower_t));
      put_first(p, times_power_of_two(lower_s, lift), times_power_of_two(lower_t, lift));
    } else if (!swap_by_newton(p)) {
      return false;
    }
    if (P == 1) keep_ratio(p.s[N - 1][N - 1], p.t[N - 1][N - 1], upper_s, upper_t);
    if (Q == 1) keep_ratio(p.s[0][0], p.t[0][0], lower_s, lower_t);
    return true;
  }

 private:
  // An eigenvalue that stands alone keeps its value, however small or large, and so an infinite one
  // its zero. The smaller entry follows from the larger, unless that would move it too far.
  HYBRID_KERNEL static void keep_ratio(T& s, T& t, T old_s, T old_t) {
    const auto follow = [](T& entry, T wanted) {
      if (abs_max(entry - wanted) <= kDroppable * kEpsilon<T>) entry = wanted;
    };
    if (abs1(old_s) > abs1(old_t)) {
      follow(t, s * (old_t / old_s));
    } else if (old_t != T(0)) {
      follow(s, t * (old_s / old_t));
    }
  }

  // Permuted, the blocks have changed places and their coupling lies below them. Steps of Newton's
  // method on the deflating subspaces remove it.
  HYBRID_KERNEL static bool swap_by_newton(SmallPencil<T, N>& p) {
    const SmallPencil<T, N> old = p;
    p.each_entry([&](int i, int j) {
      const int row = (i + P) % N, column = (j + P) % N;
      p.s[i][j] = old.s[row][column], p.t[i][j] = old.t[row][column];
      p.u[i][j] = old.u[i][column], p.v[i][j] = old.v[i][column];
    });
    HYBRID_NO_UNROLL
    for (int step = 0; step < kMostSteps; ++step) {
      take_step(p);
      bool is_clear = true;
      each_coupling([&](int i, int j) {
        is_clear &= abs1(p.s[i][j]) <= kDroppable * kEpsilon<T> &&
                    abs1(p.t[i][j]) <= kDroppable * kEpsilon<T>;
      });
      if (!is_clear) continue;
      each_coupling([&](int i, int j) { p.s[i][j] = p.t[i][j] = 0; });
      return true;
    }
    return false;
  }

  template <class Visit>
  HYBRID_KERNEL static void each_coupling(Visit visit) {
    HYBRID_UNROLL
    for (int e = 0; e < P * Q; ++e) visit(Q + e % P, e / P);
  }

  // With m₂₂·x − y·m₁₁ = −m₂₁ for both matrices m, [I; x] spans the right subspace and [I; y] the
  // left one.
  HYBRID_KERNEL static void take_step(SmallPencil<T, N>& p) {
    constexpr int kHalf = P * Q;
    R system[2 * kHalf][2 * kHalf + 1] = {}, unknowns[2 * kHalf];
    const auto number = [](int i, int j) { return i - Q + P * j; };
    const auto add_equations = [&](const T(&m)[N][N], int first) {
      each_coupling([&](int i, int j) {
        R* const equation = system[first + number(i, j)];
        for (int k = Q; k < N; ++k) equation[number(k, j)] = m[i][k];
        for (int k = 0; k < Q; ++k) equation[kHalf + number(i, k)] = -m[k][j];
        equation[2 * kHalf] = -m[i][j];
      });
    };
    add_equations(p.s, 0), add_equations(p.t, kHalf);
    solve_small(system, kEpsilon<R> * kEpsilon<R>, unknowns);

    const auto rotate_onto = [&](const R* lower_part, auto rotate) {
      R basis[N][Q] = {};
      for (int j = 0; j < Q; ++j) basis[j][j] = 1;
      each_coupling([&](int i, int j) { basis[i][j] = lower_part[number(i, j)]; });
      each_coupling([&](int i, int j) {
        const Rotation<R> rotation = make_rotation(basis[j][j], basis[i][j]);
        if (j + 1 < Q) rotation.from_left(basis[j][Q - 1], basis[i][Q - 1]);
        rotate(j, i, rotation);
      });
    };
    rotate_onto(unknowns, [&](int j, int i, Rotation<R> r) { p.rotate_columns(j, i, r); });
    rotate_onto(unknowns + kHalf, [&](int j, int i, Rotation<R> r) { p.rotate_rows(j, i, r); });
  }
};

}  // namespace hybrid
