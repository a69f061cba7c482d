// Pivoted QR of one large matrix on the device: predicted pivots where they pay, and the classical
// algorithm where they do not.
#include "kernels/qr/qr_gram.h"
#include "stages/pivoted_qr/stages.h"

namespace hybrid::qr {
namespace {

// A prediction works on all columns at once. It costs about one classical step for this many.
constexpr Index kColumnsPerStep = 32;
// And this many steps for its launches and waits.
constexpr Index kOverheadSteps = 4;

template <class T>
bool prediction_pays(const Factorization<T>& f, Index done, Index steps) {
  return steps * kColumnsPerStep >= f.a.cols - done;
}

template <class T>
bool suits_gram(const Budget& budget, const Factorization<T>& f, Index done) {
  const Matrix<T> a = f.trailing(done);
  // With the other buffers, this keeps the workspace within three times the matrix.
  const double most_bytes =
      (sizeof(T) < sizeof(Wide<T>) ? 2.0 : 1.5) * f.a.rows * f.a.cols * sizeof(T);
  return a.rows >= budget.settings().gram_rows &&
         double(a.cols) * a.cols * sizeof(Wide<T>) <= most_bytes;
}

template <class T>
bool is_tall(const Budget& budget, Matrix<T> a) {
  return a.rows >= budget.settings().tall_ratio * a.cols;
}

}  // namespace

template <class T>
Index factor_on_device(Session& session, const Factorization<T>& f, Index fixed_columns) {
  Index done = min(fixed_columns, f.steps());
  if (done > 0) {
    session.begin_stage("unpivoted");
    factor_unpivoted(session, f.a, f.tau.data, {0, done});
  }
  // Classical steps follow each poor prediction, twice as many each time, so that few are wasted.
  Index classical_steps = session.settings().panel_width;
  bool try_gram = true, try_triangle = true;
  // The last steps move their columns through the Gram matrix's memory.
  const bool takes_gram = prediction_pays(f, 0, f.steps()) && suits_gram(session, f, 0);
  const Index last_steps = takes_gram ? start_of_last_steps(session, f) : f.steps();
  while (!is_finished(session, f, done)) {
    if (done >= last_steps) return factor_last_steps(session, f, done);
    const Index start = done;
    const bool may_predict = prediction_pays(f, done, f.steps() - done);
    if (may_predict && try_gram && suits_gram(session, f, done)) {
      const Index found = predict_from_gram(session, f, {done, last_steps});
      done = factor_as_predicted(session, f, {done, done + found});
      if (done == start && largest_norm(session, f, done) == 0) break;
      try_gram = prediction_pays(f, start, done - start - kOverheadSteps);
      continue;
    }
    if (may_predict && try_triangle && is_tall(session, f.trailing(done))) {
      done =
          factor_as_predicted(session, f, {done, done + predict_from_triangle(session, f, done)});
      try_triangle = false;
    } else {
      done = factor_by_device_panels(session, f, {done, min(done + classical_steps, f.steps())});
      classical_steps *= 2;
    }
    try_gram = true;
  }
  return done;
}

template <class T>
Workspace resident_workspace(const Budget& budget, Matrix<T> a, Index steps) {
  const Factorization<T> f{a, nullptr, {}};
  const Index m = a.rows, n = a.cols, entry = sizeof(T), wide = sizeof(Wide<T>);
  const Index matrix = m * n * entry;
  const bool may_predict = prediction_pays(f, 0, steps);
  if (may_predict && suits_gram(budget, f, 0)) {
    const Index gram = n * n * wide, widened = entry < wide ? ceil_div(m, 8) * n * wide : 0;
    const Index factor = min(budget.settings().cholesky_block, ceil_div(n, 8)) * n * wide;
    // The columns are moved through the Gram matrix's memory, if they fit.
    return {gram + max(widened, factor) + (matrix > gram ? matrix : 0)};
  }
  if (may_predict && is_tall(budget, a))
    return Workspace{n * n * entry + matrix} + reflector_workspace(budget, m, n, entry);
  return {(m + n) * min(budget.settings().panel_width, steps) * entry};
}

#define HYBRID_INSTANTIATE(T)                                             \
  template Workspace resident_workspace(const Budget&, Matrix<T>, Index); \
  template Index factor_on_device(Session&, const Factorization<T>&, Index);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid::qr
