// Pivots from the Gram matrix: Cholesky with diagonal pivoting takes the columns of AᴴA in the
// order in which pivoted QR takes those of A.
#pragma once

#include "kernels/qr/pivot.h"

namespace hybrid {

template <class T>
using Wide = std::conditional_t<kIsComplex<T>, Complex<double>, double>;

template <class T>
struct Widen {
  static constexpr int kThreads = 512;
  Matrix<const T> a;
  Matrix<Wide<T>> wide;

  Grid grid() const { return column_grid(a.rows, a.cols); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range cols = share_of({0, a.cols}, block);
    const ColumnTeams teams(block, a.rows, cols.size());
    teams.for_each(cols, [&](Index j, bool mine) {
      teams.scan(a.col(j).data, only_if(mine, {0, a.rows}),
                 [&](int i, T x) { wide(i, j) = from_parts<Wide<T>>(real(x), imag(x)); });
    });
  }
};
HYBRID_EXPORT_KERNEL(Widen)

// The next rows of the pivoted Cholesky factor; the caller subtracts factorᴴ·factor from `gram`.
// Persistent. Blocks share the columns, which stay where they are: `positions` says where they
// belong.
template <class T>
struct CholeskyPanel {
  static constexpr int kThreads = 512;
  using W = Wide<T>;
  // Squaring has cost half of the digits, so a squared norm is lost below this share of its start.
  static constexpr double kResolution = 1e-8;
  struct alignas(16) Norm {
    double remaining, lost_below;  // both squared
  };

  Matrix<const W> gram;  // its upper triangle
  const Label* labels;
  Index first;
  double negligible;  // stops at a pivot of at most this norm
  Matrix<W> factor;
  Norm* norms;
  int* positions;
  Candidate<double>* ballots;
  Index* found;  // gets the number of pivots so far

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range cols = share_of({0, gram.cols}, block);
    const ColumnTeams teams(block, factor.rows, cols.size());
    Election election(ballots, block.index(), block.count());
    // A lost norm stands for the most that it may be. If that wins, the next pivot is unknown.
    const auto nominate = [&](Index j, int place, Norm norm, Label label) {
      const double most = norm.remaining > norm.lost_below ? norm.remaining : norm.lost_below;
      election.nominate({true_norm(most, label), place, int(j)});
    };
    for (Index j = cols.begin + block.thread(); j < cols.end; j += block.threads()) {
      if (first == 0) {
        const double squares = real(gram(j, j));
        norms[j] = {squares, max(kResolution * squares, double(kNegligible<T>))};
        positions[j] = int(j);
      }
      if (positions[j] >= first) nominate(j, positions[j], norms[j], labels[j]);
    }

    Index c = 0;
    for (; c < factor.rows; ++c) {
      const Index k = first + c;
      const Candidate<double> pivot = election.decide(block, c == 0 ? 1 : teams.size());
      const Norm of_pivot = norms[pivot.column];
      const auto is_sound = [&] {
        return of_pivot.remaining > of_pivot.lost_below && pivot.norm > negligible;
      };
      teams.for_each(cols, [&](Index j, bool mine) {
        // All loads come first, so that their latencies overlap.
        const bool leads = mine && teams.leads(), is_above = j < pivot.column;
        const W stored = gram(min(j, pivot.column), max(j, pivot.column));
        const int old_place = leads ? positions[j] : 0;
        Norm norm = leads ? norms[j] : Norm{};
        const Label label = labels[j];
        const W known = teams.reduce(teams.partial_dot(factor.col(pivot.column).data,
                                                       factor.col(j).data, only_if(mine, {0, c})));
        if (!leads || !is_sound()) return;
        const double inverse = reciprocal_sqrt(of_pivot.remaining);
        const int place = positions[j] = pivot.moves(old_place, k);
        const W entry = place > k ? ((is_above ? conj(stored) : stored) - known) * inverse : W(0);
        factor(c, j) = entry;
        if (place <= k) return;
        norms[j].remaining = norm.remaining -= abs_squared(entry);
        nominate(j, place, norm, label);
      });
      if (!is_sound()) break;
    }
    if (block.index() == 0 && block.thread() == 0) *found = first + c;
  }
};
HYBRID_EXPORT_KERNEL(CholeskyPanel)

// For each column of a matrix of which `steps` are factored, finds the first step whose pivot it
// outweighed by more than rounding explains, or else `steps`.
template <class T>
struct CheckDominance {
  static constexpr int kThreads = 256;
  using R = Real<T>;
  Matrix<const T> a;
  const Label* labels;
  Index steps;
  const R* trailing;  // for the columns from `steps` on, the squared norms from that row on
  int* first_violation;

  Grid grid() const { return {ceil_div(a.cols, 8), kThreads}; }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Range cols = share_of({0, a.cols}, block);
    for (Index j = cols.begin + block.warp(); j < cols.end; j += block.warps()) {
      const Index end = min(j + 1, steps);
      R below = j < steps ? 0 : trailing[j - steps], above = 0;
      for (Index k = block.lane(); k < end; k += Block::kLanes) above += abs_squared(a(k, j));
      const R noise = kEpsilon<T> * std::sqrt(below + reduce_warp(block, above, Sum{}));
      const R slack = 1 + std::sqrt(kEpsilon<T>) / 2;

      int violation = int(steps);
      for (Index top = end - 1; top >= 0; top -= Block::kLanes) {
        const Index k = top - block.lane();
        const R squares = below + running_sum(block, k >= 0 ? abs_squared(a(k, j)) : 0);
        below = block.shuffle(squares, Block::kLanes - 1);
        if (k < 0) continue;
        const R pivot =
            times_power_of_two(std::fabs(real(a(k, k))), labels[k].exponent - labels[j].exponent);
        if (std::sqrt(squares) > pivot * slack + noise) violation = int(k);
      }
      violation = reduce_warp(block, violation, Minimum{});
      if (block.lane() == 0) first_violation[j] = violation;
    }
  }

 private:
  // The sum over this lane and those before it.
  template <class Block>
  HYBRID_KERNEL static R running_sum(Block& block, R value) {
    for (int distance = 1; distance < Block::kLanes; distance *= 2) {
      const R other = block.shuffle(value, max(block.lane() - distance, 0));
      if (block.lane() >= distance) value += other;
    }
    return value;
  }
};
HYBRID_EXPORT_KERNEL(CheckDominance)

}  // namespace hybrid
