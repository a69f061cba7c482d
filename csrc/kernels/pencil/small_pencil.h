// A diagonal block of a pencil in one thread's registers, and the standard form of one of order
// two.
#pragma once

#include "kernels/pencil/pencil.h"
#include "kernels/schur/two_by_two.h"

namespace hybrid {

// The block is u·(s·2^exponent.a − λ·t·2^exponent.b)·vᴴ, and the largest parts of s and t started
// at about one.
template <class T, int N>
struct SmallPencil {
  T s[N][N], t[N][N], u[N][N], v[N][N];
  Both<int> exponent{kExponentOfZero, kExponentOfZero};

  template <class Visit>
  HYBRID_KERNEL static void each_entry(Visit visit) {
    HYBRID_UNROLL
    for (int e = 0; e < N * N; ++e) visit(e % N, e / N);
  }

  // The block that starts at row k.
  HYBRID_KERNEL SmallPencil(Matrix<T> whole_s, Matrix<T> whole_t, int k) {
    each_entry([&](int i, int j) {
      s[i][j] = whole_s(k + i, k + j), t[i][j] = whole_t(k + i, k + j);
      u[i][j] = v[i][j] = T(i == j ? 1 : 0);
      exponent = {max(exponent.a, exponent_of(s[i][j])), max(exponent.b, exponent_of(t[i][j]))};
    });
    each_entry([&](int i, int j) {
      s[i][j] = times_power_of_two(s[i][j], -exponent.a);
      t[i][j] = times_power_of_two(t[i][j], -exponent.b);
    });
  }

  HYBRID_KERNEL void store(Matrix<T> whole_s, Matrix<T> whole_t, int k) const {
    each_entry([&](int i, int j) {
      whole_s(k + i, k + j) = times_power_of_two(s[i][j], exponent.a);
      whole_t(k + i, k + j) = times_power_of_two(t[i][j], exponent.b);
    });
  }

  // Mixes two rows so that a column with x in the first and y in the second would lose its y.
  HYBRID_KERNEL void rotate_rows(int first, int second, T x, T y) {
    if (y != T(0)) rotate_rows(first, second, make_rotation(x, y));
  }
  HYBRID_KERNEL void rotate_rows(int first, int second, Rotation<T> rotation) {
    HYBRID_UNROLL
    for (int k = 0; k < N; ++k) {
      rotation.from_left(s[first][k], s[second][k]);
      rotation.from_left(t[first][k], t[second][k]);
      rotation.from_right(u[k][first], u[k][second]);
    }
  }

  // The same for two columns and a row.
  HYBRID_KERNEL void rotate_columns(int first, int second, T x, T y) {
    if (y != T(0)) rotate_columns(first, second, make_rotation(x, y));
  }
  HYBRID_KERNEL void rotate_columns(int first, int second, Rotation<T> rotation) {
    HYBRID_UNROLL
    for (int k = 0; k < N; ++k) {
      rotation.from_left(s[k][first], s[k][second]);
      rotation.from_left(t[k][first], t[k][second]);
      rotation.from_left(v[k][first], v[k][second]);
    }
  }

  // Makes t(k, k) real and not negative.
  HYBRID_KERNEL void fix_phase(int k) {
    if (imag(t[k][k]) == 0 && real(t[k][k]) >= 0) return;
    const T lifted = times_power_of_two(t[k][k], -exponent_of(t[k][k]));
    const T factor = conj(lifted) / std::sqrt(abs_squared(lifted));
    HYBRID_UNROLL
    for (int i = 0; i < N; ++i) s[i][k] *= factor, t[i][k] *= factor, v[i][k] *= factor;
    t[k][k] = T(real(t[k][k]));
  }
};

// Brings the eigenvalue alpha / beta of a block of order two to its top, and makes it triangular.
template <class T>
HYBRID_KERNEL void put_first(SmallPencil<T, 2>& p, T alpha, T beta) {
  const auto shifted = [&](int i, int j) { return beta * p.s[i][j] - alpha * p.t[i][j]; };
  const bool upper =
      abs1(shifted(0, 0)) + abs1(shifted(0, 1)) >= abs1(shifted(1, 0)) + abs1(shifted(1, 1));
  p.rotate_columns(1, 0, upper ? shifted(0, 1) : shifted(1, 1),
                   upper ? shifted(0, 0) : shifted(1, 0));
  // The first columns are now parallel within rounding, and the longer one says best where to.
  const bool by_s = abs1(p.s[0][0]) + abs1(p.s[1][0]) > abs1(p.t[0][0]) + abs1(p.t[1][0]);
  p.rotate_rows(0, 1, by_s ? p.s[0][0] : p.t[0][0], by_s ? p.s[1][0] : p.t[1][0]);
  p.s[1][0] = p.t[1][0] = T(0);
}

// An eigenvalue of a block of order two whose t is triangular: if they are close, the one nearer to
// the first diagonal entries' ratio. It is exact for a block within rounding of this one.
template <class T>
struct RootOfPair {
  T alpha, beta;
  // Of a real block. The root is then the pair's real part.
  bool is_complex_pair = false;

  HYBRID_KERNEL explicit RootOfPair(const SmallPencil<T, 2>& p) {
    using R = Real<T>;
    // Without its part along t, no combination of s and t cancels.
    T along(0), m[2][2];
    R squares = 0, largest = 0;
    p.each_entry([&](int i, int j) {
      along += conj(p.t[i][j]) * p.s[i][j], squares += abs_squared(p.t[i][j]);
    });
    const T mean = along / squares;
    p.each_entry([&](int i, int j) {
      m[i][j] = p.s[i][j] - mean * p.t[i][j], largest = max(largest, abs_max(m[i][j]));
    });
    const int lift = -exponent_of(largest);
    p.each_entry([&](int i, int j) { m[i][j] = times_power_of_two(m[i][j], lift); });

    // det(m − x·t) is a multiple of c2·x² − 2·c1·x + c0.
    const T upper = m[0][0] * p.t[1][1], lower = m[1][1] * p.t[0][0], across = m[1][0] * p.t[0][1];
    T c2 = p.t[0][0] * p.t[1][1], c1 = (upper + lower - across) * R(0.5);
    T c0 = m[0][0] * m[1][1] - m[0][1] * m[1][0];
    const int exponent =
        exponent_of(max(abs_max(c1), std::sqrt(abs_max(c0)) * std::sqrt(abs_max(c2))));
    const auto lifted = [&](T x) { return times_power_of_two(x, -exponent); };
    T discriminant = lifted(c1) * lifted(c1) - lifted(c0) * lifted(c2);
    if (c0 == T(0) || c2 == T(0)) discriminant = lifted(c1) * lifted(c1);
    if (!kIsComplex<T> && real(discriminant) < 0) is_complex_pair = true, discriminant = T(0);
    const T root = times_power_of_two(root_towards(discriminant, lifted(c1)), exponent),
            far = c1 + root;

    // The roots are far / c2 and c0 / far. If they are double, the larger coefficients give it.
    const bool takes_far =
        root == T(0) ? abs1(c2) >= abs1(c0) : real(lifted(upper - c1) * conj(lifted(root))) >= 0;
    const T top = takes_far ? far : c0, bottom = takes_far ? c2 : far;
    const int size = exponent_of(max(abs_max(top), abs_max(bottom)));
    // Where all coefficients vanish, the block is singular and any number will do.
    beta = top == T(0) && bottom == T(0) ? T(1) : times_power_of_two(bottom, -size);
    alpha = mean * beta + times_power_of_two(top, -size - lift);
  }
};

// Makes the triangular t of a real block diagonal. Its rows are made orthogonal first, which keeps
// a small row accurate.
template <class R>
HYBRID_KERNEL void make_t_diagonal(SmallPencil<R, 2>& p) {
  if (p.t[0][1] == 0) return;
  const R overlap = p.t[0][1] * p.t[1][1];
  TwoByTwo<R> gram{p.t[0][0] * p.t[0][0] + p.t[0][1] * p.t[0][1], overlap, overlap,
                   p.t[1][1] * p.t[1][1]};
  p.rotate_rows(0, 1, standardise(gram));
  if (gram.a >= gram.d) {
    p.rotate_columns(0, 1, p.t[0][0], p.t[0][1]);
  } else {
    p.rotate_columns(1, 0, p.t[1][1], p.t[1][0]);
  }
  p.t[0][1] = p.t[1][0] = 0;
}

// For a real block whose t is diagonal and not negative: the eigenvalue above the real axis, as
// alpha over √(t₁₁·t₂₂). Without one, alpha is real.
template <class R>
HYBRID_KERNEL Complex<R> upper_alpha(const SmallPencil<R, 2>& p) {
  if (p.t[0][0] == 0 || p.t[1][1] == 0) return R(0);
  const R ratio = std::sqrt(p.t[1][1]) / std::sqrt(p.t[0][0]);
  return wilkinson_shift<R>({p.s[0][0] * ratio, p.s[0][1], p.s[1][0], p.s[1][1] / ratio});
}

// Makes a block of order two triangular, unless it is real and has a conjugate pair: then t becomes
// diagonal, and the result is the pair's first alpha. t's diagonal is not negative in either case.
template <class T>
HYBRID_KERNEL ComplexOf<T> standardise(SmallPencil<T, 2>& p) {
  p.rotate_rows(0, 1, p.t[0][0], p.t[1][0]);
  p.t[1][0] = T(0);
  if (p.s[1][0] != T(0) && p.t[0][0] == T(0)) {
    p.rotate_rows(0, 1, p.s[0][0], p.s[1][0]);
  } else if (p.s[1][0] != T(0) && p.t[1][1] == T(0)) {
    p.rotate_columns(1, 0, p.s[1][1], p.s[1][0]);
  } else if (p.s[1][0] != T(0)) {
    const RootOfPair<T> root(p);
    if constexpr (!kIsComplex<T>) {
      if (root.is_complex_pair) {
        make_t_diagonal(p);
        p.fix_phase(0), p.fix_phase(1);
        const Complex<T> alpha = times_power_of_two(upper_alpha(p), p.exponent.a);
        if (alpha.im > 0) return alpha;
      }
    }
    put_first(p, root.alpha, root.beta);
  }
  p.s[1][0] = T(0);
  p.fix_phase(0), p.fix_phase(1);
  return Real<T>(0);
}

}  // namespace hybrid
