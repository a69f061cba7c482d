// Vectors of HYBRID_VECTOR_BYTES bytes, as the compiler's generic vector types.
#pragma once

#include "cpu_lapack/window/targets.h"

#define HYBRID_UNROLL_FULLY _Pragma("GCC unroll 16")

namespace hybrid::cpu::window {
namespace {

template <class T>
constexpr int kLanes = HYBRID_VECTOR_BYTES / sizeof(Real<T>);

template <class R, int Lanes>
struct VectorOf {
  typedef R type __attribute__((vector_size(Lanes * sizeof(R))));
  typedef R unaligned __attribute__((vector_size(Lanes * sizeof(R)), aligned(sizeof(R))));
};
template <class R, int Lanes>
using Vector = typename VectorOf<R, Lanes>::type;

// The lanes of x, then those of y, picked by number.
template <int... I, class V>
HYBRID_INLINE V shuffle(V x, V y) {
#ifdef __clang__
  return __builtin_shufflevector(x, y, I...);
#else
  return __builtin_shuffle(x, y, decltype(x < y){I...});
#endif
}

// Consecutive entries of a row.
template <class T, int Lanes = kLanes<T>>
struct Pack {
  using R = Real<T>;
  using Mask = Vector<BitsOf<R>, Lanes>;
  static constexpr int kParts = 1 + kIsComplex<T>;

  Vector<R, Lanes> part[kParts];

  // Marks the lanes from number `first` on.
  HYBRID_INLINE static Mask lanes_from(Index first) {
    Mask numbers;
    HYBRID_UNROLL_FULLY
    for (int i = 0; i < Lanes; ++i) numbers[i] = i + 1;
    return numbers > BitsOf<R>(first);
  }
  HYBRID_INLINE static Pack select(Mask mask, Pack marked, Pack others) {
    for (int p = 0; p < kParts; ++p) marked.part[p] = mask ? marked.part[p] : others.part[p];
    return marked;
  }

  HYBRID_INLINE T lane(int i) const { return from_parts<T>(part[0][i], part[kParts - 1][i]); }
  // Each entry one lane further, after a zero.
  HYBRID_INLINE Pack raised() const { return raised(std::make_integer_sequence<int, Lanes - 1>()); }

  HYBRID_INLINE Pack operator+(Pack x) const {
    for (int p = 0; p < kParts; ++p) x.part[p] += part[p];
    return x;
  }
  template <class Factor>
  HYBRID_INLINE Pack times(Factor factor) const {
    Pack product;
    for (int p = 0; p < kParts; ++p) product.part[p] = part[p] * real(factor);
    if constexpr (kIsComplex<Factor>) {
      product.part[0] -= factor.im * part[1];
      product.part[1] += factor.im * part[0];
    }
    return product;
  }
  // this + factor·x. Either of them may be real.
  template <class Factor, class U>
  HYBRID_INLINE Pack plus(Factor factor, Pack<U, Lanes> x) const {
    Pack sum = *this;
    for (int p = 0; p < x.kParts; ++p) sum.part[p] += real(factor) * x.part[p];
    if constexpr (kIsComplex<Factor>) sum.part[1] += factor.im * x.part[0];
    if constexpr (kIsComplex<Factor> && kIsComplex<U>) sum.part[0] -= factor.im * x.part[1];
    return sum;
  }
  // this + x·conj(y), lane by lane.
  HYBRID_INLINE Pack plus_inner(Pack x, Pack y) const {
    if constexpr (kIsComplex<T>) {
      return {{(part[0] + x.part[0] * y.part[0]) + x.part[1] * y.part[1],
               (part[1] + x.part[1] * y.part[0]) - x.part[0] * y.part[1]}};
    } else {
      return {{part[0] + x.part[0] * y.part[0]}};
    }
  }
  HYBRID_INLINE T sum() const {
    if constexpr (Lanes == 2) {
      return from_parts<T>(part[0][0] + part[0][1], part[kParts - 1][0] + part[kParts - 1][1]);
    } else {
      return folded(std::make_integer_sequence<int, Lanes / 2>()).sum();
    }
  }

 private:
  template <int... I>
  HYBRID_INLINE Pack raised(std::integer_sequence<int, I...>) const {
    Pack pack{};
    for (int p = 0; p < kParts; ++p) pack.part[p] = shuffle<Lanes, I...>(part[p], pack.part[p]);
    return pack;
  }
  template <int... I>
  HYBRID_INLINE auto folded(std::integer_sequence<int, I...>) const {
    Pack<T, Lanes / 2> half;
    using Half = Vector<R, Lanes / 2>;
    for (int p = 0; p < kParts; ++p) {
      half.part[p] = Half{part[p][I]...} + Half{part[p][I + Lanes / 2]...};
    }
    return half;
  }
};

template <int Lanes, class T>
HYBRID_INLINE Pack<T, Lanes> load_some(Rows<T> h, Index i, Index j) {
  using Stored = typename VectorOf<Real<T>, Lanes>::unaligned;
  Pack<T, Lanes> pack;
  for (int p = 0; p < pack.kParts; ++p) {
    pack.part[p] = *reinterpret_cast<const Stored*>(h.at(i, j) + p * h.plane);
  }
  return pack;
}
template <class T>
HYBRID_INLINE Pack<T> load(Rows<T> h, Index i, Index j) {
  return load_some<kLanes<T>>(h, i, j);
}
template <class T, int Lanes>
HYBRID_INLINE void store(Rows<T> h, Index i, Index j, Pack<T, Lanes> pack) {
  using Stored = typename VectorOf<Real<T>, Lanes>::unaligned;
  for (int p = 0; p < pack.kParts; ++p) {
    *reinterpret_cast<Stored*>(h.at(i, j) + p * h.plane) = pack.part[p];
  }
}

// Within each group of `Group` lanes, sets x to the first halves of x and y, interleaved in runs of
// `Run` lanes, and y likewise to their second halves.
template <int Run, int Group, class V, int... I>
HYBRID_INLINE void interleave(V& x, V& y, std::integer_sequence<int, I...>) {
  constexpr int kFrom[] = {I / Group * Group + I % Group / (2 * Run) * Run + I % Run +
                           I / Run % 2 * int(sizeof...(I))...};
  const V low = shuffle<kFrom[I]...>(x, y);
  y = shuffle<kFrom[I] + Group / 2 ...>(x, y);
  x = low;
}

template <int Run, int Group, int Distance, class T, int Lanes>
HYBRID_INLINE void interleave_rows(Pack<T, Lanes> (&tile)[Lanes]) {
  HYBRID_UNROLL_FULLY
  for (int i = 0; i < Lanes; ++i) {
    if (i & Distance) continue;
    for (int p = 0; p < Pack<T, Lanes>::kParts; ++p) {
      interleave<Run, Group>(tile[i].part[p], tile[i + Distance].part[p],
                             std::make_integer_sequence<int, Lanes>());
    }
  }
}

// Every shuffle here is one instruction: within 128 bits first, then of whole 128-bit runs.
template <class T, int Lanes>
HYBRID_INLINE void transpose(Pack<T, Lanes> (&tile)[Lanes]) {
  static_assert(Lanes <= 8);
  if constexpr (sizeof(Real<T>) == 4) {
    interleave_rows<1, 4, 2>(tile);
    interleave_rows<1, 4, 1>(tile);
  } else {
    interleave_rows<1, 2, 1>(tile);
    if constexpr (Lanes >= 4) interleave_rows<2, 4, 2>(tile);
  }
  if constexpr (Lanes == 8) interleave_rows<4, 8, 4>(tile);
}

}  // namespace
}  // namespace hybrid::cpu::window
