// The stages of pivoted QR. All work on scaled columns: see kernels/common/pivot.h.
#pragma once

#include "kernels/qr/pivot.h"
#include "stages/householder/householder.h"
#include "stages/pivoted_qr/pivoted_qr.h"

namespace hybrid::qr {

// One matrix on the device, on its way to the packed form.
template <class T>
struct Factorization {
  Matrix<T> a;
  Label* labels;
  Matrix<T> tau;
  // A remaining column of at most this true norm counts as zero. If negative, none does.
  double negligible = -1;

  Index steps() const { return tau.rows; }
  Matrix<T> trailing(Index done) const { return a.block({done, a.rows}, {done, a.cols}); }
};

// columns.cpp

// Moves each column, and its label, to its position in the same member.
template <class T>
void move_columns(Session& session, Batch<T> a, Label* labels, const int* positions);
// The same for the columns from `first` on, with positions that count from there.
template <class T>
void move_columns(Session& session, const Factorization<T>& f, Index first, const int* positions) {
  move_columns<T>(session, batch_of_one(f.a.col_block({first, f.a.cols})), f.labels + first,
                  positions);
}
// The largest true norm in the trailing matrix, of the columns that a reflector would not take for
// zero. Waits for the device.
template <class T>
double largest_norm(Session& session, const Factorization<T>& f, Index done);
template <class T>
bool is_finished(Session& session, const Factorization<T>& f, Index done) {
  return done == f.steps() || (f.negligible >= 0 && largest_norm(session, f, done) <= f.negligible);
}

// a(first:, end:) −= v·update for the panel [first, end). After the last step only R is needed.
template <class T>
void update_trailing(Queue& queue, const Factorization<T>& f, Range panel, In<T> v,
                     Exactly<Factor<T>> update) {
  const Range rows = {panel.begin, panel.end == f.steps() ? panel.end : f.a.rows};
  gemm<T>(queue, -1, v.top_left(rows.size(), panel.size()), update, 1,
          f.a.block(rows, {panel.end, f.a.cols}));
}

// The stages that factor return the number of steps then done.

// host_panels.cpp: the classical algorithm, each panel on the host.
template <class T>
Index factor_by_host_panels(Session& session, const Factorization<T>& f, Index fixed_columns);
template <class T>
Workspace host_panels_workspace(const Budget& budget, Matrix<T> a, Index steps);

// classical.cpp: the classical algorithm on the device.
template <class T>
Index factor_by_device_panels(Session& session, const Factorization<T>& f, Range steps);
template <class T>
bool suits_unblocked(const Budget& budget, Batch<T> a) {
  const Index blocks = min(a.count * a.cols, budget.limits().max_resident);
  return a.rows * a.cols * Index(sizeof(T)) <= blocks * budget.settings().unblocked_bytes;
}
// Leaves the columns where they are, and returns their positions. `surveys` may be null.
template <class T>
const int* factor_unblocked(Session& session, Batch<T> a, Batch<T> tau, const Label* labels,
                            const Survey* surveys, double tolerance);
// From here on one kernel can hold what is left, and is quicker than a prediction. Otherwise
// f.steps().
template <class T>
Index start_of_last_steps(const Budget& budget, const Factorization<T>& f);
// From there, or from any later step.
template <class T>
Index factor_last_steps(Session& session, const Factorization<T>& f, Index done);

// prediction.cpp: each puts the trailing columns in the order that it expects pivoting to take, and
// returns for how many of them.
template <class T>
Index predict_from_gram(Session& session, const Factorization<T>& f, Range steps);
template <class T>
Index predict_from_triangle(Session& session, const Factorization<T>& f, Index done);
// Takes the predicted steps, and keeps those before the first wrong pivot.
template <class T>
Index factor_as_predicted(Session& session, const Factorization<T>& f, Range steps);

// resident.cpp: chooses among the stages that run on the device.
template <class T>
Index factor_on_device(Session& session, const Factorization<T>& f, Index fixed_columns);
// If the first prediction holds, or a later one of the same kind.
template <class T>
Workspace resident_workspace(const Budget& budget, Matrix<T> a, Index steps);

// lapack.cpp: whole matrices on the host.
template <class T>
void solve_by_lapack(Session& session, const QrProblem<T>& problem);
template <class T>
Workspace lapack_workspace(const Budget& budget, const QrProblem<T>& problem);

}  // namespace hybrid::qr
