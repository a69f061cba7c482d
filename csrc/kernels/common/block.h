// What kernels build on a Block: shared arrays and reductions. Every reduction has a fixed order
// and gives all its threads the same bits.
#pragma once

#include "device/kernel.h"

namespace hybrid {

// The bytes that SharedMemory::take uses for `count` values.
template <class T>
HYBRID_INLINE constexpr Index shared_bytes_for(Index count) {
  return round_up(count * Index(sizeof(T)), 16);
}

// Hands out a block's shared memory, piece by piece.
class SharedMemory {
 public:
  template <class Block>
  HYBRID_KERNEL explicit SharedMemory(Block& block) : next_(block.shared() + kReservedShared) {}

  template <class T>
  HYBRID_KERNEL T* take(int count) {
    T* const piece = reinterpret_cast<T*>(next_);
    next_ += shared_bytes_for<T>(count);
    return piece;
  }

 private:
  char* next_;
};

// A matrix in shared memory, where 32-bit offsets are enough and faster.
template <class T>
struct Tile {
  T* data;
  int stride;

  HYBRID_INLINE T& operator()(int i, int j) const { return data[i + j * stride]; }
};

// A stride for which both rows and columns spread over the banks of shared memory.
HYBRID_INLINE constexpr int odd_stride(int rows) { return rows | 1; }

template <class Block, class T>
HYBRID_KERNEL T shuffle(Block& block, T value, int lane) {
  return block.shuffle(value, lane);
}
template <class Block, class R>
HYBRID_KERNEL Complex<R> shuffle(Block& block, Complex<R> value, int lane) {
  return {block.shuffle(value.re, lane), block.shuffle(value.im, lane)};
}
// Overload this for a struct to reduce it.
template <class Block, class T>
HYBRID_KERNEL T shuffle_xor(Block& block, T value, int mask) {
  return block.shuffle_xor(value, mask);
}
template <class Block, class R>
HYBRID_KERNEL Complex<R> shuffle_xor(Block& block, Complex<R> value, int mask) {
  return {block.shuffle_xor(value.re, mask), block.shuffle_xor(value.im, mask)};
}

struct Sum {
  template <class T>
  HYBRID_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};
struct Maximum {
  template <class T>
  HYBRID_INLINE T operator()(T a, T b) const {
    return max(a, b);
  }
};
struct Minimum {
  template <class T>
  HYBRID_INLINE T operator()(T a, T b) const {
    return min(a, b);
  }
};

// `combine` must be commutative.
template <class Block, class T, class Combine>
HYBRID_KERNEL T reduce_warp(Block& block, T value, Combine combine) {
  HYBRID_UNROLL
  for (int mask = Block::kLanes / 2; mask > 0; mask /= 2) {
    value = combine(value, shuffle_xor(block, value, mask));
  }
  return value;
}

// Also a barrier for the block.
template <class Block, class T, class Combine>
HYBRID_KERNEL T reduce_block(Block& block, T value, Combine combine) {
  static_assert(sizeof(T) * kMaxWarps <= kReservedShared);
  T* const of_warp = reinterpret_cast<T*>(block.shared());
  value = reduce_warp(block, value, combine);
  if (block.lane() == 0) of_warp[block.warp()] = value;
  block.sync();
  value = of_warp[0];
  HYBRID_NO_UNROLL
  for (int warp = 1; warp < block.warps(); ++warp) value = combine(value, of_warp[warp]);
  block.sync();
  return value;
}

// A value and where it was found. The larger value wins, and of equal ones the first.
template <class R>
struct Located {
  R value;
  Index index;
};
struct FirstMaximum {
  template <class R>
  HYBRID_INLINE Located<R> operator()(Located<R> a, Located<R> b) const {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
};
template <class Block, class R>
HYBRID_KERNEL Located<R> shuffle_xor(Block& block, Located<R> x, int mask) {
  return {block.shuffle_xor(x.value, mask), block.shuffle_xor(x.index, mask)};
}

}  // namespace hybrid
