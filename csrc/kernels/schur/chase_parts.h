// The parts of one step of a chain of bulges through a diagonal window in shared memory.
//
// A step multiplies the window from both sides by a reflector for each bulge. Its parts share no
// entry, so it takes one barrier:
//
//   ┌─────────────────────┐
//   │    s  s  s          │    d   a bulge's diagonal tile, which also gives its next reflector
//   │    d  t  t  s  s  s │    t   a 3×3 tile in one bulge's rows and another's columns
//   │       d  t  s  s  s │    s   the strips: lines that meet one reflector
//   │          d  s  s  s │
//   └─────────────────────┘    and the transform, whose rows meet all the reflectors.
//
// All of that moves down by a row in each step. What stays in a part then stays in its registers,
// from its construction until store(). A part that is not `present` does nothing.
#pragma once

#include "kernels/schur/qr_policy.h"

namespace hybrid {

// Rows from one bulge of a chain to the next.
inline constexpr int kBulgeSpacing = 3;
inline constexpr int kMostBulges = 16;
// Rows and columns of zeros around the window let tiles that overhang it go as the others do.
inline constexpr int kChaseMargin = 2;

// A bulge at row k is next reflected in rows k to k + 2. One above the window's first row has yet
// to enter the matrix, and one on its last row has left.
template <class T>
struct ChainInWindow {
  struct alignas(16) Slot {
    Reflector3<T> from_right;
  };
  // So far above the window that it never gets there.
  static constexpr int kNowhere = -1000;
  int size, bulges, leading_row, steps;
  Tile<T> h, u;
  Slot* slots;
  ShiftPair<Real<T>>* shifts;

  HYBRID_KERNEL int row_of(int bulge, int step) const {
    return leading_row + step - kBulgeSpacing * bulge;
  }
  HYBRID_KERNEL bool holds(int line) const { return unsigned(line) < unsigned(size); }
  HYBRID_KERNEL bool is_inside(int row) const { return unsigned(row) < unsigned(size - 1); }
  // As it applies from the right. A bulge that is not inside has the identity.
  HYBRID_KERNEL Reflector3<T>& reflector(int bulge, int step) const {
    return slots[bulge + (step & 1) * kMostBulges].from_right;
  }
};

// Three rows and columns of the window, which move along a diagonal.
template <class T>
struct MovingTile {
  int row, col;
  T* corner;
  T x[3][3];

  HYBRID_KERNEL MovingTile(const ChainInWindow<T>& chain, int i, int j)
      : row(i), col(j), corner(&chain.h(i, j)) {}

  // Calls visit(register, place) for the first two columns of the first kRows rows.
  template <int kRows, class Visit>
  HYBRID_KERNEL void each_kept(const ChainInWindow<T>& chain, Visit visit) {
    HYBRID_UNROLL
    for (int e = 0; e < 2 * kRows; ++e) {
      if (chain.holds(row + e / 2) && chain.holds(col + e % 2))
        visit(x[e / 2][e % 2], corner[e / 2 + e % 2 * chain.h.stride]);
    }
  }
  template <int kRows>
  HYBRID_KERNEL void load(const ChainInWindow<T>& chain) {
    HYBRID_UNROLL
    for (int e = 0; e < 9; ++e) x[e / 3][e % 3] = T(0);
    each_kept<kRows>(chain, [](T& kept, T place) { kept = place; });
  }
  template <int kRows>
  HYBRID_KERNEL void store(const ChainInWindow<T>& chain) {
    each_kept<kRows>(chain, [](T kept, T& place) { place = kept; });
  }

  HYBRID_KERNEL void reflect(Reflector3<T> of_rows, Reflector3<T> of_columns) {
    HYBRID_UNROLL
    for (int i = 0; i < 3; ++i) of_columns.apply_from_left(x[i][0], x[i][1], x[i][2]);
    HYBRID_UNROLL
    for (int j = 0; j < 3; ++j) of_rows.conjugated().apply_from_left(x[0][j], x[1][j], x[2][j]);
  }
  HYBRID_KERNEL void move(int stride) {
    ++row, ++col, corner += stride + 1;
    x[0][0] = x[1][1], x[0][1] = x[1][2], x[1][0] = x[2][1], x[1][1] = x[2][2];
  }
};

template <class T>
class DiagonalPart {
 public:
  HYBRID_KERNEL DiagonalPart(const ChainInWindow<T>& chain, int bulge, int step,
                             bool present = true)
      : chain_(chain),
        bulge_(bulge),
        present_(present),
        tile_(chain, present ? chain.row_of(bulge, step) : chain.kNowhere,
              present ? chain.row_of(bulge, step) : chain.kNowhere) {
    tile_.template load<3>(chain);
    if (chain.holds(tile_.row) && chain.holds(tile_.row + 2)) tile_.corner[2] = T(0);
    r_ = present ? chain.reflector(bulge, step) : Reflector3<T>{T(0), T(0), T(0)};
  }
  HYBRID_KERNEL void store() { tile_.template store<3>(chain_); }

  // Makes the first step's reflector.
  HYBRID_KERNEL void start() {
    const int k = tile_.row;
    if (!chain_.is_inside(k)) return;
    Bulge<T> left{T(0), T(0), T(0)};
    if (k > 0) {
      T* const column = tile_.corner - chain_.h.stride;
      left = {column[0], column[1], column[2]};
      column[1] = column[2] = T(0);
    }
    prepare(0, left);
  }

  // A step can take no less time than this does, so its usual way has no branch.
  HYBRID_KERNEL void step(int step) {
    const int stride = chain_.h.stride;
    auto& x = tile_.x;
    const bool gains = chain_.holds(tile_.col + 2);
    const T* const gained = tile_.corner + 2 * stride;
    HYBRID_UNROLL
    for (int i = 0; i < 3; ++i) x[i][2] = gains ? gained[i] : T(0);
    // Of the row below the tile, only the subdiagonal entry is not zero yet.
    const T below = gains ? gained[3] : T(0), fill = -conj(r_.tau * r_.v2) * below;
    tile_.reflect(r_, r_);
    HYBRID_UNROLL
    for (int j = 0; j < 3; ++j) {
      if (chain_.holds(tile_.row)) tile_.corner[j * stride] = x[0][j];
    }
    const Bulge<T> left{x[1][0], x[2][0], fill};
    tile_.move(stride);
    x[2][0] = fill * r_.v1, x[2][1] = multiply_add(fill, r_.v2, below);
    prepare(step + 1, left);
  }

 private:
  // Makes a step's reflector from the column left of the tile, which gets its final entries.
  HYBRID_KERNEL void prepare(int step, Bulge<T> left) {
    const int k = tile_.row;
    T* const column = tile_.corner - chain_.h.stride;
    const Real<T> tail = abs_squared(left.x1) + abs_squared(left.x2);
    T head = left.x0;
    Reflector3<T> r = make_reflector_in_range(head, left.x1, left.x2, abs_squared(head) + tail);
    const bool moves = step < chain_.steps && chain_.is_inside(k);
    if (present_ && !(moves && tail >= kNegligible<T>)) {
      r = moves ? renew(left) : Reflector3<T>{T(0), T(0), T(0)};
      head = left.x0;
      if (!moves && chain_.is_inside(k - 1)) column[1] = left.x1, column[2] = left.x2;
    }
    r_ = r.conjugated();
    if (present_) chain_.reflector(bulge_, step) = r_;
    if (chain_.is_inside(k - 1)) column[0] = head;
  }

  // A bulge starts at the top, and again wherever it may once it has faded: below a split, or in
  // rows so small that it underflows. Leaves the entry left of the tile in old.x0.
  HYBRID_KERNEL Reflector3<T> renew(Bulge<T>& old) const {
    const auto h = [&](int i, int j) { return j < 0 ? old.x0 : tile_.x[i][j]; };
    Bulge<T> bulge = double_shift_bulge<T>(h, 0, chain_.shifts[bulge_]);
    const bool starts = tile_.row == 0 || may_start_at(h, 0, bulge, abs1(old.x1) + abs1(old.x2));
    if (!starts) bulge = old;
    const Reflector3<T> r = make_reflector(bulge.x0, bulge.x1, bulge.x2);
    old.x0 = starts ? left_of_start(r, old.x0) : bulge.x0;
    return r;
  }

  const ChainInWindow<T>& chain_;
  const int bulge_;
  const bool present_;
  MovingTile<T> tile_;
  Reflector3<T> r_;
};

// In the rows of `bulge`, and the columns of one `ahead` of it.
template <class T>
class TilePart {
 public:
  HYBRID_KERNEL TilePart(const ChainInWindow<T>& chain, int bulge, int ahead, bool present)
      : chain_(chain),
        bulge_(bulge),
        ahead_(ahead),
        tile_(chain, present ? chain.row_of(bulge, 0) : chain.kNowhere, chain.row_of(ahead, 0)) {
    tile_.template load<2>(chain);
  }
  HYBRID_KERNEL void store() { tile_.template store<2>(chain_); }

  HYBRID_KERNEL void step(int step) {
    const int stride = chain_.h.stride;
    if (tile_.row >= -kChaseMargin && tile_.col < chain_.size) {
      auto& x = tile_.x;
      T* const corner = tile_.corner;
      HYBRID_UNROLL
      for (int e = 0; e < 9; ++e) {
        if (e / 3 == 2 || e % 3 == 2) x[e / 3][e % 3] = corner[e / 3 + e % 3 * stride];
      }
      tile_.reflect(chain_.reflector(bulge_, step), chain_.reflector(ahead_, step));
      HYBRID_UNROLL
      for (int e = 0; e < 9; ++e) {
        if (e / 3 == 0 || e % 3 == 0) corner[e / 3 + e % 3 * stride] = x[e / 3][e % 3];
      }
    }
    tile_.move(stride);
  }

 private:
  const ChainInWindow<T>& chain_;
  const int bulge_, ahead_;
  MovingTile<T> tile_;
};

// One place in a bulge's team. Line j is column j until the chain reaches it, and from then on the
// row that the chain has just left. Most moves have no more lines than a team has places.
template <class T>
class StripPart {
 public:
  HYBRID_KERNEL StripPart(const ChainInWindow<T>& chain, int bulge, int place, int team,
                          bool present)
      : chain_(chain),
        bulge_(bulge),
        team_(team),
        length_(kBulgeSpacing * chain.bulges),
        line_(length_ + place),
        row_(present ? chain.row_of(bulge, 0) : chain.kNowhere),
        has_more_(chain.row_of(-1, 0) < length_ ||
                  max(chain.size, chain.row_of(-1, chain.steps - 1)) > length_ + team) {}
  HYBRID_KERNEL void store() {}

  HYBRID_KERNEL void step(int step) const {
    const int k = row_ + step, chain_end = chain_.row_of(-1, step);
    if (!chain_.is_inside(k)) return;
    const Reflector3<T> r = chain_.reflector(bulge_, step);
    const auto reflect = [&](int j) {
      const bool is_row = j < chain_end;
      (is_row ? r : r.conjugated())
          .apply(&chain_.h(is_row ? j - length_ : k, is_row ? k : j), is_row ? chain_.h.stride : 1);
    };
    const int end = max(chain_.size, chain_end);
    if (line_ < end) reflect(line_);
    if (!has_more_) return;
    // Lines before the first are columns of a chain that enters.
    const int before = max(length_ - chain_end, 0);
    HYBRID_NO_UNROLL
    for (int l = line_ - length_;; l += team_) {
      const int j = l < before ? chain_end + l : length_ + team_ + l - before;
      if (j >= end) break;
      reflect(j);
    }
  }

 private:
  const ChainInWindow<T>& chain_;
  const int bulge_, team_, length_, line_, row_;
  const bool has_more_;
};

// A row of the transform, in the columns of a group of bulges. Each step takes a column from the
// group ahead, and leaves one for the group behind.
template <class T>
class TransformPart {
 public:
  static constexpr int kBulges = 4;

  HYBRID_KERNEL TransformPart(const ChainInWindow<T>& chain, int group, int row, bool present)
      : chain_(chain),
        last_(present ? (group + 1) * kBulges - 1 : kBulges - 1),
        col_(present ? chain.row_of(last_, 0) : chain.kNowhere),
        first_(&chain.u(row, col_)) {
    HYBRID_UNROLL
    for (int e = 0; e < kKept; ++e) x_[e] = T(col_ + e == row ? 1 : 0);
  }
  HYBRID_KERNEL void store() {
    HYBRID_UNROLL
    for (int e = 0; e < kKept; ++e) {
      if (chain_.holds(col_ + e)) first_[e * chain_.u.stride] = x_[e];
    }
  }

  HYBRID_KERNEL void step(int step) {
    x_[kKept] = chain_.holds(col_ + kKept) ? first_[kKept * chain_.u.stride] : T(0);
    HYBRID_UNROLL
    for (int e = 0; e < kBulges; ++e) {
      if (kIsComplex<T> && last_ - e >= chain_.bulges) continue;
      const Reflector3<T> r = chain_.reflector(last_ - e, step);
      r.apply_from_left(x_[3 * e], x_[3 * e + 1], x_[3 * e + 2]);
    }
    if (chain_.holds(col_)) *first_ = x_[0];
    HYBRID_UNROLL
    for (int e = 0; e < kKept; ++e) x_[e] = x_[e + 1];
    ++col_, first_ += chain_.u.stride;
  }

 private:
  static constexpr int kKept = kBulgeSpacing * kBulges - 1;
  const ChainInWindow<T>& chain_;
  const int last_;
  int col_;
  T* first_;
  T x_[kKept + 1];
};

}  // namespace hybrid
