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
  static constexpr int kLines = 16, kStages = kIsComplex<T> ? 3 : 4;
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
        column_(block.warp() * Product::kRows + g_),
        fetched_line_(kFromLeft ? block.thread() / kSize : block.thread() % kLines),
        fetched_entry_(kFromLeft ? block.thread() % kSize : block.thread() / kLines),
        from_(lines.data + offset(fetched_line_, fetched_entry_)),
        to_(lines.data + offset(t_, column_)) {}

  HYBRID_KERNEL void multiply(Matrix<const T> u) {
    load_transform(u);
    HYBRID_NO_UNROLL
    for (int strip = 0; strip < kStages - 1; ++strip) fetch(strip);
    find_runs();
    HYBRID_NO_UNROLL
    for (int strip = 0; strip * kLines < lines_.count; ++strip) {
      __pipeline_wait_prior(kStages - 2);
      block_.sync();
      Product products[kLines / 8];
      multiply(strip, products);
      fetch(strip + kStages - 1);
      store(strip, products);
    }
  }

 private:
  // The transform is banded, and smaller than kSize. Zeros are skipped in runs of this many steps.
  static constexpr int kSteps = kSize / 4, kRun = kIsComplex<T> ? 2 : 4;

  // A tile's lines are shuffled, so that a lane's results are in lines t and t + 4.
  HYBRID_KERNEL static int place_of(int line) {
    return (line & ~7) + (line & 3) * 2 + (line >> 2 & 1);
  }
  HYBRID_KERNEL T* stage(unsigned strip) const { return stages_ + strip % kStages * kStageEntries; }
  HYBRID_KERNEL Index offset(int line, int entry) const {
    return kFromLeft ? entry + line * lines_.line_stride : line + entry * lines_.entry_stride;
  }

  HYBRID_KERNEL void fetch(int strip) {
    constexpr int kAcross = kFromLeft ? kLines : kSize,
                  kAtOnce = kThreads / (kFromLeft ? kSize : kLines);
    const int count = lines_.count - strip * kLines;
    T* const to =
        stage(strip) + place_of(fetched_line_) * kLineStride + fetched_entry_ * kEntryStride;
    if (count > 0) {
      HYBRID_UNROLL
      for (int i = 0; i < kAcross; i += kAtOnce) {
        const int line = kFromLeft ? i : 0, entry = kFromLeft ? 0 : i;
        copy_or_clear(to + place_of(line) * kLineStride + entry * kEntryStride,
                      from_ + offset(line, entry),
                      fetched_line_ + line < count && fetched_entry_ + entry < lines_.size);
      }
    }
    __pipeline_commit();
    from_ += offset(kLines, 0);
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
  }

  // Right after the loads, the compiler would wait for each few of them in turn.
  HYBRID_KERNEL void find_runs() {
    HYBRID_UNROLL
    for (int run = 0; run < kSteps / kRun; ++run) {
      bool any = false;
      HYBRID_UNROLL
      for (int step = run * kRun; step < (run + 1) * kRun; ++step)
        any |= (factors_[step].upper != 0) | (factors_[step].lower != 0);
      runs_ |= (__any_sync(Block::kAllLanes, any) != 0) << run;
    }
  }

  HYBRID_KERNEL void multiply(int strip, Product* products) const {
    const T* const own = stage(strip) + g_ * kLineStride + t_ * kEntryStride;
    HYBRID_UNROLL
    for (int run = 0; run < kSteps / kRun; ++run) {
      if (!(runs_ >> run & 1)) continue;
      HYBRID_UNROLL
      for (int step = run * kRun; step < (run + 1) * kRun; ++step) {
        HYBRID_UNROLL
        for (int tile = 0; tile < kLines / 8; ++tile)
          products[tile].add(factors_[step], own[8 * tile * kLineStride + 4 * step * kEntryStride]);
      }
    }
  }

  HYBRID_KERNEL void store(int strip, const Product* products) {
    HYBRID_UNROLL
    for (int line = 0; line < kLines; line += 4) {
      HYBRID_UNROLL
      for (int entry = 0; entry < Product::kRows; entry += 8) {
        if (strip * kLines + t_ + line < lines_.count && column_ + entry < lines_.size)
          to_[offset(line, entry)] = products[line / 8](entry / 8, line / 4 % 2, kFromLeft);
      }
    }
    to_ += offset(kLines, 0);
  }

  Block& block_;
  const Lines<T> lines_;
  T* const stages_;
  const int g_, t_, column_;
  // The first entry that this thread copies of a strip, where the next strip has it, and where the
  // next strip's first result goes.
  const int fetched_line_, fetched_entry_;
  const T* from_;
  T* to_;
  typename Product::Left factors_[kSteps];
  unsigned runs_ = 0;
};

// `Updates` is an UpdateWindows or its merged parts. A block takes up to `span` lines.
template <class T, int kSize, class Updates>
struct UpdateOnTensorCores {
  using Left = StreamedLines<T, kSize, true>;
  using Right = StreamedLines<T, kSize, false>;
  // A larger bound than the block leaves registers for several on a multiprocessor.
  static constexpr int kThreads = kSize <= 64 ? 512 : 384;
  Updates updates;
  int span;

  HYBRID_KERNEL void operator()(Block& block) const {
    const unsigned number = unsigned(block.index());
    if constexpr (std::is_same_v<Updates, MergedParts>) {
      // The parts take turns, so the blocks that some have no lines for come last.
      run(block, updates.template kernel_on_device<UpdateWindows<T>>(number % updates.count),
          number / updates.count);
    } else {
      run(block, updates, number);
    }
  }

  // update_of(i) is one of the `parts` that `updates` holds.
  template <class UpdateOf>
  static void launch(StreamQueue& queue, const Updates& updates, int parts, UpdateOf update_of) {
    const auto total = [&](auto of_part) {
      Index sum = 0;
      for (int i = 0; i < parts; ++i) sum += of_part(update_of(i));
      return sum;
    };
    const auto blocks_for = [&](int span) {
      return total([&](auto& update) { return update.block_count(span); });
    };
    // Each block loads the transform, but one with many lines keeps more urgent work waiting.
    constexpr int kMostSpan = 128;
    // The blocks fill whole waves, as a last one with few of them takes as long as the others. Each
    // side of a window ends in a block that is about half empty.
    const Index lines = total([](auto& update) { return update.line_count(); });
    const Index lost = blocks_for(std::numeric_limits<int>::max() / 2) / 2;
    const Index wave = queue.limits().max_resident;
    const Index blocks = round_up(ceil_div(lines, kMostSpan) + lost, wave);
    int span = int(round_up(ceil_div(lines, blocks - lost), Left::kLines));
    while (span < kMostSpan && blocks_for(span) > blocks) span += Left::kLines;

    Index blocks_each = 0;
    for (int i = 0; i < parts; ++i) blocks_each = max(blocks_each, update_of(i).block_count(span));
    const Grid grid{
        parts * blocks_each, Left::kThreads,
        shared_bytes_for<T>(Left::kStages * max(Left::kStageEntries, Right::kStageEntries))};
    // Columns are updated after a chase, through which waiting blocks would keep others' work out.
    const bool is_brief = update_of(0).left.empty() || span <= 2 * Left::kLines;
    const UpdateOnTensorCores kernel{updates, span};
    queue.launch_entry(reinterpret_cast<const void*>(&entry<UpdateOnTensorCores>), grid,
                       grid.threads, &kernel, is_brief);
  }

 private:
  HYBRID_KERNEL void run(Block& block, const UpdateWindows<T>& update, int number) const {
    const auto [lines, u] = update.task_of(block, number, span);
    if (lines.count == 0) return;
    lines.conjugate ? Left(block, lines).multiply(u) : Right(block, lines).multiply(u);
  }
};

template <class T, class Updates, class UpdateOf>
void update_on_tensor_cores(hybrid::Queue& queue, const Updates& updates, int parts,
                            UpdateOf update_of) {
  int size = 0;
  for (int i = 0; i < parts; ++i) size = max(size, update_of(i).largest_window());
  const auto launch = size <= 64 ? UpdateOnTensorCores<T, 64, Updates>::template launch<UpdateOf>
                                 : UpdateOnTensorCores<T, 96, Updates>::template launch<UpdateOf>;
  launch(static_cast<StreamQueue&>(queue), updates, parts, update_of);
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
