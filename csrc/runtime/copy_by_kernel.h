// Copies between device and pinned memory by a kernel. Unlike a vendor's copy, that can merge with
// others, and does not hold up the kernels around it.
#pragma once

#include "kernels/common/copy_words.h"
#include "runtime/operations.h"

namespace hybrid {

template <int kBytes>
CopyWords<Word<kBytes>> in_words(const Copy& copy) {
  using W = Word<kBytes>;
  const Index rows = copy.line_bytes / kBytes;
  return {{static_cast<const W*>(copy.from), rows, copy.lines, copy.from_pitch / kBytes},
          {static_cast<W*>(copy.to), rows, copy.lines, copy.to_pitch / kBytes}};
}

// Calls use(the kernel with the largest words that fit).
template <class Use>
void with_kernel_for(const Copy& copy, Use use) {
  const std::uintptr_t offsets = reinterpret_cast<std::uintptr_t>(copy.from) |
                                 reinterpret_cast<std::uintptr_t>(copy.to) | copy.from_pitch |
                                 copy.to_pitch | copy.line_bytes;
  if (offsets % 16 == 0) return use(in_words<16>(copy));
  if (offsets % 4 == 0) return use(in_words<4>(copy));
  use(in_words<1>(copy));
}

template <class T>
void copy_by_kernel(Queue& queue, In<T> from, Matrix<T> to) {
  with_kernel_for(copy_of(from, to), [&](const auto& kernel) { launch(queue, kernel); });
}

}  // namespace hybrid
