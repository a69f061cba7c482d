// A kernel that tries every operation of a Block. tests/runtime runs it in the built libraries.
#pragma once

#include "kernels/common/mailboxes.h"

namespace hybrid {

struct ProbeReport {
  int threads, last_thread;
  // How many threads saw each part of the dialect fail.
  int wrong_ids, wrong_shuffles, wrong_shared, wrong_grid_barrier, wrong_letters;
  int wrong_subnormals, wrong_math;
};

template <class T>
struct Probe {
  static constexpr int kThreads = 1024;
  ProbeReport* report;  // zero at first
  T* of_thread;         // a value for each thread in the grid
  int shared_values;    // at least one for each thread in a block
  int grid_rounds;      // zero unless the grid is persistent
  Real<T> subnormal;
  Mailboxes<T> boxes;  // one for each block

  static HYBRID_INLINE T label(Index i) { return from_parts<T>(i % 4093, i % 7); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const int id = int(block.index()) * block.threads() + block.thread();
    block.atomic_add(&report->threads, 1);
    block.atomic_max(&report->last_thread, id);
    const auto expect = [&](bool holds, int& failures) {
      if (!holds) block.atomic_add(&failures, 1);
    };
    expect(ids_agree(block), report->wrong_ids);
    expect(shuffles_work(block), report->wrong_shuffles);
    expect(shared_memory_works(block), report->wrong_shared);
    expect(grid_barrier_works(block, id), report->wrong_grid_barrier);
    expect(letters_arrive(block), report->wrong_letters);
    expect(subnormal * kLargest<T> > 0 && subnormal / 2 * kLargest<T> > 0,
           report->wrong_subnormals);
    // Under a branch that divides the warp, for which a compiler needs other library functions.
    if (block.lane() % 3 == 0) expect(math_works(block.thread() + 1), report->wrong_math);
  }

  HYBRID_KERNEL bool math_works(int i) const {
    const Real<T> x = i, tolerance = 4 * kEpsilon<T> * x;
    const int far = 2 * kMaxExponent<T> - 12 - i % 2;
    const T huge = times_power_of_two(T(x * kSmallestNormal<T>), far);
    return exponent_of(huge) == exponent_of(x) + exponent_of(kSmallestNormal<T>) + far &&
           times_power_of_two(huge, -far) == T(x * kSmallestNormal<T>) &&
           !is_finite(times_power_of_two(T(subnormal), 100 * far)) &&
           times_power_of_two(huge, -100 * far) == T(0) &&
           abs1(std::sqrt(x * x) - x) <= tolerance &&
           abs1(modulus(ComplexOf<T>(3 * x, 4 * x)) / 5 - x) <= tolerance;
  }

  template <class Block>
  HYBRID_KERNEL bool ids_agree(Block& block) const {
    return reduce_block(block, 1, Sum{}) == block.threads() &&
           block.thread() == block.warp() * Block::kLanes + block.lane() &&
           block.warps() * Block::kLanes == block.threads() && block.index() < block.count();
  }

  template <class Block>
  HYBRID_KERNEL bool shuffles_work(Block& block) const {
    const int first = block.thread() - block.lane(), last_lane = Block::kLanes - 1;
    const int next = (block.lane() + 1) % Block::kLanes;
    const T from_next = shuffle(block, label(block.thread()), next);
    const T from_opposite = shuffle_xor(block, label(block.thread()), last_lane);
    const Index wide = block.shuffle(Index(block.thread()) << 40, last_lane);
    return from_next == label(first + next) && from_opposite == label(block.thread() ^ last_lane) &&
           wide == Index(first + last_lane) << 40;
  }

  template <class Block>
  HYBRID_KERNEL bool shared_memory_works(Block& block) const {
    T* const values = SharedMemory(block).take<T>(shared_values);
    bool right = reinterpret_cast<std::uintptr_t>(values) % 16 == 0;
    for (int i = block.thread(); i < shared_values; i += block.threads()) {
      values[i] = label(i + block.index());
    }
    block.sync_warp();
    const int opposite = block.thread() ^ (Block::kLanes - 1);
    right &= values[opposite] == label(opposite + block.index());
    const auto all_arrived = [&] {
      for (int i = shared_values - 1 - block.thread(); i >= 0; i -= block.threads()) {
        if (values[i] != label(i + block.index())) return false;
      }
      return true;
    };
    if (Block::kWarpsMayPart && block.warp() % 2 == 1) {
      block.sync_apart();
      return right && all_arrived();
    }
    block.sync_apart();
    return all_arrived() && right;
  }

  template <class Block>
  HYBRID_KERNEL bool grid_barrier_works(Block& block, int id) const {
    const int opposite = int(block.count()) * block.threads() - 1 - id;
    bool right = true;
    for (int round = 0; round < grid_rounds; ++round) {
      of_thread[id] = label(id + round);
      block.sync_grid();
      right &= of_thread[opposite] == label(opposite + round);
      block.sync_grid();
    }
    return right;
  }

  template <class Block>
  HYBRID_KERNEL bool letters_arrive(Block& block) const {
    if (grid_rounds == 0) return true;
    const int own = int(block.index());
    if (block.thread() == 0) boxes.post(block, own, 1, label(own + 1));
    block.sync();
    bool right = true;
    boxes.receive(block, block.thread(), int(block.count()), block.threads(), 1,
                  [&](int box, T value) { right &= value == label(box + 1); });
    return right;
  }
};
HYBRID_EXPORT_KERNEL(Probe)

}  // namespace hybrid
