// A SylvesterWave in double precision, with its products on the tensor cores.
#pragma once

#include "backends/cuda/tensor_cores.h"

namespace hybrid {
namespace gpu {

// A warp takes 16 rows of 8 columns. A line that does not exist repeats another.
struct SubtractOnTensorCores {
  template <class T>
  HYBRID_KERNEL void operator()(Block& block, TileProduct<T> p, SubtractTerm) const {
    constexpr int kRows = ScalarTile<T>::kRows, kTiles = 16 / kRows;
    const int g = block.lane() / 4, t = block.lane() % 4, down = ceil_div(p.m, 16);
    HYBRID_NO_UNROLL
    for (int task = block.warp(); task < down * ceil_div(p.n, 8); task += block.warps()) {
      const int row = task % down * 16 + g, first_col = task / down * 8;
      ScalarTile<T> found[kTiles];
#pragma unroll 2
      for (int first = 0; first < p.depth; first += 4) {
        const int k = first + t;
        const T right = k < p.depth ? p.right(k, min(first_col + g, p.n - 1)) : T(0);
        HYBRID_UNROLL
        for (int tile = 0; tile < kTiles; ++tile) {
          const auto left = [&](int h) {
            return k < p.depth ? p.left(min(row + 8 * (tile + h), p.m - 1), k) : T(0);
          };
          found[tile].add(ScalarTile<T>::left_of(left), right);
        }
      }
      for_each_in_cell([&](int half, int e) {
        const int i = row + 8 * half, j = first_col + 2 * t + e;
        if (i < p.m && j < p.n) p.sum(i, j) -= found[half % kTiles](half / kTiles, e);
      });
    }
  }
};

template <class T>
struct SylvesterOnTensorCores {
  static constexpr int kThreads = SylvesterWave<T>::kThreads;
  SylvesterWave<T> wave;

  HYBRID_KERNEL void operator()(Block& block) const { wave(block, SubtractOnTensorCores()); }
};

}  // namespace gpu

template <class T>
void run_kernel(Queue& queue, const Grid& grid, const SylvesterWave<T>& wave) {
  if constexpr (std::is_same_v<Real<T>, double>) {
    using Kernel = gpu::SylvesterOnTensorCores<T>;
    if (gpu::has_fast_tensor_cores<Kernel>(queue)) return run_kernel(queue, grid, Kernel{wave});
  }
  run_kernel<SylvesterWave<T>>(queue, grid, wave);
}

}  // namespace hybrid
