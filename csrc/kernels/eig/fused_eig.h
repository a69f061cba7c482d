// The whole of eig or schur for one small matrix by one team, with no word to the host. It takes
// the steps of the large solver, and calls that solver's kernels for all but the Schur
// decomposition.
#pragma once

#include "kernels/common/balance.h"
#include "kernels/eig/back_substitution.h"
#include "kernels/eig/eig_problem.h"
#include "kernels/eig/eig_results.h"
#include "kernels/eig/plain_substitution.h"
#include "kernels/eig/small_balance.h"
#include "kernels/eig/vector_repair.h"
#include "kernels/schur/schur_results.h"
#include "kernels/schur/small_schur.h"

namespace hybrid {

// The sizes, in entries, of the three parts of one matrix's working memory.
template <class T>
struct FusedLayout {
  int n, sides;

  HYBRID_INLINE FusedLayout(int order, int vector_sides) : n(order), sides(vector_sides) {}
  HYBRID_INLINE explicit FusedLayout(const FusedProblem<T>& problem)
      : n(int(problem.a.rows)), sides(problem.sides() + problem.wants_form()) {}
  // Odd, so that threads with a matrix each use different banks.
  HYBRID_INLINE int size(bool with_z = true) const {
    return odd_stride(small_size() + h_size() + (with_z ? z_size() : 0));
  }

  // Beyond SmallSchur's padding, h has rows for the vectors to lie below it, transposed.
  HYBRID_INLINE int h_stride() const { return odd_stride(n + 3); }
  HYBRID_INLINE int z_stride() const { return odd_stride(n); }
  HYBRID_INLINE int h_size() const { return h_stride() * (n + 1); }
  // With vectors on both sides, the first set needs a place beside z.
  HYBRID_INLINE int z_size() const { return sides == 0 ? 0 : z_stride() * (sides * n + 1); }
  // The noise, the residuals, the status, the order, the exponents and the degrees.
  HYBRID_INLINE int small_size() const {
    return int(ceil_div(sizeof(Noise<Real<T>>) + sides * n * sizeof(Real<T>) +
                            sizeof(BalanceStatus) + n * (2 * sizeof(int) + sizeof(Degree)),
                        sizeof(T)));
  }
};

template <class T, class Team>
class FusedEig {
  using R = Real<T>;
  using C = Complex<R>;

 public:
  HYBRID_KERNEL FusedEig(Team& team, const FusedProblem<T>& problem, Index member, T* small, T* h,
                         T* z)
      : team_(team), problem_(problem), member_(member), n_(int(problem.a.rows)) {
    const FusedLayout<T> layout(problem);
    h_ = {h, layout.h_stride()};
    z_ = {layout.sides == 0 ? nullptr : z, layout.z_stride()};
    noise_ = reinterpret_cast<Noise<R>*>(small);
    residuals_ = reinterpret_cast<R*>(noise_ + 1);
    balancing_.status = reinterpret_cast<BalanceStatus*>(residuals_ + layout.sides * n_);
    balancing_.order = reinterpret_cast<int*>(balancing_.status + 1);
    balancing_.exponents = balancing_.order + n_;
    degrees_ = reinterpret_cast<Degree*>(balancing_.exponents + n_);
  }

  // Calls between_phases() as often for every member, even if not `present`. False if it
  // leaves the matrix to the large solver, which only one over kLargestWithoutWindows can need.
  template <class Pause>
  HYBRID_KERNEL bool solve(bool present, Pause between_phases) {
    bool busy = present, declined = false;
    // The second pass, without balancing, is for vectors that balancing has spoiled.
    HYBRID_NO_UNROLL
    for (int pass = 0; pass < 2; ++pass) {
      const bool repairs = pass == 1;
      bool failed = busy && !load(problem_.balance && !repairs);
      busy = busy && !failed && (!repairs || find_spoiled_vectors());
      if (busy) {
        const SchurOutcome outcome = decompose(!repairs);
        failed = outcome != SchurOutcome::converged;
        declined = outcome == SchurOutcome::declined;
      }
      between_phases();
      if (problem_.wants_form()) {
        if (present) write_form(failed);
        break;
      }
      if (failed) write_nan();
      busy = busy && !failed;
      if (busy) write_results(repairs);
      busy = busy && balancing_.scaled && z_.data;
    }
    return !declined;
  }
  HYBRID_KERNEL bool solve() {
    return solve(true, [] {});
  }

 private:
  HYBRID_KERNEL SchurOutcome decompose(bool may_decline) {
    if (z_.data) each_entry(n_, n_ + 1, [&](int i, int j) { z_(i, j) = T(i == j ? 1 : 0); });
    return SmallSchur<T, Team>(team_, h_, z_, n_)
        .reduce(balancing_.active, problem_.most_sweeps, may_decline);
  }

  HYBRID_KERNEL void write_form(bool failed) {
    const Matrix<T> t = problem_.form[member_], z = problem_.schur_vectors[member_];
    const UnscaleForm<T> unscale{square(h_), balancing_.status, t, false};
    const T nan = from_parts<T>(kNaN<T>, kNaN<T>);
    each_entry(n_, n_, [&](int i, int j) {
      failed ? void(t(i, j) = nan) : unscale.at(i, j);
      if (!z.empty()) z(failed ? i : balancing_.order[i], j) = failed ? nan : z_(i, j);
    });
  }

  HYBRID_KERNEL void write_results(bool repairs) {
    if (!repairs) {
      const ReadEigenvalues<T> read{square(h_), balancing_.status, problem_.values[member_].data,
                                    nullptr};
      share_out(team_, 0, n_, [&](int j) { read.at(j); });
    }
    each_side([&](const VectorSet<T>& set) {
      if (set.left)
        each_entry(n_, n_, [&](int i, int j) { TakeAdjoint<T>{square(h_), square(z_)}.at(i, j); });
      if (repairs) {
        repair_vectors(set);
      } else {
        write_vectors(set);
      }
    });
  }

  HYBRID_KERNEL Matrix<T> square(Tile<T> tile) const { return {tile.data, n_, n_, tile.stride}; }

  // These three begin and end with all threads in step.
  template <class Visit>
  HYBRID_KERNEL void each_entry(int rows, int cols, Visit visit) {
    team_.sync();
    share_out(team_, 0, rows, [&](int i) {
      HYBRID_NO_UNROLL
      for (int j = 0; j < cols; ++j) visit(i, j);
    });
    team_.sync();
  }
  template <class Visit>
  HYBRID_KERNEL void each_index(Visit visit) {
    ThreadTeam alone;
    team_.sync();
    share_out(team_, 0, n_, [&](int i) { visit(alone, i); });
    team_.sync();
  }
  template <class Visit>
  HYBRID_KERNEL void each_side(Visit visit) {
    R* residuals = residuals_;
    HYBRID_NO_UNROLL
    for (int left = 0; left < 2; ++left) {
      const Matrix<C> vectors = (left ? problem_.left : problem_.right)[member_];
      if (vectors.empty()) continue;
      team_.sync();
      visit(VectorSet<T>{vectors, left == 1, problem_.values[member_].data, balancing_.status,
                         residuals});
      residuals += n_;
    }
    team_.sync();
  }

  // Writes the permuted, balanced and scaled matrix to h. False if it is not finite.
  HYBRID_KERNEL bool load(bool balanced) {
    const Matrix<const T> a = problem_.a[member_];
    BalanceStatus* const status = balancing_.status;
    each_index([&](ThreadTeam& alone, int i) { CountNonzeros<T>{a, degrees_}.at(alone, i); });
    IsolateEigenvalues<T>{
        a, balanced, degrees_, balancing_.order, balancing_.exponents, status}(team_);
    team_.sync();
    if (!status->finite) return false;
    const Range active = balancing_.active = {status->active_begin, status->active_end};
    const PermuteSymmetrically<T> permute{a, balancing_.order, square(h_)};
    each_entry(n_ + 2, n_ + 1,
               [&](int i, int j) { h_(i, j) = i < n_ && j < n_ ? permute.entry(i, j) : T(0); });

    balancing_.scaled =
        balanced && !problem_.wants_form() &&
        balance_small<T>(team_, {&h_(int(active.begin), int(active.begin)), h_.stride},
                         int(active.size()), balancing_.exponents + active.begin);

    const LazilyBalanced<T> whole{square(h_), balancing_.exponents};
    int largest = kExponentOfZero;
    each_entry(n_, n_, [&](int i, int j) { largest = max(largest, whole(i, j).exponent()); });
    largest = reduce_block(team_, largest, Maximum());
    R squares = 0;
    each_entry(n_, n_, [&](int i, int j) {
      squares += abs_squared(h_(i, j) = whole(i, j).over(-range_shift<T>(largest)));
    });
    squares = reduce_block(team_, squares, Sum());
    if (team_.thread() == 0) status->largest_exponent = largest, *noise_ = noise_of<T>(squares);
    team_.sync();
    return true;
  }

  // Entry i of vector j of the Schur form.
  HYBRID_KERNEL T& x(int i, int j) const { return h_(j + 3, i); }

  // Whether it amplified the noise.
  template <class V>
  HYBRID_KERNEL bool solve_vector(ThreadTeam& alone, int j, Noise<R> noise) const {
    const VectorView<T, V> vector{&x(0, j), h_.stride, 1};
    const int size = j + 1 + vector.kIsSplit;
    share_out(alone, 0, size, [&](int i) { vector.set(i, V(0)); });
    Substitution<T, V, ThreadTeam, Tile<T>> substitution(alone, h_, vector, size,
                                                         eigenvalue_at<T>(h_, n_, j), noise);
    substitution.start(j);
    substitution.solve_above(j);
    return substitution.amplified_noise;
  }

  // Some entries of a row of y = z·x, which share their loads of z.
  template <int kCount>
  HYBRID_KERNEL void multiply_out(int row, int first, Tile<T> y) const {
    T sums[kCount] = {};
    const auto add = [&](int i, int from) {
      const T factor = z_(row, i);
      HYBRID_UNROLL
      for (int c = from; c < kCount; ++c) sums[c] = multiply_add(factor, x(i, first + c), sums[c]);
    };
    for (int i = 0; i < first; ++i) add(i, 0);
    HYBRID_UNROLL
    for (int c = 0; c < kCount; ++c) add(first + c, c);
    HYBRID_UNROLL
    for (int c = 0; c < kCount; ++c) y(row, first + c) = sums[c];
  }

  HYBRID_KERNEL void write_vectors(const VectorSet<T>& set) {
    Noise<R> noise = *noise_;
    HYBRID_NO_UNROLL
    do {
      int amplified = 0;
      each_index([&](ThreadTeam& alone, int j) {
        if (starts_pair<T>(h_, n_, j - 1)) return;
        if (PlainSubstitution<T>(h_, n_, j, &x(0, j), noise.level).solve()) return;
        if (kIsComplex<T> || starts_pair<T>(h_, n_, j)) {
          amplified |= solve_vector<C>(alone, j, noise);
        } else {
          amplified |= solve_vector<T>(alone, j, noise);
        }
      });
      noise.amplified = reduce_block(team_, amplified, Maximum());
    } while (noise.amplified);

    // From the last column back, the product can overwrite z.
    const bool needs_z_again = !set.left && problem_.sides() == 2;
    const Tile<T> y{needs_z_again ? &z_(0, n_ + 1) : z_.data, z_.stride};
    share_out(team_, 0, n_, [&](int row) {
      int end = n_;
      HYBRID_NO_UNROLL
      for (; end >= 4; end -= 4) multiply_out<4>(row, end - 4, y);
      HYBRID_NO_UNROLL
      while (end > 0) multiply_out<1>(row, --end, y);
    });
    const NormaliseVectors<T> normalise{square(h_), square(y), balancing_, set.left, set.vectors};
    each_index([&](ThreadTeam& alone, int j) { normalise.at(alone, j); });
  }

  HYBRID_KERNEL bool find_spoiled_vectors() {
    const Matrix<T> combinations = square(z_).top_left(n_, kProbes);
    int spoiled = 0;
    each_side([&](const VectorSet<T>& set) {
      each_index([&](ThreadTeam& alone, int j) {
        CombineRows<T>{square(h_), set.left, combinations}.at(alone, j);
      });
      each_index([&](ThreadTeam& alone, int j) {
        spoiled |= EstimateResiduals<T>{set, combinations, noise_}.at(alone, j);
      });
    });
    return reduce_block(team_, spoiled, Maximum());
  }

  HYBRID_KERNEL void repair_vectors(const VectorSet<T>& set) {
    const RepairVectors<T> repair{set, square(h_), square(z_), {}};
    HYBRID_NO_UNROLL
    for (int j = 0; j < n_; ++j) repair.at(team_, j, {&h_(n_ + 1, 0), 2, n_, h_.stride});
  }

  HYBRID_KERNEL void write_nan() {
    const C nan(kNaN<R>, kNaN<R>);
    share_out(team_, 0, n_, [&](int j) { problem_.values[member_](j, 0) = nan; });
    each_side([&](const VectorSet<T>& set) {
      each_entry(n_, n_, [&](int i, int j) { set.vectors(i, j) = nan; });
    });
  }

  Team& team_;
  const FusedProblem<T>& problem_;
  const Index member_;
  const int n_;
  Tile<T> h_, z_;
  Noise<R>* noise_;
  R* residuals_;
  Degree* degrees_;
  Balancing balancing_{};
};

// A block's `count` matrices, for a block of `teams` teams of which this thread's is number `own`.
// They lie in shared memory, but for z if `spilled_z` has a column for each. The teams keep in
// step: the code is longer than the instruction cache, and warps that drift apart evict each
// other's part of it.
template <class T, class Block, class Team>
HYBRID_KERNEL void solve_in_step(Block& block, Team& team, int own, int teams,
                                 const FusedProblem<T>& problem, int count,
                                 Matrix<T> spilled_z = {}) {
  const FusedLayout<T> layout(problem);
  const Range members = Range{0, problem.a.count}.piece(block.index(), count);
  T* const small = SharedMemory(block).take<T>(0) + own * layout.size(spilled_z.empty());
  T* const h = small + layout.small_size();
  for (Index first = members.begin; first < members.end; first += teams) {
    T* const z =
        spilled_z.empty() ? h + layout.h_size() : &spilled_z(0, min(first + own, members.end - 1));
    FusedEig<T, Team>(team, problem, first + own, small, h, z)
        .solve(first + own < members.end, [&] { block.sync(); });
  }
}

}  // namespace hybrid
