// UpdateWindows on the tensor cores.
//
// Each warp keeps a few columns of the transform in registers, and the lines stream past them
// through shared memory. So a block can take few lines, where a launch's time is all latency, or
// many, where it is all traffic. A line's bits are the same either way.
#pragma once

#include "backends/cuda/tensor_cores.h"

namespace hybrid {
namespace gpu {

// One block's lines, for a window of at most kSize rows. They are columns if kFromLeft.
template <class T, int kSize, bool kFromLeft>
class StreamedLines {
  using Product = ScalarTile<T>;

 public:
  static constexpr int kThreads = kSize / Product::kRows * 32;
  // The lines of a strip, and the strips that are on their way.
  static constexpr int kLines = Product::kRows, kStages = 4;
  // These are free of bank conflicts.
  static constexpr int kLineStride = kFromLeft ? kSize + 4 : 1;
  static constexpr int kEntryStride = kFromLeft ? 1 : kLines + 32 / sizeof(T);
  static constexpr int kStageEntries = kFromLeft ? kLines * kLineStride : kSize * kEntryStride;

  HYBRID_KERNEL StreamedLines(Block& block, Lines<T> lines)
      : block_(block),
        lines_(lines),
        stages_(SharedMemory(block).take<T>(0)),
        g_(block.lane() / 4),
        t_(block.lane() % 4),
        column_(block.warp() * Product::kRows + g_) {}

  HYBRID_KERNEL void multiply(Matrix<const T> u) {
    HYBRID_NO_UNROLL
    for (int strip = 0; strip < kStages - 1; ++strip) fetch(strip);
    load_transform(u);
    HYBRID_NO_UNROLL
    for (int strip = 0; strip * kLines < lines_.count; ++strip) {
      __pipeline_wait_prior(kStages - 2);
      block_.sync();
      fetch(strip + kStages - 1);
      multiply(strip);
    }
  }

 private:
  // The transform is banded, and smaller than kSize. Zeros are skipped in runs of this many steps.
  static constexpr int kSteps = kSize / 4, kRun = 4;

  HYBRID_KERNEL T* stage(int strip) const { return stages_ + strip % kStages * kStageEntries; }
  HYBRID_KERNEL T* address(int line, int entry) const {
    return lines_.data +
           (kFromLeft ? entry + line * lines_.line_stride : line + entry * lines_.entry_stride);
  }

  HYBRID_KERNEL void fetch(int strip) const {
    constexpr int kAdjacent = kFromLeft ? kSize : kLines, kAtOnce = kThreads / kAdjacent;
    const int near = block_.thread() % kAdjacent, far = block_.thread() / kAdjacent;
    const int line = kFromLeft ? far : near, entry = kFromLeft ? near : far;
    const int count = lines_.count - strip * kLines;
    if (count > 0) {
      const T* from = address(strip * kLines + line, entry);
      T* const to = stage(strip) + line * kLineStride + entry * kEntryStride;
      HYBRID_UNROLL
      for (int i = 0; i < kSize * kLines / kAdjacent; i += kAtOnce) {
        copy_or_clear(
            to + i * (kFromLeft ? kLineStride : kEntryStride), from,
            line + (kFromLeft ? i : 0) < count && entry + (kFromLeft ? 0 : i) < lines_.size);
        from += kAtOnce * (kFromLeft ? lines_.line_stride : lines_.entry_stride);
      }
    }
    __pipeline_commit();
  }

  HYBRID_KERNEL void load_transform(Matrix<const T> u) {
    const T* const columns[] = {&u(t_, column_), &u(t_, column_ + 8)};
    HYBRID_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      factors_[step] = Product::left_of([&](int half) {
        const bool inside = 4 * step + t_ < lines_.size && column_ + 8 * half < lines_.size;
        return inside ? columns[half][4 * step] : T(0);
      });
    }
    HYBRID_UNROLL
    for (int run = 0; run < kSteps / kRun; ++run) {
      bool any = false;
      HYBRID_UNROLL
      for (int step = run * kRun; step < (run + 1) * kRun; ++step)
        any |= factors_[step].upper != 0 || factors_[step].lower != 0;
      runs_ |= (__any_sync(Block::kAllLanes, any) != 0) << run;
    }
  }

  // The tiles' lines are shuffled, so that a lane's results are in lines t and t + 4.
  HYBRID_KERNEL void multiply(int strip) const {
    constexpr int kTiles = kLines / 8;
    const T* const own = stage(strip) + (g_ / 2 + g_ % 2 * 4) * kLineStride + t_ * kEntryStride;
    Product products[kTiles];
    HYBRID_UNROLL
    for (int run = 0; run < kSteps / kRun; ++run) {
      if (!(runs_ >> run & 1)) continue;
      HYBRID_UNROLL
      for (int step = run * kRun; step < (run + 1) * kRun; ++step) {
        HYBRID_UNROLL
        for (int tile = 0; tile < kTiles; ++tile)
          products[tile].add(factors_[step], own[8 * tile * kLineStride + 4 * step * kEntryStride]);
      }
    }
    const int first = strip * kLines + t_;
    T* const corner = address(first, column_);
    HYBRID_UNROLL
    for (int line = 0; line < kLines; line += 4) {
      HYBRID_UNROLL
      for (int entry = 0; entry < Product::kRows; entry += 8) {
        if (first + line < lines_.count && column_ + entry < lines_.size)
          corner[address(line, entry) - lines_.data] =
              products[line / 8](entry / 8, line / 4 % 2, kFromLeft);
      }
    }
  }

  Block& block_;
  const Lines<T> lines_;
  T* const stages_;
  const int g_, t_, column_;
  typename Product::Left factors_[kSteps];
  unsigned runs_ = 0;
};

// `Updates` is an UpdateWindows or its merged parts. Each has `blocks_each` blocks of `span` lines.
template <class T, int kSize, class Updates>
struct UpdateOnTensorCores {
  using Left = StreamedLines<T, kSize, true>;
  using Right = StreamedLines<T, kSize, false>;
  // A larger bound than the block leaves registers for several on a multiprocessor.
  static constexpr int kThreads = kSize <= 64 ? 512 : 384;
  Updates updates;
  int span, blocks_each;

  Grid grid(int parts) const {
    return {Index(parts) * blocks_each, Left::kThreads,
            shared_bytes_for<T>(Left::kStages * max(Left::kStageEntries, Right::kStageEntries))};
  }

  HYBRID_KERNEL void operator()(Block& block) const {
    if constexpr (std::is_same_v<Updates, MergedParts>) {
      const unsigned number = unsigned(block.index());
      run(block, updates.template kernel_on_device<UpdateWindows<T>>(number / blocks_each),
          number % blocks_each);
    } else {
      run(block, updates, block.index());
    }
  }

 private:
  HYBRID_KERNEL void run(Block& block, const UpdateWindows<T>& update, Index index) const {
    const Lines<T> lines = update.lines_of(index, span);
    if (lines.count <= 0) return;
    const Matrix<const T> u = update.transforms[update.window_of(index)];
    lines.conjugate ? Left(block, lines).multiply(u) : Right(block, lines).multiply(u);
  }
};

template <class T, int kSize, class Updates>
inline constexpr bool kIsBrief<UpdateOnTensorCores<T, kSize, Updates>> = true;

// update_of(i) is one of the `parts` that `updates` holds.
template <class T, class Updates, class UpdateOf>
void update_on_tensor_cores(hybrid::Queue& queue, const Updates& updates, int parts,
                            UpdateOf update_of) {
  // Each block loads the transform, but one with many lines keeps more urgent work waiting. Only a
  // launch of many waves takes twice the usual span.
  constexpr int kUsualSpan = 128, kManyWaves = 4, kBlocksPerMultiprocessor = 2;
  constexpr int kStrip = StreamedLines<T, 64, true>::kLines;
  Index lines = 0, blocks_each = 0;
  int size = 0;
  for (int i = 0; i < parts; ++i)
    lines += update_of(i).line_count(), size = max(size, update_of(i).largest_window());
  const int blocks =
      kBlocksPerMultiprocessor * static_cast<StreamQueue&>(queue).limits().max_resident;
  const Index share = round_up(lines / blocks + 1, kStrip);
  const int span = share > kManyWaves * kUsualSpan ? 2 * kUsualSpan : int(min(share, kUsualSpan));
  for (int i = 0; i < parts; ++i) blocks_each = max(blocks_each, update_of(i).block_count(span));

  const auto run = [&](const auto& kernel) { run_kernel(queue, kernel.grid(parts), kernel); };
  if (size <= 64) {
    run(UpdateOnTensorCores<T, 64, Updates>{updates, span, int(blocks_each)});
  } else {
    run(UpdateOnTensorCores<T, 96, Updates>{updates, span, int(blocks_each)});
  }
}

template <class T>
bool updates_on_tensor_cores(hybrid::Queue& queue) {
  return has_fast_tensor_cores<UpdateOnTensorCores<T, 64, UpdateWindows<T>>>(queue);
}

}  // namespace gpu

template <class T>
void run_kernel(Queue& queue, const Grid& grid, const UpdateWindows<T>& update) {
  if (!gpu::updates_on_tensor_cores<T>(queue))
    return run_kernel<UpdateWindows<T>>(queue, grid, update);
  gpu::update_on_tensor_cores<T>(queue, update, 1, [&](int) -> auto& { return update; });
}

template <class T>
void run_kernel(Queue& queue, const Grid& grid, const Merged<UpdateWindows<T>>& merged) {
  if (!gpu::updates_on_tensor_cores<T>(queue))
    return run_kernel<Merged<UpdateWindows<T>>>(queue, grid, merged);
  gpu::update_on_tensor_cores<T>(queue, merged.parts, merged.parts.count, [&](int part) -> auto& {
    return merged.parts.template kernel_on_host<UpdateWindows<T>>(part);
  });
}

}  // namespace hybrid
