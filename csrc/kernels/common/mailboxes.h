// Values that the blocks of a persistent kernel hand to each other without a barrier.
//
// Every 32 bits of a value travel in one word with a stamp, so a reader can tell when they have
// come. That is one trip through device memory, where a barrier and a load are three.
#pragma once

#include "kernels/common/lane_teams.h"

namespace hybrid {

// The boxes start as zeros, and each use of one has a new stamp, which is not zero. A box may be
// used again once its readers have answered through another. A block calls sync() between what it
// posts and what it waits for.
template <class T>
struct Mailboxes {
  static constexpr int kWords = sizeof(T) / 4;
  // A row for each box, and kWords columns.
  Tile<std::uint64_t> words;

  template <class Block>
  HYBRID_KERNEL void post(Block& block, int box, std::uint32_t stamp, T value) const {
    std::uint32_t bits[kWords];
    __builtin_memcpy(bits, &value, sizeof value);
    HYBRID_UNROLL
    for (int w = 0; w < kWords; ++w)
      block.store_relaxed(&words(box, w), std::uint64_t(stamp) << 32 | bits[w]);
  }

  // Calls take(i, value) for the boxes i = first, first + spacing, … before `end`, in that order.
  template <class Block, class Take>
  HYBRID_KERNEL void receive(Block& block, int first, int end, int spacing, std::uint32_t stamp,
                             Take take) const {
    constexpr int kAtOnce = kWords > 2 ? 2 : 4;
    HYBRID_NO_UNROLL
    for (; first < end; first += kAtOnce * spacing) {
      std::uint64_t found[kAtOnce][kWords];
      std::uint32_t stale;
      do {
        stale = 0;
        HYBRID_UNROLL
        for (int e = 0; e < kAtOnce * kWords; ++e) {
          const int box = first + e / kWords * spacing;
          found[e / kWords][e % kWords] =
              box < end ? block.load_relaxed(&words(box, e % kWords)) : std::uint64_t(stamp) << 32;
        }
        HYBRID_UNROLL
        for (int e = 0; e < kAtOnce * kWords; ++e)
          stale |= std::uint32_t(found[e / kWords][e % kWords] >> 32) ^ stamp;
      } while (stale);
      HYBRID_UNROLL
      for (int l = 0; l < kAtOnce; ++l) {
        if (first + l * spacing < end) take(first + l * spacing, value_of(found[l]));
      }
    }
  }

 private:
  HYBRID_KERNEL static T value_of(const std::uint64_t (&letter)[kWords]) {
    std::uint32_t bits[kWords];
    HYBRID_UNROLL
    for (int w = 0; w < kWords; ++w) bits[w] = std::uint32_t(letter[w]);
    T value;
    __builtin_memcpy(&value, bits, sizeof value);
    return value;
  }
};

// Sums over the blocks of a grid, in a fixed order. Every block gets all the totals.
template <class T>
struct GridSums {
  // With more letters to read, it is quicker for one block to add each sum and pass it on.
  static constexpr int kMostLetters = 2200;
  Mailboxes<T> boxes;

  static Index boxes_for(Index sums, Index blocks) { return sums * (blocks + 1); }

  // Posts this block's sum of term(l, i) over [begin, end), for each l < count. A lone block needs
  // no letters.
  template <class Block, class Term>
  HYBRID_KERNEL void post(Block& block, int count, std::uint32_t stamp, T* totals, int begin,
                          int end, Term term) const {
    const int blocks = int(block.count());
    const LaneTeams<Block> teams{block};
    teams.each(0, count, [&](int l, bool exists) {
      T sum(0);
      teams.template share<1>(begin, exists ? end : 0, [&](int i) { sum += term(l, i); });
      teams.add(sum);
      if (!exists || teams.place() != 0) return;
      blocks == 1 ? void(totals[l] = sum)
                  : boxes.post(block, count + l * blocks + int(block.index()), stamp, sum);
    });
  }

  // Between barriers of the block.
  template <class Block>
  HYBRID_KERNEL void collect(Block& block, int count, std::uint32_t stamp, T* totals) const {
    const int blocks = int(block.count()), own = int(block.index());
    if (blocks == 1) return;
    const bool relays = count * blocks > kMostLetters;
    const LaneTeams<Block> teams{block};
    const int tasks = !relays           ? count
                      : count <= blocks ? own < count
                                        : ceil_div(count - own, blocks);
    teams.each(0, tasks, [&](int task, bool exists) {
      const int l = relays ? own + task * blocks : task, first = count + l * blocks;
      T sum(0);
      boxes.receive(block, first + teams.place(), exists ? first + blocks : 0, teams.kSize, stamp,
                    [&](int, T part) { sum += part; });
      block.sync_warp();
      teams.add(sum);
      if (!exists || teams.place() != 0) return;
      relays ? boxes.post(block, l, stamp, sum) : void(totals[l] = sum);
    });
    if (!relays) return;
    block.sync();
    boxes.receive(block, block.thread(), count, block.threads(), stamp,
                  [&](int l, T total) { totals[l] = total; });
  }
};

}  // namespace hybrid
