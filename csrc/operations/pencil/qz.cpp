// The generalized Schur decomposition a = q·s·zᴴ, b = q·t·zᴴ, and its reordering.
//
// A pencil that is not finite, or on which a stage fails, gets NaN in all of its results.
#include <numeric>

#include "kernels/common/fill.h"
#include "kernels/pencil/pencil_results.h"
#include "kernels/pencil/pencil_scaling.h"
#include "kernels/pencil/quotient.h"
#include "kernels/qr/qr_reflectors.h"
#include "operations/operation.h"
#include "operations/pencil/decompose.h"
#include "stages/householder/householder.h"
#include "stages/pencil/reorder_pencil.h"

namespace hybrid {
namespace {

// With its rows' scales undone, a form may miss its matrix by this many n·ε. The contract
// allows 20.
constexpr double kToleratedResidual = 15;

// Rows are scaled for the eigenvalues' sake. With d·q = q′·r, the form q′·(r·s − λ·r·t)·zᴴ has the
// same eigenvalues and is that of the given pencil.
template <class T>
void absorb_row_scales(Session& session, const BalancedPencils<T>& pencils, PencilForms<T> forms) {
  session.begin_stage("unscale");
  const Session::Scope scope(session);
  Queue& queue = session.queue();
  const Index n = forms.s.rows;
  const Batch<T> sorted = device_batch<T>(session, forms.s.count, n, n);
  launch(queue, SortScaledRows<T>{pencils, forms.q, sorted});
  if (goes_to_qz(session, n))
    return launch(queue, AbsorbRowScales<T>{pencils.status, sorted, forms});

  const Matrix<T> r = sorted[0], product = session.device_matrix<T>(n, n);
  const Matrix<T> tau = session.device_matrix<T>(n);
  factor_unpivoted(session, r, tau.data, {0, n});
  launch(queue, set_to_identity(product));
  multiply_by_q<T>(session, r, tau, product);
  launch(queue, CopyTriangle<T>{r, r, Triangle::upper});
  const Matrix<T> unitary = session.device_matrix<T>(n, n);
  gemm(queue, 1, forms.q[0], product, 0, unitary);
  copy(queue, unitary, forms.q[0]);
  for (Batch<T> form : {forms.s, forms.t}) {
    gemm(queue, 1, r, form[0], 0, product);
    copy(queue, product, form[0]);
  }
}

// The certificate held for the scaled rows, and a large one's share of the error may have grown.
template <class T>
bool fits_given_pencil(Session& session, const BalancedPencils<T>& pencil, PencilForms<T> form) {
  using R = Real<T>;
  session.begin_stage("certificate");
  const Session::Scope scope(session);
  Queue& queue = session.queue();
  const Index n = form.s.rows;
  const BalancedPencils<T> plain =
      balance_pencils(session, pencil.a, pencil.b, PencilScaling::none);
  const PencilForms<T> given{
      device_batch<T>(session, 1, n, n), device_batch<T>(session, 1, n, n), {}, {}};
  const Matrix<T> product = session.device_matrix<T>(n, n);
  const Matrix<R> squares = session.pinned_matrix<R>(n);
  launch(queue, LoadPencil<T>{plain, Arrangement::given, given});
  const auto fits = [&](Matrix<T> matrix, In<T> factor, int shift, R norm) {
    gemm(queue, std::ldexp(1.0, shift), form.q[0], factor, 0, product);
    gemm(queue, -1, product, adjoint(form.z[0]), 1, matrix);
    launch(queue, WeighColumns<T>{matrix, nullptr, squares.data});
    queue.synchronize();
    const double residual = std::sqrt(std::accumulate(squares.data, squares.data + n, 0.0));
    return residual <= kToleratedResidual * double(n) * kEpsilon<T> * norm;
  };
  const PencilStatus<R>&scaled = pencil.known[0], &unscaled = plain.known[0];
  return fits(given.s[0], form.s[0], unscaled.shift.a - scaled.shift.a, unscaled.norm.a) &&
         fits(given.t[0], form.t[0], unscaled.shift.b - scaled.shift.b, unscaled.norm.b);
}

template <class T>
Workspace qz_member_workspace(const Budget& budget, Index n) {
  Workspace most = decomposition_workspace<T>(budget, n);
  const Index entry = sizeof(T), rows = n * pencil_bytes_per_row(entry);
  if (goes_to_qz(budget, n)) return most + Workspace{n * n * entry};
  most.device =
      max(most.device, rows + 3 * n * n * entry + reflector_workspace(budget, n, n, entry).device);
  return most;
}

template <class T>
void decompose(Session& session, Batch<const T> a, Batch<const T> b, PencilForms<T> forms,
               Ratios<Real<T>> values, RouteTally& tally) {
  reserve_workspace(session, a.count * qz_member_workspace<T>(session, a.rows).device);
  for (PencilScaling scaling : {PencilScaling::rows, PencilScaling::none}) {
    const BalancedPencils<T> pencils = balance_pencils(session, a, b, scaling);
    decompose_pencils(session, pencils, forms, values, tally);
    const bool is_small = goes_to_qz(session, a.rows);
    // A small pencil takes the same steps whether or not others of its batch are scaled.
    if (is_small || pencils.any_is_scaled()) {
      absorb_row_scales(session, pencils, forms);
      standardise_forms<T>(session, forms, nullptr, values);
      if (!is_small && !fits_given_pencil(session, pencils, forms)) continue;
    }
    return launch(session.queue(), UnscalePencil<T>{pencils.status, forms, values});
  }
}

template <class T>
auto form_results(const Arguments& call) {
  return std::tuple{call.result<T>("s"),
                    call.result<T>("t"),
                    call.result<T>("q"),
                    call.result<T>("z"),
                    call.result<ComplexOf<T>>("alpha"),
                    call.result<Real<T>>("beta")};
}

template <class T>
Workspace qz_workspace(const Budget& budget, const Arguments& call) {
  if (call.rows() == 0) return {};
  const auto [s, t, q, z, alpha, beta] = form_results<T>(call);
  const Workspace one = qz_member_workspace<T>(budget, call.rows());
  return pencils_workspace(budget, one, one, call.operand<T>("a"), call.operand<T>("b"), s, t, q, z,
                           alpha, beta);
}

template <class T>
void solve_qz(Session& session, const Arguments& call) {
  if (call.rows() == 0) return;
  RouteTally tally;
  const auto solve = [&](Session& where, auto a, auto b, auto s, auto t, auto q, auto z, auto alpha,
                         auto beta) {
    decompose<T>(where, a, b, {s, t, q, z}, {alpha, beta}, tally);
  };
  const auto [s, t, q, z, alpha, beta] = form_results<T>(call);
  solve_pencils(session, qz_member_workspace<T>(session, call.rows()), solve, call.operand<T>("a"),
                call.operand<T>("b"), s, t, q, z, alpha, beta);
  tally.write(session.report());
}

template <class T>
void reorder(Session& session, Batch<const T> s, Batch<const T> t, Batch<const T> q,
             Batch<const T> z, Batch<const int> selected, Batch<T> new_s, Batch<T> new_t,
             Batch<T> new_q, Batch<T> new_z, Batch<ComplexOf<T>> alpha, Batch<Real<T>> beta) {
  const PencilForms<T> forms{new_s, new_t, new_q, new_z};
  const Ratios<Real<T>> values{alpha, beta};
  for (const auto& [from, to] : {std::pair{s, new_s}, {t, new_t}, {q, new_q}, {z, new_z}})
    copy(session.queue(), from.flat(), to.flat());
  // So a real form that is given as complex becomes triangular.
  if (kIsComplex<T>) standardise_forms<T>(session, forms, nullptr, values);
  auto* const status = session.device_matrix<PencilStatus<Real<T>>>(s.count).data;
  sort_pencils(session, forms, selected, status);
  standardise_forms<T>(session, forms, nullptr, values);
  launch(session.queue(), UnscalePencil<T>{status, forms, values});
}

template <class T>
Workspace reorder_member_workspace(const Budget& budget, Index n) {
  return Workspace{n * pencil_bytes_per_row(sizeof(T))} +
         pencil_sort_workspace(budget, n, sizeof(T));
}

template <class T>
auto reorder_arrays(const Arguments& call) {
  return std::tuple_cat(std::tuple{call.operand<T>("s"), call.operand<T>("t"), call.operand<T>("q"),
                                   call.operand<T>("z"), call.operand<int>("selected")},
                        form_results<T>(call));
}

template <class T>
Workspace reordering_workspace(const Budget& budget, const Arguments& call) {
  const Workspace one = reorder_member_workspace<T>(budget, call.rows());
  return std::apply([&](auto... batch) { return pencils_workspace(budget, one, one, batch...); },
                    reorder_arrays<T>(call));
}

template <class T>
void solve_reordering(Session& session, const Arguments& call) {
  const Workspace one = reorder_member_workspace<T>(session, call.rows());
  std::apply([&](auto... batch) { solve_pencils(session, one, reorder<T>, batch...); },
             reorder_arrays<T>(call));
}

std::vector<ArrayDescription> describe_forms() {
  const Size n = Size::named("n");
  return {{"s", Kind::same, {n, n}}, {"t", Kind::same, {n, n}},     {"q", Kind::same, {n, n}},
          {"z", Kind::same, {n, n}}, {"alpha", Kind::complex, {n}}, {"beta", Kind::real, {n}}};
}

}  // namespace

Operation describe_qz() {
  const Size n = Size::named("n");
  return {"qz",
          {{"a", Kind::same, {n, n}}, {"b", Kind::same, {n, n}}},
          {},
          describe_forms(),
          HYBRID_IN_EACH_TYPE(qz_workspace),
          HYBRID_IN_EACH_TYPE(solve_qz)};
}

// The decomposition of the same pencil in which the selected rows' eigenvalues come first.
Operation describe_reorder_qz() {
  const Size n = Size::named("n");
  return {"reorder_qz",
          {{"s", Kind::same, {n, n}},
           {"t", Kind::same, {n, n}},
           {"q", Kind::same, {n, n}},
           {"z", Kind::same, {n, n}},
           {"selected", Kind::int32, {n}}},
          {},
          describe_forms(),
          HYBRID_IN_EACH_TYPE(reordering_workspace),
          HYBRID_IN_EACH_TYPE(solve_reordering)};
}

}  // namespace hybrid
