// The first half of QZ on one pencil by one team: t becomes triangular, and the infinite
// eigenvalues that a gap sets apart go to the top.
#pragma once

#include "kernels/pencil/pencil.h"
#include "kernels/schur/swap_equation.h"

namespace hybrid {

// One member's q·(s − λ·t)·zᴴ. A q or z that is not wanted has no data.
template <class T>
struct PencilTiles {
  Tile<T> s, t, q, z;
  int n;
};

// The reflector H that gathers a line into its first entry: Hᴴ·x for a column x, or x·H for a row.
// It reads the line in place, so that must stay as it is while H is applied to others.
template <class T, bool kOfRow>
class LineReflector {
  using R = Real<T>;

 public:
  // The entries lie `step` apart, which may be negative.
  HYBRID_KERNEL LineReflector(T* x, int step, int size) : x_(x), step_(step), size_(size) {
    SquareSum<R> tail{};
    for (int i = 1; i < size; ++i) tail = tail + SquareSum<R>::of(x[i * step]);
    if (tail.root() < kNegligible<T>) return;
    h_ = make_reflection(entry(0), (tail + SquareSum<R>::of(x[0])).root());
  }

  // y ← y·H for a row, or y ← Hᴴ·y for a column.
  template <bool kToRow>
  HYBRID_KERNEL void apply(T* y, int step) const {
    if (h_.tau == T(0)) return;
    const auto inward = [](T value) { return kToRow ? value : conj(value); };
    T sum(0);
    for (int i = 1; i < size_; ++i) sum = multiply_add(inward(entry(i)), y[i * step], sum);
    const T move = -inward(h_.tau) * (y[0] + inward(h_.scale) * sum);
    const T factor = move * conj(inward(h_.scale));
    y[0] += move;
    for (int i = 1; i < size_; ++i)
      y[i * step] = multiply_add(factor, conj(inward(entry(i))), y[i * step]);
  }

  // Overwrites the line with what H makes of it, between two barriers.
  template <class Team>
  HYBRID_KERNEL void finish(Team& team) const {
    team.sync();
    if (team.thread() == 0 && h_.tau != T(0)) x_[0] = T(h_.beta);
    share_out(team, 1, size_, [&](int i) { x_[i * step_] = T(0); });
    team.sync();
  }

 private:
  HYBRID_KERNEL T entry(int i) const { return kOfRow ? conj(x_[i * step_]) : x_[i * step_]; }

  T* x_;
  int step_, size_;
  Reflection<T> h_{0, T(0), T(0)};
};

template <class T, class Team>
class SmallStaircase {
  using R = Real<T>;
  // Each step is a whole factorization. QZ's own test takes what a longer chain leaves.
  static constexpr int kMostSteps = 128;

 public:
  // The pencil is triangular outside the rows and columns from `begin` to `end`.
  HYBRID_KERNEL SmallStaircase(Team& team, PencilTiles<T> pencil, int begin, int end)
      : team_(team), p_(pencil), begin_(begin), end_(end) {}

  // Returns the row where the finite eigenvalues begin.
  HYBRID_KERNEL int reduce(R norm_of_t) {
    InfinityRule<R> rule(p_.n, norm_of_t);
    for (int step = 0;; ++step) {
      HYBRID_NO_UNROLL
      for (int i = end_ - 1; i > begin_; --i) reduce_row(i);
      if (step == kMostSteps) return begin_;
      const int count = rule.take_step(end_ - begin_, [&](int j) {
        R squares = 0;
        for (int i = 0; i <= j; ++i) squares += abs_squared(p_.t(begin_ + i, begin_ + j));
        return squares;
      });
      if (count == 0) return begin_;
      deflate(count);
    }
  }

 private:
  // Brings the longest of the rows up to i there, and gathers it into t's diagonal.
  HYBRID_KERNEL void reduce_row(int i) {
    // Negated, so that of equal rows the last wins, and a triangle tends to stay as it is.
    Located<R> longest{-1, 0};
    share_out(team_, begin_, i + 1, [&](int row) {
      SquareSum<R> squares{};
      for (int j = begin_; j <= i; ++j) squares = squares + SquareSum<R>::of(p_.t(row, j));
      longest = FirstMaximum()(longest, Located<R>{squares.root(), -row});
    });
    const int pivot = int(-reduce_block(team_, longest, FirstMaximum()).index);
    share_out(team_, 0, p_.n, [&](int k) {
      exchange(p_.s(i, k), p_.s(pivot, k));
      exchange(p_.t(i, k), p_.t(pivot, k));
      if (p_.q.data) exchange(p_.q(k, i), p_.q(k, pivot));
    });
    team_.sync();

    const LineReflector<T, true> h(&p_.t(i, i), -p_.t.stride, i + 1 - begin_);
    share_out(team_, 0, p_.n, [&](int row) {
      if (row < i) h.template apply<true>(&p_.t(row, i), -p_.t.stride);
      if (row < end_) h.template apply<true>(&p_.s(row, i), -p_.s.stride);
      if (p_.z.data) h.template apply<true>(&p_.z(row, i), -p_.z.stride);
    });
    h.finish(team_);
  }

  // Takes t's first columns for zero, and makes those of s triangular.
  HYBRID_KERNEL void deflate(int count) {
    const int rest = begin_ + count;
    team_.sync();
    share_out(team_, begin_, rest, [&](int i) {
      for (int j = i; j < rest; ++j) p_.t(i, j) = T(0);
    });
    team_.sync();
    HYBRID_NO_UNROLL
    for (; begin_ < rest; ++begin_) {
      const LineReflector<T, false> h(&p_.s(begin_, begin_), 1, end_ - begin_);
      share_out(team_, 0, p_.n, [&](int k) {
        if (k > begin_) h.template apply<false>(&p_.s(begin_, k), 1);
        if (k >= rest) h.template apply<false>(&p_.t(begin_, k), 1);
        if (p_.q.data) h.template apply<true>(&p_.q(k, begin_), p_.q.stride);
      });
      h.finish(team_);
    }
  }

  Team& team_;
  const PencilTiles<T> p_;
  int begin_;
  const int end_;
};

}  // namespace hybrid
