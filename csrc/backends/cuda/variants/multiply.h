// A merged Multiply on the tensor cores.
#pragma once

#include "backends/cuda/tensor_cores.h"

namespace hybrid {
namespace gpu {

// A block takes a square tile, and each of its four warps a quarter. The tiles are small, as a
// deep product has few of them.
struct MultiplyShape {
  static constexpr int kSide = 32, kDepth = 16, kStages = 3, kBlockThreads = 128;
};

// A tile's lines of one factor, which stream through shared memory in the order that they have.
template <class T, bool kRunsAlong>
class StreamedFactor : MultiplyShape {
  static constexpr int kAdjacent = kRunsAlong ? kDepth : kSide;
  // These are free of bank conflicts.
  static constexpr int kStride = kRunsAlong ? kDepth + 4 : kSide + 32 / sizeof(T);

 public:
  static constexpr int kEntries = kSide * kDepth / kAdjacent * kStride;

  // The tile has the lines from `first` on, of `lines`.
  HYBRID_KERNEL StreamedFactor(Block& block, FactorLines<T> factor, int first, int lines)
      : near_(block.thread() % kAdjacent),
        far_(block.thread() / kAdjacent),
        lines_(lines - first),
        stride_(factor.stride),
        from_(factor.data + (kRunsAlong ? first * stride_ : first) + near_ + far_ * stride_) {}

  // Starts to copy the next entries of each line, which has `depth` of them left.
  HYBRID_KERNEL void fetch(T* stage, int depth) {
    HYBRID_UNROLL
    for (int j = 0; j < kSide * kDepth / kAdjacent; j += kBlockThreads / kAdjacent) {
      const int line = kRunsAlong ? far_ + j : near_, k = kRunsAlong ? near_ : far_ + j;
      copy_or_clear(stage + near_ + (far_ + j) * kStride, from_ + j * stride_,
                    line < lines_ && k < depth);
    }
    from_ += kRunsAlong ? kDepth : kDepth * stride_;
  }
  HYBRID_KERNEL static T read(const T* stage, int line, int k) {
    return stage[kRunsAlong ? line * kStride + k : k * kStride + line];
  }

 private:
  const int near_, far_, lines_;
  const Index stride_;
  const T* from_;
};

template <class T>
struct MultiplyOnTensorCores : MultiplyShape {
  using Product = ScalarTile<T>;
  // A larger bound than the block leaves registers for as many as shared memory holds.
  static constexpr int kThreads = (kIsComplex<T> ? 3 : 4) * kBlockThreads;
  static constexpr int kFactorEntries =
      max(StreamedFactor<T, true>::kEntries, StreamedFactor<T, false>::kEntries);
  MergedParts parts;

  HYBRID_INLINE static int tiles(Index lines) { return int(ceil_div(lines, kSide)); }
  Grid grid() const {
    return {Index(parts.count) * parts.blocks_each, kBlockThreads,
            shared_bytes_for<T>(2 * kStages * kFactorEntries)};
  }

  HYBRID_KERNEL void operator()(Block& block) const {
    const unsigned number = unsigned(block.index()), index = number % parts.blocks_each;
    const Multiply<T> job = parts.kernel_on_device<Multiply<T>>(number / parts.blocks_each);
    const int top = index % tiles(job.c.rows) * kSide, left = index / tiles(job.c.rows) * kSide;
    if (left >= job.c.cols) return;
    // Entry e is in row + 8·(e % 2), of a lane's four columns the one numbered e / 2.
    const auto each_own = [&](auto visit) {
      const int row = top + block.warp() % 2 * 16 + block.lane() / 4;
      const int col = left + block.warp() / 2 * 16 + block.lane() % 4 * 2;
      HYBRID_UNROLL
      for (int e = 0; e < 8; ++e) {
        const int i = row + e % 2 * 8, j = col + e / 4 * 8 + e / 2 % 2;
        if (i < job.c.rows && j < job.c.cols) visit(e, job.c(i, j));
      }
    };
    T old[8] = {};
    if (job.beta != 0) each_own([&](int e, T entry) { old[e] = entry; });

    Product sums[kDown][2];
    if (job.left.runs_along) {
      job.right.runs_along ? add_up<true, true>(block, job, top, left, sums)
                           : add_up<true, false>(block, job, top, left, sums);
    } else {
      job.right.runs_along ? add_up<false, true>(block, job, top, left, sums)
                           : add_up<false, false>(block, job, top, left, sums);
    }
    each_own([&](int e, T& entry) {
      const T sum =
          sums[e % 2 % kDown][e / 4](e % 2, e / 2 % 2, job.left.conjugate != job.right.conjugate);
      entry = job.alpha * (job.right.conjugate ? conj(sum) : sum) + job.beta * old[e];
    });
  }

 private:
  static constexpr int kDown = 16 / Product::kRows;

  // The products of the factors as they lie in memory, with neither conjugated.
  template <bool kLeftRunsAlong, bool kRightRunsAlong>
  HYBRID_KERNEL static void add_up(Block& block, const Multiply<T>& job, int top, int left,
                                   Product (&sums)[kDown][2]) {
    StreamedFactor<T, kLeftRunsAlong> rows(block, job.left, top, int(job.c.rows));
    StreamedFactor<T, kRightRunsAlong> cols(block, job.right, left, int(job.c.cols));
    const int depth = int(job.depth);
    T* const stages = SharedMemory(block).take<T>(0);
    const auto stage = [&](unsigned k) {
      return stages + k / kDepth % kStages * 2 * kFactorEntries;
    };
    const auto fetch = [&](int k) {
      if (k < depth)
        rows.fetch(stage(k), depth - k), cols.fetch(stage(k) + kFactorEntries, depth - k);
      __pipeline_commit();
    };
    HYBRID_NO_UNROLL
    for (int k = 0; k < (kStages - 1) * kDepth; k += kDepth) fetch(k);

    const int g = block.lane() / 4, t = block.lane() % 4;
    const int row = block.warp() % 2 * 16 + g, col = block.warp() / 2 * 16 + g;
    HYBRID_NO_UNROLL
    for (int k = 0; k < depth; k += kDepth) {
      __pipeline_wait_prior(kStages - 2);
      block.sync();
      fetch(k + (kStages - 1) * kDepth);
      HYBRID_UNROLL
      for (int step = 0; step < kDepth; step += 4) {
        const T b[] = {cols.read(stage(k) + kFactorEntries, col, step + t),
                       cols.read(stage(k) + kFactorEntries, col + 8, step + t)};
        HYBRID_UNROLL
        for (int p = 0; p < kDown; ++p) {
          const auto a = Product::left_of(
              [&](int half) { return rows.read(stage(k), row + 8 * (p + half), step + t); });
          sums[p][0].add(a, b[0]), sums[p][1].add(a, b[1]);
        }
      }
    }
  }
};

}  // namespace gpu

template <class T>
void run_kernel(Queue& queue, const Grid& grid, const Merged<Multiply<T>>& merged) {
  using Kernel = gpu::MultiplyOnTensorCores<T>;
  if (!gpu::has_fast_tensor_cores<Kernel>(queue))
    return run_kernel<Merged<Multiply<T>>>(queue, grid, merged);
  Kernel kernel{{}, merged.parts};
  kernel.parts.blocks_each = 0;
  for (int part = 0; part < kernel.parts.count; ++part) {
    const Matrix<T> c = kernel.parts.template kernel_on_host<Multiply<T>>(part).c;
    kernel.parts.blocks_each =
        max(kernel.parts.blocks_each, Kernel::tiles(c.rows) * Kernel::tiles(c.cols));
  }
  run_kernel(queue, kernel.grid(), kernel);
}

}  // namespace hybrid
