// The classical algorithm: each step takes the column of largest remaining norm.
#pragma once

#include "kernels/qr/pivot.h"

namespace hybrid {

// Factors a batch of small matrices, applying each reflector at once and measuring the norms anew.
//
// A matrix's blocks, its voters, share its columns and meet once per step; with more than one, the
// kernel is persistent. Columns stay where they are, and `positions` says where they belong.
// A tiled matrix lies in one block's shared memory, and is short enough for plain sums.
template <class T, bool kTiled>
struct UnblockedQr {
  static constexpr int kThreads = 512;
  using R = Real<T>;
  Batch<T> a, tau;
  const Label* labels;
  const Survey* surveys;  // may be null
  // Stops at a pivot of at most this share of the first. What is then left counts as zero.
  R tolerance;
  Index blocks_each;
  int* positions;
  R* tails;  // each column's squared norm below the row that is next, or was when it was chosen
  Candidate<R>* ballots;

  static Index shared_bytes(Index rows, Index cols) {
    return shared_bytes_for<T>(padded_rows(rows) * cols);
  }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    const Index voters = kTiled ? 1 : blocks_each;
    const Index member = block.index() / voters, voter = block.index() % voters;
    const Index m = a.rows, offset = member * a.cols;
    const Survey survey = surveys ? surveys[member] : Survey{};
    const Range cols = share_of({0, a.cols}, voter, voters);
    const ColumnTeams teams(block, m, cols.size());
    int* const position = positions + offset;
    R* const tail = tails + offset;
    Election election(ballots + 2 * voters * member, voter, voters);

    const Matrix<T> home = a[member];
    Matrix<T> work = home;
    if constexpr (kTiled) {
      work.data = SharedMemory(block).take<T>(0), work.stride = teams.tile_stride(int(m));
    }
    const auto nominate = [&](Index j, int place, Label label, Squares squares, bool wanted) {
      const R rest = teams.reduce(squares.rest);
      if (!wanted || !teams.leads()) return;
      tail[j] = rest;
      const R norm = true_norm(squares.first + rest, label);
      election.nominate({place < survey.fixed_columns ? R(INFINITY) : norm, place, int(j)});
    };

    teams.for_each(cols, [&](Index j, bool mine) {
      const Squares squares =
          Squares::of(teams, only_if(mine, {0, m}), [&](Range run, Squares& sum) {
            teams.scan(home.col(j).data, run, [&](int i, T x) { work(i, j) = sum.add(x, i == 0); });
          });
      if (mine && teams.leads()) position[j] = int(j);
      nominate(j, int(j), labels[offset + j], squares, mine && !survey.not_finite);
    });

    // A step is a chain of latencies. A team with one column keeps its position at hand.
    const bool one_each = cols.size() * teams.size() <= block.threads();
    int held_place = int(cols.begin) + block.thread() / teams.size();
    Index done = 0;
    R least = 0;
    for (Index k = 0; k < tau.rows; ++k) {
      const Candidate<R> pivot = election.decide(block, teams.size());
      if (k == 0 && tolerance > 0) least = tolerance * pivot.norm;
      // Once nothing is nominated, a block only keeps the grid's barriers.
      if (pivot.norm < 0 || (tolerance > 0 && pivot.norm <= least)) {
        if (voters == 1) break;
        continue;
      }
      done = k + 1;
      const T* const x = work.col(pivot.column).data;
      const T pivot_head = x[k];
      const R pivot_tail = tail[pivot.column];
      Reflection<T> h{0, 0, 0};
      bool has_reflection = false;
      teams.for_each(cols, [&](Index j, bool mine) {
        const Label label = labels[offset + j];
        const int place = mine ? pivot.moves(one_each ? held_place : position[j], k) : 0;
        const int next = int(k) + 1;
        held_place = place;
        const Range rows = only_if(place > k, {next, m});
        T* const y = work.col(j).data;
        const T head = place > k && teams.leads() ? y[k] : T(0);
        const T partial =
            kTiled ? teams.partial_dot(x, y, rows) : teams.long_partial_dot(x, y, rows);
        // Only now, so that its loads and the product's overlap.
        if (!has_reflection) h = reflect(pivot_head, pivot_tail), has_reflection = true;
        const T dot = teams.reduce(head + conj(h.scale) * partial);
        const T step = -conj(h.tau) * dot, factor = step * h.scale;
        const Squares squares = Squares::of(teams, rows, [&](Range run, Squares& sum) {
          teams.zip(x, y, run, [&](int i, T of_x, T of_y) {
            return sum.add(multiply_add(factor, of_x, of_y), i == next);
          });
        });
        if (mine && teams.leads()) position[j] = place;
        if (place > k && teams.leads()) y[k] = head + step;
        nominate(j, place, label, squares, place > k);
      });
    }
    // Pivot columns were read by all, so they become reflectors only now.
    voters > 1 ? block.sync_grid() : block.sync();
    teams.for_each(cols, [&](Index j, bool mine) {
      const Index k = mine ? min(Index(position[j]), done) : done;
      const Reflection<T> h = k < done ? reflect(work(k, j), tail[j]) : Reflection<T>{0, 0, 0};
      teams.sync();
      teams.scan(work.col(j).data, only_if(mine, {0, m}), [&](int i, T x) {
        home(i, j) = i < k ? x : i == k ? T(h.beta) : x * h.scale;
      });
      if (mine && teams.leads() && position[j] < tau.rows) tau[member](position[j], 0) = h.tau;
    });
  }

 private:
  // A member's part of a squared norm. The first row always falls to the team's leader.
  struct Squares {
    R first = 0, rest = 0;

    // visit(run, sum) adds the entries of some of the rows.
    template <class Teams, class Visit>
    HYBRID_KERNEL static Squares of(const Teams& teams, Range rows, Visit visit) {
      Squares sum;
      const auto part = [&](Range run) {
        sum.rest = 0;
        visit(run, sum);
        return sum.rest;
      };
      sum.rest = kTiled ? part(rows) : teams.sum_by_runs(rows, part);
      return sum;
    }

    HYBRID_INLINE T add(T x, bool is_first) {
      if (is_first)
        first = abs_squared(x);
      else
        rest += abs_squared(x);
      return x;
    }
  };
};
template <class T>
using TiledQr = UnblockedQr<T, true>;
template <class T>
using UntiledQr = UnblockedQr<T, false>;
HYBRID_EXPORT_KERNEL(TiledQr)
HYBRID_EXPORT_KERNEL(UntiledQr)

// Factors the next columns of one large matrix, reading the trailing columns once per step and
// leaving them for the caller to update: a(first:, j) −= v·update(:, j). Persistent.
//
// Blocks share the rows while they bring the pivot's column up to date, and then the columns. The
// panel ends early when a column has shrunk so far that its old entries' rounding would matter.
template <class T>
struct PivotedPanel {
  static constexpr int kThreads = 512;
  using R = Real<T>;
  struct Norm {
    R remaining, measured;  // both squared
  };

  Matrix<T> a;
  Label* labels;
  T* tau;
  Index first;
  Matrix<T> v;       // rows as in a, a column per step
  Matrix<T> update;  // a row per step, columns as in a
  Norm* norms;
  Matrix<T> partials;  // a row per block, a column per step
  Candidate<R>* ballots;
  Index* steps_taken;

  static Index shared_bytes(Index width) { return 3 * shared_bytes_for<T>(width); }

  template <class Block>
  HYBRID_KERNEL void operator()(Block& block) const {
    SharedMemory shared(block);
    const int width = int(v.cols);
    T* const overlaps = shared.take<T>(width);  // of the pivot's column with the reflectors
    T* const row_of_v = shared.take<T>(width);
    T* const diagonal = shared.take<T>(width);
    const Range my_rows = share_of({0, a.rows}, block);
    Election election(ballots, block.index(), block.count());
    measure(block, election);

    Index c = 0;
    for (Index k = first;; ++c, ++k) {
      const Index pivot = election.decide(block).column;
      if (c == width || pivot == kEndPanel) break;
      const Range below = {max(my_rows.begin, k + 1), my_rows.end};
      const T* const x = a.col(k).data;
      swap_in_and_update(block, my_rows, c, pivot);
      block.sync();
      const ColumnTeams teams(block, max(my_rows.size(), block.count()), c + 1);
      teams.for_each({0, c + 1}, [&](Index l, bool mine) {
        const T* const y = l < c ? v.col(l).data : x;
        const T sum = teams.reduce(teams.long_partial_dot(x, y, only_if(mine, below)));
        if (mine && teams.leads()) partials(block.index(), l) = sum;
      });
      block.sync_grid();

      const T head = x[k];
      teams.for_each({0, c + 1}, [&](Index l, bool mine) {
        const T in_row = l < c ? v(k, l) : T(0);
        const T sum = teams.sum(partials.col(l).data, only_if(mine, {0, block.count()}));
        if (mine && teams.leads()) overlaps[l] = sum, row_of_v[l] = in_row;
      });
      block.sync();
      const Reflection<T> h = reflect(head, real(overlaps[c]));
      for (Index i = my_rows.begin + block.thread(); i < my_rows.end; i += block.threads()) {
        v(i, c) = i < k ? T(0) : i == k ? T(1) : x[i] * h.scale;
      }
      if (block.thread() == 0) diagonal[c] = h.beta;
      if (block.thread() == 0 && block.index() == 0) tau[k] = h.tau;
      reflect_columns(block, election, c, pivot, h, overlaps, row_of_v);
    }

    for (Index i = my_rows.begin + block.thread(); i < my_rows.end; i += block.threads()) {
      for (Index l = 0; l < c && first + l <= i; ++l) {
        a(i, first + l) = first + l == i ? diagonal[l] : v(i, l);
      }
    }
    if (block.thread() == 0 && block.index() == 0) *steps_taken = c;
  }

 private:
  static constexpr int kEndPanel = -1;

  template <class Block>
  HYBRID_KERNEL void measure(Block& block, Election<R>& election) const {
    const Range cols = share_of({first, a.cols}, block);
    const ColumnTeams teams(block, a.rows - first, cols.size());
    teams.for_each(cols, [&](Index j, bool mine) {
      const R squares = teams.long_squared_norm(a.col(j).data, only_if(mine, {first, a.rows}));
      if (!mine || !teams.leads()) return;
      norms[j] = {squares, squares};
      election.nominate({true_norm(squares, labels[j]), int(j), int(j)});
    });
  }

  template <class Block>
  HYBRID_KERNEL void swap_in_and_update(Block& block, Range rows, Index c, Index pivot) const {
    const Index k = first + c;
    for (Index i = rows.begin + block.thread(); i < rows.end; i += block.threads()) {
      const T displaced = a(i, k);
      T chosen = a(i, pivot);
      for (Index l = 0; i >= first && l < c; ++l)
        chosen = multiply_add(-v(i, l), update(l, pivot), chosen);
      a(i, pivot) = displaced, a(i, k) = chosen;
    }
  }

  // Adds row c to `update`, and takes the new row of R out of the norms.
  template <class Block>
  HYBRID_KERNEL void reflect_columns(Block& block, Election<R>& election, Index c, Index pivot,
                                     Reflection<T> h, const T* overlaps, const T* row_of_v) const {
    const Index k = first + c;
    const T* const x = a.col(k).data;
    const Range cols = share_of({k + 1, a.cols}, block), below = {k + 1, a.rows};
    const ColumnTeams teams(block, max(below.size(), c), cols.size());
    teams.for_each(cols, [&](Index j, bool mine) {
      // What belongs to the displaced column has not followed it yet.
      const Index old = j == pivot ? k : j;
      const T* const y = a.col(j).data;
      Norm norm = mine ? norms[old] : Norm{};
      const Label label = mine ? labels[old] : Label{};

      // The parts of xᴴ·y below row k, and of y's entry in it, with the earlier steps applied.
      T dot = 0, head = teams.leads() ? y[k] : T(0);
      for (Index l = teams.member(); mine && l < c; l += teams.size()) {
        const T weight = update(l, old);
        dot -= overlaps[l] * weight, head -= row_of_v[l] * weight;
        if (old != j) update(l, j) = weight;
      }
      dot = teams.reduce(dot + teams.long_partial_dot(x, y, only_if(mine, below)));
      head = teams.reduce(head);
      const T weight = conj(h.tau) * (head + conj(h.scale) * dot);
      if (!mine || !teams.leads()) return;

      norm.remaining -= abs_squared(head - weight);
      update(c, j) = weight, norms[j] = norm;
      if (old != j) labels[old] = labels[j], labels[j] = label;
      if (norm.remaining < kTrustedShare<T> * norm.measured) {
        election.nominate({R(INFINITY), kEndPanel, kEndPanel});
      } else {
        election.nominate({true_norm(norm.remaining, label), int(j), int(j)});
      }
    });
  }
};
HYBRID_EXPORT_KERNEL(PivotedPanel)

}  // namespace hybrid
