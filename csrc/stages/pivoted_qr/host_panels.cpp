// The classical algorithm with its panels on the host.
//
// Host: the norms, the pivots, the reflectors V, and the matrix F for which the panel's steps turn
// the trailing matrix A into A − V·Fᴴ. Device: each reflector's product with A, and that update.
#include <algorithm>
#include <vector>

#include "cpu_lapack/blas.h"
#include "cpu_lapack/lapack.h"
#include "kernels/qr/qr_columns.h"
#include "stages/pivoted_qr/stages.h"

namespace hybrid::qr {
namespace {

template <class T>
class HostPanels {
  using R = Real<T>;

 public:
  HostPanels(Session& session, const Factorization<T>& f, Index fixed_columns)
      : session_(session),
        queue_(session.queue()),
        f_(f),
        m_(f.a.rows),
        n_(f.a.cols),
        width_(min(session.settings().panel_width, f.steps())),
        fixed_columns_(fixed_columns),
        device_v_(session.device_matrix<T>(m_, width_)),
        device_f_(session.device_matrix<T>(n_, width_)),
        packed_(session.pinned_matrix<T>(m_, width_)),
        v_(session.pinned_matrix<T>(m_, width_)),
        weights_(session.pinned_matrix<T>(n_, width_)),
        row_(session.pinned_matrix<T>(n_)),
        tau_(session.pinned_matrix<T>(width_)),
        labels_(session.pinned_matrix<Label>(n_)),
        measured_(session.pinned_matrix<R>(n_)),
        remaining_(n_),
        scratch_(2 * n_ + width_) {
    copy(queue_, dense(f.labels, n_), labels_);
  }

  // Takes the steps of one panel, which ends early when a norm must be measured again.
  Index factor_panel(Index first) {
    if (stale_) measure_norms(first);
    Range panel = {first, first};
    for (; panel.size() < width_ && panel.end < f_.steps() && !stale_; ++panel.end) {
      fetch_pivot(panel);
      make_reflector(panel);
      weigh_columns(panel);
    }
    update_device(panel);
    return panel.end;
  }

 private:
  // Below, `done` holds the panel's steps so far. Rows of V and F are those of the whole matrix.
  Matrix<T> v(Range rows, Range done) const { return v_.block(rows, {0, done.size()}); }
  Matrix<T> weights(Range cols, Range done) const { return weights_.block(cols, {0, done.size()}); }

  void measure_norms(Index first) {
    launch(queue_, SquaredNorms<T>{f_.trailing(first), &measured_(first, 0)});
    queue_.synchronize();
    std::copy(measured_.data + first, measured_.data + n_, remaining_.begin() + first);
    stale_ = false;
  }

  Index choose_pivot(Index k) const {
    if (k < fixed_columns_) return k;
    Located<R> best{-1, k};
    for (Index j = k; j < n_; ++j) {
      const R norm = true_norm(remaining_[j], labels_(j, 0));
      if (norm > best.value) best = {norm, j};
    }
    return best.index;
  }

  void fetch_pivot(Range done) {
    const Index k = done.end, pivot = choose_pivot(k);
    const Matrix<T> column = packed_.col(done.size()).row_block({done.begin, m_});
    // On a device, a thread's second entry would wait for its first, and the host for both.
    const Index blocks = session_.on_host() ? ceil_div(m_ + n_, 4096)
                                            : ceil_div(max(m_, n_), FetchPivot<T>::kThreads);
    launch(queue_, Grid{blocks}, FetchPivot<T>{f_.a, f_.labels, k, pivot, column, row_.data});
    std::swap(labels_(k, 0), labels_(pivot, 0));
    std::swap(measured_(k, 0), measured_(pivot, 0));
    std::swap(remaining_[k], remaining_[pivot]);
    for (Index l = 0; l < done.size(); ++l) std::swap(weights_(k, l), weights_(pivot, l));
    queue_.synchronize();
  }

  // The conjugate of a row's first entries, as a column.
  Matrix<T> adjoint_of_row(Matrix<T> a, Index i, Index count) {
    const Matrix<T> x = dense(scratch_.data() + 2 * n_, count);
    for (Index l = 0; l < count; ++l) x(l, 0) = conj(a(i, l));
    return x;
  }

  void make_reflector(Range done) {
    const Index k = done.end, c = done.size();
    const Range rows = {done.begin, m_};
    cpu::gemv(-1, Op::none, v(rows, done), adjoint_of_row(weights_, k, c), 1,
              packed_.col(c).row_block(rows));
    tau_(c, 0) = cpu::larfg(packed_.col(c).row_block({k, m_}));
    for (Index i = done.begin; i <= k; ++i) v_(i, c) = i == k ? 1 : 0;
    std::copy(&packed_(k, c) + 1, &packed_(0, c) + m_, &v_(k, c) + 1);
    copy(queue_, v_.col(c).row_block(rows), device_v_.col(c).row_block(rows));
  }

  // Adds a column to F, and takes the new row of R out of the norms.
  void weigh_columns(Range done) {
    const Index k = done.end, c = done.size();
    const Range rows = {k, m_}, cols = {k + 1, n_};
    if (cols.empty()) return;
    const Matrix<T> product = device_f_.col(c).row_block(cols);
    inner_products<T>(session_, f_.a.block(rows, cols), device_v_.col(c).row_block(rows), product);
    copy(queue_, product, weights_.col(c).row_block(cols));

    // Meanwhile: what the earlier steps change in that product, and in row k.
    const Matrix<T> changes = dense(scratch_.data(), n_, 2);
    std::fill(changes.data, changes.data + 2 * n_, T(0));
    if (c > 0) {
      const Matrix<T> overlaps = dense(scratch_.data() + 2 * n_, c);
      cpu::gemv(1, Op::adjoint, v(rows, done), v_.col(c).row_block(rows), 0, overlaps);
      cpu::gemv(1, Op::none, weights(cols, done), overlaps, 1, changes.col(0).row_block(cols));
      cpu::gemv(1, Op::none, weights(cols, done), adjoint_of_row(v_, k, c), 1,
                changes.col(1).row_block(cols));
    }
    queue_.synchronize();

    const T tau = tau_(c, 0);
    for (Index j = cols.begin; j < cols.end; ++j) {
      weights_(j, c) = tau * (weights_(j, c) - changes(j, 0));
      remaining_[j] -= abs_squared(row_(j, 0) - conj(changes(j, 1) + weights_(j, c)));
      stale_ |= remaining_[j] < kTrustedShare<T> * measured_(j, 0);
    }
  }

  // The finished columns travel while the others are updated.
  void update_device(Range panel) {
    const Range rows = {panel.begin, m_}, cols = {panel.end, n_}, steps = {0, panel.size()};
    copy(queue_, weights(cols, panel), device_f_.block(cols, steps));
    update_trailing(queue_, f_, panel, device_v_.row_block(rows),
                    adjoint(device_f_.block(cols, steps)));
    Queue& side = session_.urgent_queue();
    copy(side, packed_.block(rows, steps), f_.a.block(rows, panel));
    copy(side, tau_.row_block(steps), f_.tau.row_block(panel));
    session_.order(side, queue_);
  }

  Session& session_;
  Queue& queue_;
  const Factorization<T> f_;
  const Index m_, n_, width_, fixed_columns_;
  const Matrix<T> device_v_, device_f_;
  const Matrix<T> packed_, v_, weights_, row_, tau_;
  const Matrix<Label> labels_;
  // Squared norms: when last measured, and now.
  const Matrix<R> measured_;
  std::vector<R> remaining_;
  std::vector<T> scratch_;
  bool stale_ = true;
};

}  // namespace

template <class T>
Index factor_by_host_panels(Session& session, const Factorization<T>& f, Index fixed_columns) {
  session.begin_stage("host_panels");
  HostPanels<T> panels(session, f, fixed_columns);
  Index done = 0;
  while (!is_finished(session, f, done)) {
    done = panels.factor_panel(done);
    session.report().count("panels");
  }
  return done;
}

template <class T>
Workspace host_panels_workspace(const Budget& budget, Matrix<T> a, Index steps) {
  const Index line = min(budget.settings().panel_width, steps) * sizeof(T);
  return {(a.rows + a.cols) * line, (2 * a.rows + a.cols) * line};
}

#define HYBRID_INSTANTIATE(T)                                                \
  template Workspace host_panels_workspace(const Budget&, Matrix<T>, Index); \
  template Index factor_by_host_panels(Session&, const Factorization<T>&, Index);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid::qr
