// A block's threads as equal teams, each of which works on one column at a time. A team may be part
// of a warp or span several, so the same code serves short and long columns.
#pragma once

#include "kernels/common/block.h"

namespace hybrid {

// Part number `part` when a range is cut into `parts`.
HYBRID_INLINE Range share_of(Range range, Index part, Index parts) {
  return range.piece(part, ceil_div(range.size(), parts));
}
template <class Block>
HYBRID_KERNEL Range share_of(Range range, Block& block) {
  return share_of(range, block.index(), block.count());
}

// For a kernel whose blocks share out columns that are independent of one another.
inline Grid column_grid(Index rows, Index cols) {
  constexpr Index kEntries = 8192;
  return {ceil_div(cols, max(kEntries / max(rows, 8), 1)), rows > kEntries ? 512 : 256};
}

// A plain sum of this many terms is off by a few ε even if they are all the same.
inline constexpr int kRunTerms = 128;

// As many rows' loads as a thread has registers for.
template <class T>
inline constexpr int kManyRows = sizeof(T) <= 8 ? 8 : 4;

// Moves `pending` into `sum`, but for what rounding drops, which stays for the next time.
template <class T>
HYBRID_INLINE void carry(T& pending, T& sum) {
  const T before = sum;
  sum += pending;
  pending -= sum - before;
}

template <class Block>
class ColumnTeams {
 public:
  // Teams are as large as `cols` columns leave room for, and wide enough for coalesced loads.
  HYBRID_KERNEL ColumnTeams(Block& block, Index rows, Index cols) : block_(block) {
    const int room = block.threads() / int(max(min(cols, block.threads()), 1));
    const int coalesced = int(min(rows / 16, Block::kLanes));
    const int largest_divisor = block.threads() & -block.threads();
    const int most = min(int(min(rows, max(room, coalesced))), largest_divisor);
    log_size_ = exponent_of(float(max(most, 1)));
  }

  HYBRID_KERNEL int size() const { return 1 << log_size_; }
  HYBRID_KERNEL int member() const { return block_.thread() & (size() - 1); }
  HYBRID_KERNEL bool leads() const { return member() == 0; }

  // A stride for a tile in shared memory, at which neighbouring teams use different banks.
  HYBRID_KERNEL int tile_stride(int rows) const { return round_up(rows, 16) + size() % 16; }

  // Calls visit(j, mine) for every column. All threads make equally many calls, so that `visit` may
  // reduce. A team without a column gets a valid j, and `mine` is false.
  template <class Visit>
  HYBRID_KERNEL void for_each(Range cols, Visit visit) const {
    const int count = int(cols.size()), team = block_.thread() >> log_size_;
    HYBRID_NO_UNROLL
    for (int first = 0; first < count; first += block_.threads() >> log_size_) {
      visit(cols.begin + min(first + team, count - 1), first + team < count);
    }
  }

  // The same, but that warps without a column leave if no other waits for them.
  template <class Visit>
  HYBRID_KERNEL void for_each_busy(Range cols, Visit visit) const {
    const int count = int(cols.size()), team = block_.thread() >> log_size_;
    const int ahead = size() > Block::kLanes ? 0 : (block_.warp() * Block::kLanes) >> log_size_;
    HYBRID_NO_UNROLL
    for (int first = 0; first + ahead < count; first += block_.threads() >> log_size_) {
      visit(int(cols.begin) + min(first + team, count - 1), first + team < count);
    }
  }

  // A barrier for each team. Every thread of the block calls it.
  HYBRID_KERNEL void sync() const { size() > Block::kLanes ? block_.sync() : block_.sync_warp(); }

  // The same, and the team's combined value.
  template <class V, class Combine = Sum>
  HYBRID_KERNEL V reduce(V value, Combine combine = {}) const {
    block_.sync_warp();
    HYBRID_NO_UNROLL
    for (int mask = min(size(), Block::kLanes) / 2; mask > 0; mask /= 2) {
      value = combine(value, shuffle_xor(block_, value, mask));
    }
    if (size() <= Block::kLanes) return value;
    V* const of_warp = reinterpret_cast<V*>(block_.shared());
    if (block_.lane() == 0) of_warp[block_.warp()] = value;
    block_.sync();
    const int warps = size() / Block::kLanes, first = block_.warp() & -warps;
    value = of_warp[first];
    HYBRID_NO_UNROLL
    for (int warp = 1; warp < warps; ++warp) value = combine(value, of_warp[first + warp]);
    block_.sync();
    return value;
  }

  // Calls use(i, x[i], y[i]) for this member's rows, and stores in y[i] what it returns, if
  // anything. Rows that begin alike always go to the same members.
  template <int kRows = 4, class T, class Y, class Use>
  HYBRID_KERNEL void zip(const T* x, Y* y, Range rows, Use use) const {
    load_ahead<kRows>(x, y, rows, [&](bool inside, int i, T of_x, T of_y, Y* place) {
      if constexpr (std::is_void_v<decltype(use(i, of_x, of_y))>) {
        if (inside) use(i, of_x, of_y);
      } else {
        if (inside) *place = use(i, of_x, of_y);
      }
    });
  }
  template <class T, class Use>
  HYBRID_KERNEL void scan(const T* x, Range rows, Use use) const {
    zip(x, x, rows, [&](int i, T entry, T) { use(i, entry); });
  }

  // This member's part of a sum over any number of rows, from part(run) for runs of them. Like
  // terms all round one way, so the error of a plain sum grows in proportion to its length.
  template <class Part>
  HYBRID_KERNEL auto sum_by_runs(Range rows, Part part) const {
    const int end = int(rows.end), run = kRunTerms * size();
    if (end - int(rows.begin) <= run) return part(rows);
    decltype(part(rows)) sum = 0, pending = 0;
    HYBRID_NO_UNROLL
    for (int left = end - int(rows.begin); left > 0; left -= run) {
      pending += part(Range{end - left, end - max(left - run, 0)});
      carry(pending, sum);
    }
    return sum;
  }

  // This member's part of xᴴ·y, for columns of any length.
  template <class T>
  HYBRID_KERNEL T long_partial_dot(const T* x, const T* y, Range rows) const {
    return sum_by_runs(rows, [&](Range run) { return partial_dot(x, y, run); });
  }
  // The same by a plain sum, for columns of about the length of the matrix's shorter side.
  template <class T>
  HYBRID_KERNEL T partial_dot(const T* x, const T* y, Range rows) const {
    T sum = 0;
    load_ahead<kManyRows<T>>(x, y, rows, [&](bool, int, T of_x, T of_y, const T*) {
      sum = multiply_add(conj(of_x), of_y, sum);
    });
    return sum;
  }
  template <class T>
  HYBRID_KERNEL T sum(const T* x, Range rows) const {
    T sum = 0;
    scan(x, rows, [&](int, T entry) { sum += entry; });
    return reduce(sum);
  }
  template <class T>
  HYBRID_KERNEL Real<T> long_squared_norm(const T* x, Range rows) const {
    return reduce(sum_by_runs(rows, [&](Range run) { return partial_squares(x, run); }));
  }
  template <class T>
  HYBRID_KERNEL Real<T> squared_norm(const T* x, Range rows) const {
    return reduce(partial_squares(x, rows));
  }

 private:
  template <class T>
  HYBRID_KERNEL Real<T> partial_squares(const T* x, Range rows) const {
    Real<T> sum = 0;
    scan(x, rows, [&](int, T entry) { sum += abs_squared(entry); });
    return sum;
  }

  // Keeps the loads of several rows in flight. Rows past the end are not inside, and give zeros.
  template <int kRows, class T, class Y, class Use>
  HYBRID_KERNEL void load_ahead(const T* x, Y* y, Range rows, Use use) const {
    constexpr int kDepth = Block::kLanes == 1 ? 1 : kRows;
    const int end = int(rows.end), step = size();
    int first = int(rows.begin) + member();
    x += first, y += first;
    HYBRID_NO_UNROLL
    for (; first < end; first += kDepth * step, x += kDepth * step, y += kDepth * step) {
      const int left = end - first;
      T of_x[kDepth] = {}, of_y[kDepth] = {};
      HYBRID_UNROLL
      for (int u = 0; u < kDepth; ++u) {
        if (u == 0 || u * step < left) of_x[u] = x[u * step], of_y[u] = y[u * step];
      }
      HYBRID_UNROLL
      for (int u = 0; u < kDepth; ++u) {
        use(u == 0 || u * step < left, first + u * step, of_x[u], of_y[u], y + u * step);
      }
    }
  }

  Block& block_;
  int log_size_ = 0;
};

// The most entries that a tile with ColumnTeams::tile_stride has in a column.
HYBRID_INLINE constexpr Index padded_rows(Index rows) { return round_up(rows, 16) + 8; }

// No rows unless `wanted`: what a team that only keeps the others company works on.
HYBRID_INLINE Range only_if(bool wanted, Range rows) { return wanted ? rows : Range{}; }

}  // namespace hybrid
