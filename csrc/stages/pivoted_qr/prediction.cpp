// Pivots that are predicted from a cheaper problem, so that the matrix itself is factored by GEMM.
// The factor then shows whether they were right. All on the device.
#include <algorithm>

#include "kernels/common/fill.h"
#include "kernels/qr/qr_columns.h"
#include "kernels/qr/qr_gram.h"
#include "kernels/qr/qr_reflectors.h"
#include "stages/pivoted_qr/stages.h"

namespace hybrid::qr {
namespace {

// gram = alpha·aᴴ·a + beta·gram in the upper triangle, by strips that are wide enough for a GEMM.
template <class W>
void update_gram(Session& session, double alpha, In<W> a, double beta, Matrix<W> gram) {
  const Index width = 8 * session.settings().cholesky_block;
  for (Range strip : blocks({0, a.cols}, max(width, ceil_div(a.cols, 8)))) {
    gemm<W>(session.queue(), alpha, adjoint(a.col_block({0, strip.end})), a.col_block(strip), beta,
            gram.block({0, strip.end}, strip));
  }
}

template <class T>
void form_gram(Session& session, In<T> a, Matrix<Wide<T>> gram) {
  if constexpr (std::is_same_v<T, Wide<T>>) {
    update_gram<T>(session, 1, a, 0, gram);
  } else {
    // A few rows at a time, which bounds the workspace.
    const Session::Scope scope(session);
    const auto buffer = session.device_matrix<Wide<T>>(ceil_div(a.rows, 8), a.cols);
    for (Range rows : blocks({0, a.rows}, buffer.rows)) {
      const auto wide = buffer.top_left(rows.size(), a.cols);
      launch(session.queue(), Widen<T>{a.row_block(rows), wide});
      update_gram<Wide<T>>(session, 1, wide, rows.begin > 0, gram);
    }
  }
}

// Returns how many pivots it could tell, up to `wanted`.
template <class T>
Index pivoted_cholesky(Session& session, Matrix<Wide<T>> gram, const Label* labels, Index wanted,
                       double negligible, int* positions) {
  using Panel = CholeskyPanel<T>;
  const Index n = gram.cols, width = min(session.settings().cholesky_block, ceil_div(n, 8));
  const Index voters = min(blocks_for(session, 2 * n * width), n);
  const auto factor = session.device_matrix<Wide<T>>(width, n);
  auto* const norms = session.device_matrix<typename Panel::Norm>(n).data;
  auto* const ballots = session.device_matrix<Candidate<double>>(2 * voters).data;
  Index* const found = session.pinned_matrix<Index>(1).data;
  Event& counted = session.event();
  // A panel that ends early leaves rows unwritten, and the update behind it still reads them.
  launch(session.queue(), set_to_zero(factor));

  for (Range panel : blocks({0, wanted}, width)) {
    launch(session.queue(), {voters, Panel::kThreads, 0, voters > 1},
           Panel{gram, labels, panel.begin, negligible, factor.top_left(panel.size(), n), norms,
                 positions, ballots, found});
    session.queue().record(counted);
    // Queued before the count is known, so that the device does not wait for the host.
    if (panel.end < wanted) update_gram<Wide<T>>(session, -1, factor, 1, gram);
    counted.synchronize();
    if (*found < panel.end) break;
  }
  return *found;
}

// The number of steps before the first whose pivot does not dominate.
template <class T>
Index count_dominant(Session& session, In<T> a, const Label* labels, Index steps) {
  const Session::Scope scope(session);
  const Matrix<const T> rest = a.block({steps, a.rows}, {steps, a.cols});
  Real<T>* const squares = session.device_matrix<Real<T>>(rest.cols).data;
  int* const violations = session.pinned_matrix<int>(a.cols).data;
  launch(session.queue(), SquaredNorms<T>{rest, squares});
  launch(session.queue(), CheckDominance<T>{a, labels, steps, squares, violations});
  session.queue().synchronize();
  return *std::min_element(violations, violations + a.cols);
}

}  // namespace

template <class T>
Index predict_from_gram(Session& session, const Factorization<T>& f, Range steps) {
  const Session::Scope scope(session);
  const Index done = steps.begin;
  const Matrix<T> a = f.trailing(done);
  int* const positions = session.device_matrix<int>(a.cols).data;
  Index found;
  {
    const Session::Scope of_gram(session);
    session.begin_stage("gram");
    session.report().count("gram_rounds");
    const auto gram = session.device_matrix<Wide<T>>(a.cols, a.cols);
    form_gram<T>(session, a, gram);
    session.begin_stage("cholesky");
    found =
        pivoted_cholesky<T>(session, gram, f.labels + done, steps.size(), f.negligible, positions);
  }
  move_columns(session, f, done, positions);
  return found;
}

// A tall matrix and its triangular factor have the same pivots.
template <class T>
Index predict_from_triangle(Session& session, const Factorization<T>& f, Index done) {
  session.begin_stage("triangle");
  const Session::Scope scope(session);
  const Index n = f.a.cols - done, steps = f.steps() - done;
  const Matrix<T> triangle = session.device_matrix<T>(n, n), tau = session.device_matrix<T>(n);
  {
    const Session::Scope of_copy(session);
    const Matrix<T> a = session.device_matrix<T>(f.a.rows, n).top_left(f.a.rows - done, n);
    copy(session.queue(), f.trailing(done), a);
    factor_unpivoted(session, a, tau.data, {0, n});
    launch(session.queue(), CopyTriangle<T>{a, triangle, Triangle::upper});
  }
  move_columns(
      session, f, done,
      factor_unblocked<T>(session, batch_of_one(triangle), batch_of_one(tau.top_left(steps, 1)),
                          f.labels + done, nullptr, 0));
  return steps;
}

template <class T>
Index factor_as_predicted(Session& session, const Factorization<T>& f, Range steps) {
  if (steps.empty()) return steps.begin;
  session.begin_stage("unpivoted");
  factor_unpivoted(session, f.a, f.tau.data, steps);
  session.begin_stage("check");
  const Index done = steps.begin + count_dominant<T>(session, f.trailing(steps.begin),
                                                     f.labels + steps.begin, steps.size());
  if (done < steps.end) {
    session.begin_stage("undo");
    session.report().count("undone_steps", steps.end - done);
    undo_steps<T>(session, f.a, f.tau.data, {done, steps.end});
  }
  return done;
}

#define HYBRID_INSTANTIATE(T)                                                     \
  template Index predict_from_gram(Session&, const Factorization<T>&, Range);     \
  template Index predict_from_triangle(Session&, const Factorization<T>&, Index); \
  template Index factor_as_predicted(Session&, const Factorization<T>&, Range);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid::qr
