#include "stages/pencil/forms.h"

#include <algorithm>

#include "kernels/pencil/pencil_scaling.h"
#include "kernels/pencil/standard_form.h"

namespace hybrid {
namespace {

// A dense pencil needs a few. A sparse one may creep on without end, and gains little by it.
constexpr int kMostPencilSweeps = 128;

}  // namespace

template <class T>
BalancedPencils<T> balance_pencils(Session& session, Batch<const T> a, Batch<const T> b,
                                   PencilScaling scaling) {
  using R = Real<T>;
  session.begin_stage("balance");
  Queue& queue = session.queue();
  const Index count = a.count, n = a.rows;
  const ScaledPencils<T> pencils{a, b, device_batch<int>(session, count, n, 2),
                                 device_batch<int>(session, count, n, 2),
                                 session.device_matrix<PencilStatus<R>>(count).data};
  BalancedPencils<T> result{pencils, std::vector<PencilStatus<R>>(count)};
  const Session::Scope scope(session);
  const Batch<int> degrees = device_batch<int>(session, count, n, 2);
  const auto norms = device_batch<Both<Scaled<R>>>(session, count, n);
  const Batch<R> fractions = device_batch<R>(session, count, n, 2);
  const auto normalise = [&] {
    launch(queue, MeasurePencil<T>{pencils, norms});
    launch(queue, NormalisePencil<T>{norms, pencils.status});
  };
  const auto read_status = [&] {
    download(queue, dense(pencils.status, count), dense(result.known.data(), count));
  };

  launch(queue, SurveyPencil<T>{pencils, degrees});
  launch(queue, IsolatePencil<T>{pencils, degrees});
  normalise();
  if (scaling == PencilScaling::rows) {
    // The scales will go through a QR factorization, in which their squares must not underflow.
    launch(queue, EquilibratePencil<T>{pencils, fractions, kRows, 1, kLargestEntryExponent<T>});
  }
  // A pencil that a sweep leaves alone stays so, while the others go on.
  for (int sweep = 1; sweep <= kMostPencilSweeps; ++sweep) {
    if (scaling == PencilScaling::rows_and_columns) {
      for (int side : {kRows, kColumns})
        launch(queue, EquilibratePencil<T>{pencils, fractions, side, sweep, -kExponentOfZero});
    }
    read_status();
    const auto has_changed = [&](const PencilStatus<R>& one) {
      return one.changing_sweep == sweep;
    };
    if (scaling != PencilScaling::rows_and_columns ||
        std::none_of(result.known.begin(), result.known.end(), has_changed))
      break;
  }
  if (result.any_is_scaled()) normalise(), read_status();
  return result;
}

template <class T>
void standardise_forms(Session& session, PencilForms<T> forms, const PencilStatus<Real<T>>* status,
                       Ratios<Real<T>> values) {
  session.begin_stage("standardise");
  const Session::Scope scope(session);
  const auto turns = device_batch<BlockTurn<T>>(session, forms.s.count, forms.s.rows);
  launch(session.queue(), StandardiseBlocks<T>{forms, status, turns, values});
  launch(session.queue(), ApplyBlockTurns<T>{forms, turns});
}

template <class T>
void multiply_each(Session& session, Batch<const T> a, Op op_a, Batch<const T> b, Op op_b,
                   Batch<T> c) {
  if (c.count == 1) return gemm<T>(session.queue(), 1, {a[0], op_a}, {b[0], op_b}, 0, c[0]);
  launch(session.queue(), MultiplyEach<T>{a, b, op_a == Op::adjoint, op_b == Op::adjoint, c});
}

#define HYBRID_INSTANTIATE(T)                                                             \
  template BalancedPencils<T> balance_pencils(Session&, Batch<const T>, Batch<const T>,   \
                                              PencilScaling);                             \
  template void standardise_forms(Session&, PencilForms<T>, const PencilStatus<Real<T>>*, \
                                  Ratios<Real<T>>);                                       \
  template void multiply_each(Session&, Batch<const T>, Op, Batch<const T>, Op, Batch<T>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
