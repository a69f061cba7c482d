// One launch in place of many of the same kernel, which the members of a batch have asked for.
#pragma once

#include "device/kernel.h"

namespace hybrid {

// What precedes each part's kernel.
struct alignas(16) PartHeader {
  Index blocks;
};

// The parts lie `stride` bytes apart. Each gets `blocks_each` blocks, and may leave some idle.
struct MergedParts {
  const char* on_device;
  // The same bytes, which a back end may read while it launches them.
  const char* on_host;
  int stride, count, blocks_each;

  template <class K>
  const K& kernel_on_host(int part) const {
    return *reinterpret_cast<const K*>(on_host + Index(part) * stride + sizeof(PartHeader));
  }
  template <class K>
  HYBRID_INLINE const K& kernel_on_device(int part) const {
    return *reinterpret_cast<const K*>(on_device + Index(part) * stride + sizeof(PartHeader));
  }
};

// A block that sees only its part's share of the grid. Parts with several blocks meet in the whole
// grid's barrier, so they must all have as many blocks and barriers.
template <class Block>
class PartBlock : public Block {
 public:
  HYBRID_KERNEL PartBlock(const Block& block, int index, int count)
      : Block(block), index_(index), count_(count) {}

  HYBRID_KERNEL Index index() const { return index_; }
  HYBRID_KERNEL Index count() const { return count_; }
  HYBRID_KERNEL void sync_grid() const { count_ > 1 ? Block::sync_grid() : Block::sync(); }

 private:
  int index_, count_;
};

template <class K>
struct Merged {
  static constexpr int kThreads = K::kThreads;
  // A copy spares reading the fields again after each store. Larger kernels end in a list.
  static constexpr bool kIsCopied = sizeof(K) <= 320;
  MergedParts parts;

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const unsigned number = unsigned(block.index()), each = parts.blocks_each;
    const char* const part = parts.on_device + Index(number / each) * parts.stride;
    const int index = int(number % each);
    const int count = int(reinterpret_cast<const PartHeader*>(part)->blocks);
    const std::conditional_t<kIsCopied, const K, const K&> kernel =
        parts.kernel_on_device<K>(number / each);
    PartBlock<Block> own(block, index, count);
    if (index < count) kernel(own);
  }
};

}  // namespace hybrid
