// A merged Multiply on the tensor cores.
#pragma once

#include "backends/cuda/tensor_cores.h"

namespace hybrid {
namespace gpu {

// A block takes a square tile, and each of its four warps a quarter. The tiles are small, as a
// deep product has few of them.
template <class T>
struct MultiplyOnTensorCores {
  using Product = ScalarTile<T>;
  static constexpr int kSide = 32, kDepth = 16, kStages = 3, kBlockThreads = 128;
  // A larger bound than the block leaves registers for four on a multiprocessor.
  static constexpr int kThreads = 4 * kBlockThreads;
  // A factor keeps its order in shared memory. These are free of bank conflicts.
  static constexpr int kAlong = kDepth + 4, kAcross = kSide + 32 / sizeof(T);
  static constexpr int kFactorEntries = max(kSide * kAlong, kDepth* kAcross);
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
    T* const stages = SharedMemory(block).take<T>(0);
    const auto stage = [&](int k) { return stages + k / kDepth % kStages * 2 * kFactorEntries; };
    const auto fetch = [&](int k) {
      if (k < job.depth) {
        copy(block, job.left, top, int(job.c.rows), k, int(job.depth), stage(k));
        copy(block, job.right, left, int(job.c.cols), k, int(job.depth), stage(k) + kFactorEntries);
      }
      __pipeline_commit();
    };
    HYBRID_NO_UNROLL
    for (int k = 0; k < (kStages - 1) * kDepth; k += kDepth) fetch(k);

    constexpr int kDown = 16 / Product::kRows;
    const int g = block.lane() / 4, t = block.lane() % 4;
    const int row = block.warp() % 2 * 16 + g, col = block.warp() / 2 * 16;
    // Entry e is in row + 8·(e % 2), of a lane's four columns the one numbered e / 2.
    const auto each_own = [&](auto visit) {
      HYBRID_UNROLL
      for (int e = 0; e < 8; ++e) {
        const int i = top + row + e % 2 * 8, j = left + col + e / 4 * 8 + 2 * t + e / 2 % 2;
        if (i < job.c.rows && j < job.c.cols) visit(e, job.c(i, j));
      }
    };
    T old[8] = {};
    if (job.beta != 0) each_own([&](int e, T entry) { old[e] = entry; });

    Product sums[kDown][2];
    HYBRID_NO_UNROLL
    for (int k = 0; k < job.depth; k += kDepth) {
      __pipeline_wait_prior(kStages - 2);
      block.sync();
      fetch(k + (kStages - 1) * kDepth);
      HYBRID_UNROLL
      for (int step = 0; step < kDepth; step += 4) {
        const int l = step + t;
        T b[2];
        HYBRID_UNROLL
        for (int q = 0; q < 2; ++q)
          b[q] = read(job.right, stage(k) + kFactorEntries, col + 8 * q + g, l);
        HYBRID_UNROLL
        for (int p = 0; p < kDown; ++p) {
          const auto a = Product::left_of(
              [&](int half) { return read(job.left, stage(k), row + 8 * (p + half), l); });
          sums[p][0].add(a, b[0]), sums[p][1].add(a, b[1]);
        }
      }
    }
    each_own([&](int e, T& entry) {
      entry = job.alpha * sums[e % 2 % kDown][e / 4](e % 2, e / 2 % 2) + job.beta * old[e];
    });
  }

 private:
  HYBRID_KERNEL static T read(FactorLines<T> factor, const T* tile, int line, int k) {
    const T entry = tile[factor.runs_along ? line * kAlong + k : k * kAcross + line];
    return factor.conjugate ? conj(entry) : entry;
  }

  HYBRID_KERNEL static void copy(Block& block, FactorLines<T> factor, int line, int lines, int k,
                                 int depth, T* tile) {
    const auto in_order = [&](int adjacent, int stride, int near, int near_end, int far,
                              int far_end) {
      const int i = block.thread() % adjacent, first = block.thread() / adjacent;
      HYBRID_UNROLL
      for (int l = 0; l < kSide * kDepth / kBlockThreads; ++l) {
        const int j = first + l * (kBlockThreads / adjacent);
        copy_or_clear(tile + i + j * stride, factor.data + near + i + (far + j) * factor.stride,
                      near + i < near_end && far + j < far_end);
      }
    };
    factor.runs_along ? in_order(kDepth, kAlong, k, depth, line, lines)
                      : in_order(kSide, kAcross, line, lines, k, depth);
  }
};

}  // namespace gpu

template <class T>
void run_kernel(Queue& queue, const Grid& grid, const Merged<Multiply<T>>& merged) {
  using Kernel = gpu::MultiplyOnTensorCores<T>;
  if (!gpu::has_fast_tensor_cores<Kernel>(queue))
    return run_kernel<Merged<Multiply<T>>>(queue, grid, merged);
  Kernel kernel{merged.parts};
  kernel.parts.blocks_each = 0;
  for (int part = 0; part < kernel.parts.count; ++part) {
    const Matrix<T> c = kernel.parts.template kernel_on_host<Multiply<T>>(part).c;
    kernel.parts.blocks_each =
        max(kernel.parts.blocks_each, Kernel::tiles(c.rows) * Kernel::tiles(c.cols));
  }
  run_kernel(queue, kernel.grid(), kernel);
}

}  // namespace hybrid
