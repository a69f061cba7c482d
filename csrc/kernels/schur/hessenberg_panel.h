// One panel of the Hessenberg reduction as a persistent kernel.
//
// Each block owns some rows: of the panel, of its factors, and of the trailing matrix in each
// column's matrix-vector product. Blocks exchange only sums over rows and the column itself, twice
// for each column.
#pragma once

#include "kernels/common/mailboxes.h"
#include "kernels/common/reflector.h"

namespace hybrid {

template <class T>
struct ReducePanel {
  static constexpr int kThreads = 1024;
  // Room for a row's partial products at an odd stride.
  static constexpr int kProducts = kThreads * 3 / 2;

  // The rows below the panel's first diagonal entry, and the columns from that entry on.
  Matrix<T> a;
  int width;
  // Out: [V | Y | W | scratch | tau], with Q = I − W·Vᴴ and Y = A·W.
  Matrix<T> factors;
  // Block i owns rows [i·rows_per_block − lead, …), which starts it on a whole cache line.
  int rows_per_block, lead;
  // Whether a block's factors and the current column lie in shared memory. If so, the column comes
  // by its mailboxes, and otherwise through `column`, of a.rows + width entries, and a barrier.
  bool fits_shared;
  T* column;
  Mailboxes<T> column_boxes;
  // Wᴴ times the column; and Vᴴ times its tail, then that one's two sums of squares.
  GridSums<T> projections, overlaps;
  // Column j's letters have this stamp plus j.
  std::uint32_t first_stamp;

  HYBRID_INLINE int factor_columns() const { return 3 * width + 1; }
  Index shared_bytes(bool with_factors) const {
    const Index fixed = shared_bytes_for<T>(kProducts) + 2 * shared_bytes_for<T>(width + 1) +
                        shared_bytes_for<Reflection<T>>(1);
    return fixed +
           with_factors * (shared_bytes_for<T>(odd_stride(rows_per_block) * factor_columns()) +
                           shared_bytes_for<T>(a.rows));
  }
  Grid grid() const {
    return {ceil_div(a.rows + lead, rows_per_block), kThreads, shared_bytes(fits_shared), true,
            fits_shared ? 0 : width};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const;
};

// One block's part of ReducePanel. A column's time is mostly that of instructions which wait for
// one another, so whatever is the same for all columns is found beforehand.
template <class T, class Block, bool kFitsShared>
class PanelRows {
  using R = Real<T>;

 public:
  HYBRID_KERNEL PanelRows(const ReducePanel<T>& kernel, Block& block)
      : k_(kernel), block_(block), teams_{block}, height_(int(kernel.a.rows)) {
    const int origin = int(block.index()) * k_.rows_per_block - k_.lead;
    first_ = max(origin, 0);
    rows_ = min(origin + k_.rows_per_block, height_) - first_;
    SharedMemory shared(block);
    products_ = shared.take<T>(ReducePanel<T>::kProducts);
    reflection_ = shared.take<Reflection<T>>(1);
    sums_ = shared.take<T>(k_.width + 1);
    heads_ = shared.take<T>(k_.width + 1);
    x_ = kFitsShared ? shared.take<T>(height_) : k_.column;
    own_ = kFitsShared ? Tile<T>{shared.take<T>(0), odd_stride(k_.rows_per_block)}
                       : Tile<T>{&k_.factors(first_, 0), int(k_.factors.stride)};
  }

  HYBRID_KERNEL void reduce() {
    for (int r = block_.thread(); r < rows_; r += block_.threads()) b(r) = k_.a(first_ + r, 0);
    const Share share = own_share();
    HYBRID_NO_UNROLL
    for (int j = 0; j < k_.width; ++j) {
      update_from_left(j);
      exchange_column(j);
      if (block_.thread() == block_.threads() - 1) *reflection_ = reflection_of(j);
      extend_factors(j, share);
    }
    if (!kFitsShared) return;
    block_.sync();
    teams_.each(0, 3 * k_.width, [&](int l, bool exists) {
      teams_.template share<1>(0, exists ? rows_ : 0,
                               [&](int r) { k_.factors(first_ + r, l) = own_(r, l); });
    });
  }

 private:
  // The product takes `chunk` rows at a time, each in `parts` parts. A thread has the columns
  // part, part + parts, … of one row, which are `count`.
  struct Share {
    int chunk, parts, row, part, count;
  };

  HYBRID_KERNEL Share own_share() const {
    const int chunk = min(k_.rows_per_block, block_.threads());
    // Where the product can spare a warp, that one finds the reflection meanwhile.
    const int spare = 16 * chunk <= block_.threads() && block_.warps() > 1 ? Block::kLanes : 0;
    const int parts = min((block_.threads() - spare) / chunk, ceil_div(height_, kLoads));
    const int part = block_.thread() / chunk;
    return {chunk, parts, block_.thread() % chunk, part, ceil_div(height_ - part, parts)};
  }

  HYBRID_KERNEL T& v(int r, int l) const { return own_(r, l); }
  HYBRID_KERNEL T& y(int r, int l) const { return own_(r, k_.width + l); }
  HYBRID_KERNEL T& w(int r, int l) const { return own_(r, 2 * k_.width + l); }
  // The column that is being reduced.
  HYBRID_KERNEL T& b(int r) const { return own_(r, 3 * k_.width); }
  HYBRID_KERNEL std::uint32_t stamp(int j) const { return k_.first_stamp + j; }
  HYBRID_KERNEL bool posts_column() const { return kFitsShared && block_.count() > 1; }

  // Entry i is of row j of V if i < j, and otherwise of the column.
  HYBRID_KERNEL void publish(int i, int j, T entry) const {
    if (posts_column()) return k_.column_boxes.post(block_, i, stamp(j), entry);
    kFitsShared ? take(i, j, entry) : void(k_.column[i > j ? i : height_ + i] = entry);
    if (!kFitsShared && i <= j) k_.column[i] = T(0);
  }
  HYBRID_KERNEL void take(int i, int j, T entry) const {
    if (i <= j) heads_[i] = entry;
    x_[i] = i > j ? entry : T(0);
  }

  // b −= V·(Wᴴ·b), of which the rows from j on go to the other blocks.
  HYBRID_KERNEL void update_from_left(int j) {
    block_.sync();
    k_.projections.post(block_, j, stamp(j), sums_, 0, rows_,
                        [&](int l, int r) { return conj(w(r, l)) * b(r); });
    block_.sync();
    k_.projections.collect(block_, j, stamp(j), sums_);
    block_.sync();
    teams_.each(0, rows_, [&](int r, bool exists) {
      T sum(0);
      teams_.template share<2>(0, exists ? j : 0,
                               [&](int l) { sum = multiply_add(v(r, l), sums_[l], sum); });
      teams_.add(sum);
      if (!exists || teams_.place() != 0) return;
      const T entry = b(r) -= sum;
      if (first_ + r >= j) publish(first_ + r, j, entry);
    });
    block_.sync();
  }

  // Gives heads_ row j of V and the column's entry in it, x_ the column's tail, and sums_ the
  // overlaps.
  HYBRID_KERNEL void exchange_column(int j) {
    const int from_last = block_.threads() - 1 - block_.thread();
    if (unsigned(j - first_) < unsigned(rows_)) {
      HYBRID_NO_UNROLL
      for (int l = from_last; l < j; l += block_.threads()) publish(l, j, v(j - first_, l));
    }
    k_.overlaps.post(block_, j + 2, stamp(j), sums_, max(j + 1 - first_, 0), rows_,
                     [&](int l, int r) {
                       const T entry = b(r);
                       if (l < j) return conj(v(r, l)) * entry;
                       const SquareSum<R> square = SquareSum<R>::of(entry);
                       return T(l == j ? square.plain : square.lifted);
                     });
    kFitsShared ? block_.sync() : block_.sync_grid();
    HYBRID_NO_UNROLL
    for (int r = from_last; r < rows_; r += block_.threads())
      k_.a(first_ + r, j) = first_ + r > j ? T(0) : b(r);
    if (posts_column()) {
      k_.column_boxes.receive(block_, from_last, height_, block_.threads(), stamp(j),
                              [&](int i, T entry) { take(i, j, entry); });
    }
    HYBRID_NO_UNROLL
    for (int l = from_last; !kFitsShared && l <= j; l += block_.threads())
      heads_[l] = k_.column[height_ + l];
    k_.overlaps.collect(block_, j + 2, stamp(j), sums_);
    block_.sync();
  }

  HYBRID_KERNEL Reflection<T> reflection_of(int j) const {
    T head = heads_[j];
    const SquareSum<R> tail{real(sums_[j]), real(sums_[j + 1])};
    if (tail.plain >= kNegligible<R> / kEpsilon<R>) {
      const Reflector3<T> r =
          make_reflector_in_range(head, T(1), T(0), tail.plain + abs_squared(head));
      return {real(head), r.tau, r.v1};
    }
    return tail.root() < kNegligible<T>
               ? reflect_alone(head)
               : make_reflection(head, (tail + SquareSum<R>::of(head)).root());
  }

  // A thread's share of the product of one row of the trailing matrix with x_.
  HYBRID_KERNEL T multiply_row(int row, int j, Share share) const {
    // Going back and forth starts each product on the columns that are still in the cache.
    const int step = j % 2 == 0 ? share.parts : -share.parts;
    int column = share.part + (j % 2 == 0 ? 0 : (share.count - 1) * share.parts);
    const T* entry = &k_.a(row, column + 1);
    const Index entry_step = step * k_.a.stride;
    T sum(0);
    const auto add = [&](auto exists) {
      T entries[kLoads];
      HYBRID_UNROLL
      for (int i = 0; i < kLoads; ++i, entry += entry_step) entries[i] = exists(i) ? *entry : T(0);
      HYBRID_UNROLL
      for (int i = 0; i < kLoads; ++i, column += step) {
        if (exists(i)) sum = multiply_add(entries[i], x_[column], sum);
      }
    };
    int left = share.count;
    HYBRID_NO_UNROLL
    for (; left >= kLoads; left -= kLoads) add([](int) { return true; });
    if (left > 0) add([&](int i) { return i < left; });
    return sum;
  }

  // Adds column j to V, W and Y, and starts the next column with the update from the right.
  HYBRID_KERNEL void extend_factors(int j, Share share) {
    const int stride = odd_stride(share.parts);
    HYBRID_NO_UNROLL
    for (int start = 0; start < rows_; start += share.chunk) {
      const int end = min(start + share.chunk, rows_), own = start + share.row;
      if (start > 0) block_.sync();
      if (own < end && share.part < share.parts) {
        // The next column waits where Y's is to go, and its load overlaps the product's.
        const T next = share.part == 0 ? k_.a(first_ + own, j + 1) : T(0);
        products_[share.row * stride + share.part] = multiply_row(first_ + own, j, share);
        if (share.part == 0) y(own, j) = next;
      }
      block_.sync();
      teams_.each(start, end, [&](int r, bool exists) {
        finish_row(r, exists, j, products_ + (r - start) * stride, share.parts);
      });
    }
  }

  HYBRID_KERNEL void finish_row(int r, bool exists, int j, const T* products, int parts) {
    const Reflection<T> reflection = *reflection_;
    T a_v(0), w_v(0), from_right(0);
    teams_.template share<4>(0, exists ? parts : 0, [&](int i) { a_v += products[i]; });
    a_v *= reflection.scale;
    teams_.template share<2>(0, exists ? j : 0, [&](int l) {
      const T of_head = conj(heads_[l]);
      const T overlap = multiply_add(reflection.scale, sums_[l], of_head);
      a_v = multiply_add(-y(r, l), overlap, a_v);
      w_v = multiply_add(w(r, l), overlap, w_v);
      from_right = multiply_add(y(r, l), of_head, from_right);
    });
    teams_.add(a_v, w_v, from_right);
    if (!exists || teams_.place() != 0) return;

    const int row = first_ + r;
    const T next = y(r, j), y_entry = reflection.tau * (next + a_v);
    const T v_entry = row < j ? T(0) : row == j ? T(1) : b(r) * reflection.scale;
    b(r) = next - from_right - y_entry;
    v(r, j) = v_entry;
    w(r, j) = reflection.tau * (v_entry - w_v);
    y(r, j) = y_entry;
    if (row != j) return;
    k_.factors(j, k_.factor_columns()) = reflection.tau;
    if (reflection.tau != T(0)) k_.a(j, j) = T(reflection.beta);
  }

  static constexpr int kLoads = sizeof(T) > 8 ? 4 : 8;
  const ReducePanel<T>& k_;
  Block& block_;
  const LaneTeams<Block> teams_;
  const int height_;
  int first_, rows_;
  Tile<T> own_;
  T *products_, *sums_, *heads_, *x_;
  Reflection<T>* reflection_;
};

template <class T>
template <class Block>
HYBRID_KERNEL void ReducePanel<T>::operator()(Block& block) const {
  fits_shared ? PanelRows<T, Block, true>(*this, block).reduce()
              : PanelRows<T, Block, false>(*this, block).reduce();
}
HYBRID_EXPORT_MERGING_KERNEL(ReducePanel)

}  // namespace hybrid
