// Chases chains of 3×3 bulges through diagonal windows of a Hessenberg matrix, a block per window.
#pragma once

#include "kernels/common/francis.h"

namespace hybrid {

// Rows from one bulge of a chain to the next.
inline constexpr int kBulgeSpacing = 3;

// One chain's move. A bulge at row k is next reflected in rows k to k + 2. Rows count from the
// window's first: a bulge above it has yet to enter the matrix, and one on its last row has left.
struct ChainMove {
  std::int32_t begin;
  std::int32_t first_shift_pair;
  std::uint8_t size, bulges, leading_row, steps;
};

template <class T>
struct ChaseChains {
  static constexpr int kThreads = 512;
  static constexpr int kMostMoves = 64;
  Matrix<T> h;
  const ShiftPair<Real<T>>* shifts;
  // Out: the product of each window's reflectors, in the top left of one member.
  Batch<T> transforms;
  ChainMove moves[kMostMoves];

  static Index shared_bytes(int size, int bulges) {
    return 2 * shared_bytes_for<T>(odd_stride(size) * size) +
           shared_bytes_for<Reflector3<T>>(2 * bulges);
  }
  Grid grid() const {
    int size = 0, bulges = 0;
    for (Index i = 0; i < transforms.count; ++i)
      size = max(size, moves[i].size), bulges = max(bulges, moves[i].bulges);
    return {transforms.count, kThreads, shared_bytes(size, bulges)};
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const;
};

// One block's part of ChaseChains. In each step, a warp per bulge makes its reflector and applies
// it from the left, while another applies the one before to the transform. Then they share the
// application from the right.
template <class T, class Block>
class ChaseWindow {
  static constexpr int kLanes = Block::kLanes;

 public:
  HYBRID_KERNEL ChaseWindow(const ChaseChains<T>& kernel, Block& block)
      : block_(block),
        move_(kernel.moves[block.index()]),
        size_(move_.size),
        shifts_(kernel.shifts + move_.first_shift_pair) {
    SharedMemory shared(block);
    h_ = {shared.take<T>(odd_stride(size_) * size_), odd_stride(size_)};
    u_ = {shared.take<T>(odd_stride(size_) * size_), odd_stride(size_)};
    reflectors_ = shared.take<Reflector3<T>>(2 * move_.bulges);
  }

  HYBRID_KERNEL void chase(Matrix<T> window, Matrix<T> transform) {
    load(window);
    const int bulges = move_.bulges;
    for (int step = 0; step <= move_.steps; ++step) {
      block_.sync();
      for (int task = block_.warp(); task < 2 * bulges; task += block_.warps()) {
        if (task < bulges && step < move_.steps) reflect_from_left(task, step);
        if (task >= bulges && step > 0) accumulate(task - bulges, step - 1);
      }
      block_.sync();
      if (step == move_.steps) break;
      for (int task = block_.warp(); task < 2 * bulges; task += block_.warps()) {
        reflect_from_right(task < bulges ? task : task - bulges, step, task >= bulges);
      }
    }
    deflate_behind_chain();
    block_.sync();
    for (int j = block_.warp(); j < size_; j += block_.warps()) {
      for (int i = block_.lane(); i < size_; i += kLanes)
        window(i, j) = h_(i, j), transform(i, j) = u_(i, j);
    }
  }

 private:
  HYBRID_KERNEL int row_of(int bulge, int step) const {
    return move_.leading_row + step - kBulgeSpacing * bulge;
  }
  HYBRID_KERNEL bool is_inside(int row) const { return 0 <= row && row < size_ - 1; }
  HYBRID_KERNEL Reflector3<T>& reflector(int bulge, int step) const {
    return reflectors_[2 * bulge + step % 2];
  }

  HYBRID_KERNEL void load(Matrix<T> window) {
    constexpr int kLoads = 8;
    const int count = size_ * size_;
    for (int first = block_.thread(); first < count; first += kLoads * block_.threads()) {
      T entries[kLoads];
      HYBRID_UNROLL
      for (int l = 0; l < kLoads; ++l) {
        const int k = min(first + l * block_.threads(), count - 1);
        entries[l] = window(k % size_, k / size_);
      }
      HYBRID_UNROLL
      for (int l = 0; l < kLoads; ++l) {
        const int k = first + l * block_.threads(), i = k % size_, j = k / size_;
        if (k < count) h_(i, j) = entries[l], u_(i, j) = T(i == j ? 1 : 0);
      }
    }
  }

  // Applies r to the triples x[i·stride + (0, 1, 2)·along] for i = first, first + step, … below
  // end. Without a `third` line, r has order two.
  HYBRID_KERNEL static void reflect(Reflector3<T> r, T* x, int along, int stride, bool third,
                                    int first, int step, int end) {
    const int last = third ? 2 * along : along;
    // Two at a time, as the compiler cannot tell that one's stores leave the other's loads alone.
    for (int i = first; i < end; i += 2 * step) {
      const bool both = i + step < end;
      T* const p = x + i * stride;
      T* const q = both ? p + step * stride : p;
      T p0 = p[0], p1 = p[along], p2 = p[last], q0 = q[0], q1 = q[along], q2 = q[last];
      r.apply_from_left(p0, p1, p2);
      r.apply_from_left(q0, q1, q2);
      p[last] = p2, p[along] = p1, p[0] = p0;
      if (both) q[last] = q2, q[along] = q1, q[0] = q0;
    }
  }

  HYBRID_KERNEL void reflect_from_left(int bulge, int step) {
    const int k = row_of(bulge, step);
    if (!is_inside(k)) return;
    const bool third = k + 2 < size_;
    T x0(0), x1(0), x2(0);
    if (k > 0) x0 = h_(k, k - 1), x1 = h_(k + 1, k - 1), x2 = third ? h_(k + 2, k - 1) : T(0);
    // A bulge starts at the top, and again below each split, where it has collapsed.
    const bool starts = x0 == T(0) && x1 == T(0) && x2 == T(0);
    if (starts) bulge_column(h_, k, third, shifts_[bulge], x0, x1, x2);
    const Reflector3<T> r = make_reflector(x0, x1, x2);
    block_.sync_warp();
    reflect(r, &h_(k, 0), 1, h_.stride, third, k + block_.lane(), kLanes, size_);
    if (block_.lane() != 0) return;
    reflector(bulge, step) = r.conjugated();
    if (!starts) h_(k, k - 1) = x0, h_(k + 1, k - 1) = h_(k + 1 + third, k - 1) = T(0);
  }

  HYBRID_KERNEL void reflect_from_right(int bulge, int step, int half) {
    const int k = row_of(bulge, step);
    if (!is_inside(k)) return;
    reflect(reflector(bulge, step), &h_(0, k), h_.stride, 1, k + 2 < size_,
            half * kLanes + block_.lane(), 2 * kLanes, min(k + 4, size_));
  }

  HYBRID_KERNEL void accumulate(int bulge, int step) {
    const int k = row_of(bulge, step);
    if (!is_inside(k)) return;
    // Outside these rows, the three columns are still zero.
    const int first = max(row_of(bulge, 0), 0), end = min(k + 2 * bulge + 3, size_);
    reflect(reflector(bulge, step), &u_(0, k), u_.stride, 1, k + 2 < size_, first + block_.lane(),
            kLanes, end);
  }

  HYBRID_KERNEL void deflate_behind_chain() {
    const int end = min(row_of(move_.bulges - 1, move_.steps), size_);
    for (int k = 1 + block_.thread(); k < end; k += block_.threads()) {
      if (is_negligible_subdiagonal<T>(h_, k)) h_(k, k - 1) = T(0);
    }
  }

  Block& block_;
  const ChainMove move_;
  const int size_;
  const ShiftPair<Real<T>>* shifts_;
  Tile<T> h_, u_;
  Reflector3<T>* reflectors_;
};

template <class T>
template <class Block>
HYBRID_KERNEL void ChaseChains<T>::operator()(Block& block) const {
  const ChainMove move = moves[block.index()];
  const Range rows{move.begin, move.begin + move.size};
  ChaseWindow<T, Block>(*this, block).chase(h.block(rows, rows), transforms[block.index()]);
}
HYBRID_EXPORT_KERNEL(ChaseChains)

}  // namespace hybrid
