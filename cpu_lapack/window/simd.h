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

  HYBRID_INLINE Pack times(R factor) const {
    Pack product;
    for (int p = 0; p < kParts; ++p) product.part[p] = part[p] * factor;
    return product;
  }
  // this + factor·x
  HYBRID_INLINE Pack plus(T factor, Pack x) const {
    if constexpr (kIsComplex<T>) {
      return {{(part[0] + factor.re * x.part[0]) - factor.im * x.part[1],
               (part[1] + factor.re * x.part[1]) + factor.im * x.part[0]}};
    } else {
      return {{part[0] + factor * x.part[0]}};
    }
  }
  template <class U = T, class = std::enable_if_t<kIsComplex<U>>>
  HYBRID_INLINE Pack plus(T factor, Pack<R, Lanes> x) const {
    return {{part[0] + factor.re * x.part[0], part[1] + factor.im * x.part[0]}};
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

// The lanes of x, then those of y, picked by number.
template <int... I, class V>
HYBRID_INLINE V shuffle(V x, V y) {
#ifdef __clang__
  return __builtin_shufflevector(x, y, I...);
#else
  return __builtin_shuffle(x, y, decltype(x < y){I...});
#endif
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
