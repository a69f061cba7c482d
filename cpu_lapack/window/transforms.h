// The small unitary transformations of the QR algorithm, on scalars and on packs.
#pragma once

#include "cpu_lapack/window/simd.h"

namespace hybrid::cpu::window {
namespace {

// 1/x with no guard against overflow: for estimates only.
template <class T>
HYBRID_INLINE T quick_inverse(T x) {
  if constexpr (kIsComplex<T>) {
    return conj(x) * (1 / abs_squared(x));
  } else {
    return 1 / x;
  }
}

// The real reflector I - tau·v·vᵀ, with v = (1, v1, v2). By default, the identity.
template <class R>
struct ShortReflector {
  static constexpr int kSpan = 3;
  R v1 = 0, v2 = 0, tau = 0, tau_v1 = 0, tau_v2 = 0;

  // The reflector that takes (x, y, z) to (beta, 0, 0). Overwrites x with beta. A sweep waits for
  // this at every step, so it has a shorter chain of operations than make_reflector.
  HYBRID_INLINE static ShortReflector make(R& x, R y, R z) {
    const R square = x * x + y * y + z * z;
    if (__builtin_expect(is_safe_square(square), 1)) return with_norm(x, y, z, std::sqrt(square));
    if (y == 0 && z == 0) return {};
    const int exponent = min(exponent_of(max(abs1(x), max(abs1(y), abs1(z)))), kMaxExponent<R> - 1);
    const R scale = power_of_two<R>(-exponent);
    x *= scale, y *= scale, z *= scale;
    const ShortReflector reflector = with_norm(x, y, z, std::sqrt(x * x + y * y + z * z));
    x /= scale;
    return reflector;
  }

  HYBRID_INLINE ShortReflector conjugate() const { return *this; }

  template <class V>
  HYBRID_INLINE void apply(V& x, V& y, V& z) const {
    const V sum = (x + v2 * z) + v1 * y;
    x -= tau * sum;
    y -= tau_v1 * sum;
    z -= tau_v2 * sum;
  }
  HYBRID_INLINE void apply(R* x) const { apply(x[0], x[1], x[2]); }
  template <int Lanes>
  HYBRID_INLINE void apply(Pack<R, Lanes>* x) const {
    apply(x[0].part[0], x[1].part[0], x[2].part[0]);
  }

 private:
  HYBRID_INLINE static ShortReflector with_norm(R& x, R y, R z, R norm) {
    norm = std::copysign(norm, x);
    const R head = x + norm;
    const R v1 = y / head, v2 = z / head, tau = head / norm;
    x = -norm;
    return {v1, v2, tau, tau * v1, tau * v2};
  }
};

// A rotation, with the same members as ShortReflector.
template <class T>
struct PlaneRotation : Rotation<T> {
  static constexpr int kSpan = 2;

  HYBRID_INLINE PlaneRotation conjugate() const { return {{this->c, conj(this->s)}}; }

  HYBRID_INLINE void apply(T* x) const { this->from_left(x[0], x[1]); }
  template <int Lanes>
  HYBRID_INLINE void apply(Pack<T, Lanes>* x) const {
    const auto rotated = x[0].times(this->c).plus(this->s, x[1]);
    x[1] = x[1].times(this->c).plus(-conj(this->s), x[0]);
    x[0] = rotated;
  }
};

// What moves a bulge down by one row.
template <class T>
using Step = std::conditional_t<kIsComplex<T>, PlaneRotation<T>, ShortReflector<T>>;

// Consecutive steps as one transformation, which passes rows from step to step in registers.
template <class T, int Count>
struct StepRun {
  static constexpr int kSpan = Count + Step<T>::kSpan - 1;
  Step<T> steps[Count];

  HYBRID_INLINE void apply(Pack<T>* x) const {
    HYBRID_UNROLL_FULLY
    for (int k = 0; k < Count; ++k) steps[k].apply(x + k);
  }
};

}  // namespace
}  // namespace hybrid::cpu::window
