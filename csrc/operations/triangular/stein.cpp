// The triangular equation behind a pencil's derivatives and the discrete Lyapunov equation. It does
// not guard against overflow: the caller scales its matrices to about one.
#include "kernels/common/fill.h"
#include "kernels/pencil/stein_wave.h"
#include "operations/operation.h"
#include "runtime/fitting.h"

namespace hybrid {
namespace {

template <class T>
Workspace workspace(const Budget&, const Arguments& call) {
  return {call.count() * call.rows() * call.cols() * Index(sizeof(T))};
}

template <class T>
void solve(Session& session, const Arguments& call) {
  const Batch<T> y = call.result<T>("y");
  if (y.flat().empty()) return;
  session.begin_stage("stein");
  Queue& queue = session.queue();
  const Batch<T> w = device_batch<T>(session, y.count, y.rows, y.cols);
  copy(queue, call.operand<T>("f").flat(), y.flat());
  launch(queue, set_to_zero(w.flat()));
  const Index wanted = min(session.settings().sylvester_tile, max(y.rows, y.cols));
  SteinWave<T> kernel{call.operand<T>("s"),
                      call.operand<T>("t"),
                      call.operand<T>("r"),
                      call.operand<T>("factors"),
                      y,
                      w,
                      largest_fitting(session, wanted, 1, SteinWave<T>::shared_bytes),
                      0};
  for (; kernel.wave < kernel.waves(); ++kernel.wave) launch(queue, kernel);
}

}  // namespace

// s·y − t·y·r = f, where factors(i, j) stands for 1/(s(i, i) − t(i, i)·r(j, j)).
Operation describe_triangular_stein() {
  const Size m = Size::named("m"), n = Size::named("n");
  return {"triangular_stein",
          {{"f", Kind::same, {m, n}},
           {"factors", Kind::same, {m, n}},
           {"s", Kind::same, {m, m}},
           {"t", Kind::same, {m, m}},
           {"r", Kind::same, {n, n}}},
          {},
          {{"y", Kind::same, {m, n}}},
          HYBRID_IN_EACH_TYPE(workspace),
          HYBRID_IN_EACH_TYPE(solve)};
}

}  // namespace hybrid
