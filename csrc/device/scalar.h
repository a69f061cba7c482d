// The four scalar types and their arithmetic, for host and device code alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#if defined(__CUDACC__) || defined(__HIP__)
#define HYBRID_INLINE \
  __attribute__((host)) __attribute__((device)) __attribute__((always_inline)) inline
#else
#define HYBRID_INLINE __attribute__((always_inline)) inline
#endif

#if defined(__CUDA_ARCH__) || defined(__clang__)
#define HYBRID_UNROLL _Pragma("unroll")
// For a loop that usually runs once on a GPU, where setting up an unrolled one costs more than its
// body.
#define HYBRID_NO_UNROLL _Pragma("unroll 1")
#else
#define HYBRID_UNROLL
#define HYBRID_NO_UNROLL
#endif

namespace hybrid {

using Index = std::int64_t;

// Not std::complex, whose arithmetic nvcc accepts in kernels and then drops.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re, im;

  Complex() = default;
  HYBRID_INLINE constexpr Complex(R real, R imag = 0) : re(real), im(imag) {}

  HYBRID_INLINE friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
  HYBRID_INLINE friend Complex operator+(Complex a, Complex b) {
    return {a.re + b.re, a.im + b.im};
  }
  HYBRID_INLINE friend Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  HYBRID_INLINE friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  HYBRID_INLINE friend Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  HYBRID_INLINE friend Complex operator*(R a, Complex b) { return b * a; }
  HYBRID_INLINE friend Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  // Smith's formula, which never squares the divisor.
  HYBRID_INLINE friend Complex operator/(Complex a, Complex b) {
    if (std::fabs(b.re) >= std::fabs(b.im)) {
      const R ratio = b.im / b.re;
      return Complex(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio);
    }
    const R ratio = b.re / b.im;
    return Complex(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im);
  }
  HYBRID_INLINE friend bool operator==(Complex a, Complex b) {
    return a.re == b.re && a.im == b.im;
  }
  HYBRID_INLINE friend bool operator!=(Complex a, Complex b) { return !(a == b); }
  HYBRID_INLINE Complex& operator+=(Complex b) { return *this = *this + b; }
  HYBRID_INLINE Complex& operator-=(Complex b) { return *this = *this - b; }
  HYBRID_INLINE Complex& operator*=(Complex b) { return *this = *this * b; }
  HYBRID_INLINE Complex& operator*=(R b) { return *this = *this * b; }
};

template <class T>
struct RealPart {
  using type = T;
};
template <class R>
struct RealPart<Complex<R>> {
  using type = R;
};
template <class T>
using Real = typename RealPart<std::remove_const_t<T>>::type;
template <class T>
using ComplexOf = Complex<Real<T>>;
template <class T>
inline constexpr bool kIsComplex = !std::is_same_v<std::remove_const_t<T>, Real<T>>;

// Keeps a parameter out of template deduction, so that its argument may convert.
template <class T>
using Exactly = typename std::enable_if<true, T>::type;

template <class T>
inline constexpr Real<T> kEpsilon = std::numeric_limits<Real<T>>::epsilon();
template <class T>
inline constexpr Real<T> kSmallestNormal = std::numeric_limits<Real<T>>::min();
template <class T>
inline constexpr Real<T> kLargest = std::numeric_limits<Real<T>>::max();
template <class T>
inline constexpr Real<T> kNaN = std::numeric_limits<Real<T>>::quiet_NaN();
template <class T>
inline constexpr int kMaxExponent = std::numeric_limits<Real<T>>::max_exponent - 1;

template <class T>
HYBRID_INLINE constexpr T min(T a, Exactly<T> b) {
  return b < a ? b : a;
}
template <class T>
HYBRID_INLINE constexpr T max(T a, Exactly<T> b) {
  return a < b ? b : a;
}
template <class I>
HYBRID_INLINE constexpr I ceil_div(I a, Exactly<I> b) {
  return (a + b - 1) / b;
}
template <class I>
HYBRID_INLINE constexpr I round_up(I a, Exactly<I> b) {
  return ceil_div(a, b) * b;
}

template <class T>
HYBRID_INLINE Real<T> real(T x) {
  if constexpr (kIsComplex<T>)
    return x.re;
  else
    return x;
}
template <class T>
HYBRID_INLINE Real<T> imag([[maybe_unused]] T x) {
  if constexpr (kIsComplex<T>)
    return x.im;
  else
    return 0;
}
// Drops the imaginary part when T is real.
template <class T>
HYBRID_INLINE T from_parts(Real<T> re, [[maybe_unused]] Real<T> im) {
  if constexpr (kIsComplex<T>)
    return {re, im};
  else
    return re;
}
template <class T>
HYBRID_INLINE T conj(T x) {
  return from_parts<T>(real(x), -imag(x));
}

// |re| + |im|: within a factor of √2 of the modulus, and cheaper.
template <class T>
HYBRID_INLINE Real<T> abs1(T x) {
  if constexpr (kIsComplex<T>)
    return std::fabs(x.re) + std::fabs(x.im);
  else
    return std::fabs(x);
}
// The larger of |re| and |im|, which cannot overflow.
template <class T>
HYBRID_INLINE Real<T> abs_max(T x) {
  if constexpr (kIsComplex<T>)
    return max(std::fabs(x.re), std::fabs(x.im));
  else
    return std::fabs(x);
}
template <class T>
HYBRID_INLINE Real<T> abs_squared(T x) {
  if constexpr (kIsComplex<T>)
    return x.re * x.re + x.im * x.im;
  else
    return x * x;
}
template <class T>
HYBRID_INLINE Real<T> modulus(T x) {
  if constexpr (kIsComplex<T>)
    return std::hypot(x.re, x.im);
  else
    return std::fabs(x);
}
template <class T>
HYBRID_INLINE bool is_finite(T x) {
  return std::fabs(real(x)) <= kLargest<T> && std::fabs(imag(x)) <= kLargest<T>;
}

// 1/x, where both are normal. Good to one unit in the last place, which spares a GPU its branch for
// the other cases.
template <class R>
HYBRID_INLINE R reciprocal(R x) {
#ifdef __CUDA_ARCH__
  R rough;
  if constexpr (sizeof(R) == 8) {
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
  } else {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(x));
  }
  // Of double precision's bits it has over a third, and this step triples them.
  const R error = ::fma(-x, rough, R(1));
  return ::fma(::fma(error, error, error), rough, rough);
#else
  return 1 / x;
#endif
}

// For a positive normal x. Good to one unit in the last place.
template <class R>
HYBRID_INLINE R reciprocal_sqrt(R x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(R) == 8) {
    // A step of third order, without the library's branch for the other cases.
    R rough;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
    const R error = ::fma(-x, rough * rough, 1.0);
    return ::fma(::fma(error, 0.375, 0.5), error * rough, rough);
  } else {
    // The instruction is good to two, and a step of Newton's costs less than a root and a quotient.
    const R rough = ::rsqrtf(x);
    return ::fmaf(::fmaf(-x * rough, rough, 1), rough / 2, rough);
  }
#else
  return 1 / std::sqrt(x);
#endif
}

// sum + a·b, associated so that it compiles to fused multiply-adds alone.
template <class T>
HYBRID_INLINE T multiply_add(T a, T b, T sum) {
  if constexpr (kIsComplex<T>) {
    return {(sum.re + a.re * b.re) - a.im * b.im, (sum.im + a.re * b.im) + a.im * b.re};
  } else {
    return sum + a * b;
  }
}

template <class R>
using BitsOf = std::conditional_t<sizeof(R) == 8, std::int64_t, std::int32_t>;

// 2^exponent, for exponents of normal numbers.
template <class R>
HYBRID_INLINE R power_of_two(int exponent) {
  const auto bits = BitsOf<R>(exponent + kMaxExponent<R>) << (std::numeric_limits<R>::digits - 1);
  R value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// floor(log2 |x|) of the larger part. Zero and subnormal numbers give -kMaxExponent.
template <class T>
HYBRID_INLINE int exponent_of(T x) {
  const Real<T> size = abs_max(x);
  BitsOf<Real<T>> bits;
  __builtin_memcpy(&bits, &size, sizeof bits);
  return int(bits >> (std::numeric_limits<Real<T>>::digits - 1)) - kMaxExponent<T>;
}

// x·2^exponent for any exponent; exact unless the result leaves the normal range.
template <class T>
HYBRID_INLINE T times_power_of_two(T x, int exponent) {
  constexpr int kLimit = kMaxExponent<T> - 1;
  if (-kLimit <= exponent && exponent <= kLimit) return x * power_of_two<Real<T>>(exponent);
  // Not ldexp, which SYCL's CPU device lacks for sub-groups of 32. Three steps span every number.
  for (int i = 0; i < 3; ++i) {
    const int step = max(-kLimit, min(exponent, kLimit));
    x = x * power_of_two<Real<T>>(step);
    exponent -= step;
  }
  return x;
}

enum class ScalarType { float32, float64, complex64, complex128 };

template <class T>
inline constexpr ScalarType kScalarType = ScalarType(2 * kIsComplex<T> + (sizeof(Real<T>) == 8));

// Calls visitor(T{}) with the type that `type` names.
template <class Visitor>
decltype(auto) visit_scalar(ScalarType type, Visitor&& visitor) {
  switch (type) {
    case ScalarType::float32:
      return visitor(float{});
    case ScalarType::float64:
      return visitor(double{});
    case ScalarType::complex64:
      return visitor(Complex<float>{});
    default:
      return visitor(Complex<double>{});
  }
}

// Expands an explicit instantiation once per scalar type.
#define HYBRID_FOR_EACH_SCALAR(X) \
  X(float) X(double) X(::hybrid::Complex<float>) X(::hybrid::Complex<double>)

}  // namespace hybrid
