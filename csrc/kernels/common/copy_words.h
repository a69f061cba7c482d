// Copies as kernels, which unlike a vendor's can share a launch.
#pragma once

#include "device/kernel.h"

namespace hybrid {

template <class Word>
struct CopyWords {
  // A word for each thread: from pinned memory, a second would wait for the first.
  static constexpr int kThreads = 256;
  Matrix<const Word> from;
  Matrix<Word> to;

  HYBRID_INLINE Index pieces() const { return ceil_div(to.rows, kThreads); }
  Grid grid() const { return {pieces() * to.cols}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range rows = Range{0, to.rows}.piece(block.index() % pieces(), kThreads);
    const Index j = block.index() / pieces();
    for (Index i = rows.begin + block.thread(); i < rows.end; i += block.threads())
      to(i, j) = from(i, j);
  }
};

template <int kBytes>
struct alignas(kBytes) Word {
  char bytes[kBytes];
};
HYBRID_EXPORT_MERGING_TYPES(CopyWords<Word<1>>, CopyWords<Word<4>>, CopyWords<Word<16>>)

// A few short runs of words. Each gets as many blocks as the longest needs.
struct CopyRuns {
  static constexpr int kThreads = 256, kMostRuns = 6;
  struct Run {
    const Word<4>* from;
    Word<4>* to;
    int words;
  };
  Run runs[kMostRuns];
  int count = 0, blocks_each = 0;

  void add(Run run) {
    runs[count++] = run;
    blocks_each = max(blocks_each, ceil_div(run.words, kThreads));
  }
  Grid grid() const { return {count * blocks_each}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Run run = runs[int(block.index()) / blocks_each];
    const Range words = Range{0, run.words}.piece(int(block.index()) % blocks_each, kThreads);
    for (Index i = words.begin + block.thread(); i < words.end; i += block.threads())
      run.to[i] = run.from[i];
  }
};
HYBRID_EXPORT_TYPES(CopyRuns)

}  // namespace hybrid
