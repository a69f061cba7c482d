// The triangular equation behind a pencil's derivatives and the discrete Lyapunov equation. It does
// not guard against overflow: the caller scales its matrices to about one.
#include "kernels/common/fill.h"
#include "kernels/pencil/stein_wave.h"
#include "operations/operation.h"
#include "runtime/fitting.h"

namespace hybrid {
namespace {

template <class T>
int room_for(const Budget& budget, const Arguments& call) {
  const Index wanted = min(budget.settings().sylvester_tile, max(call.rows(), call.cols()));
  return largest_fitting(budget, wanted, 1, SteinWave<T>::shared_bytes);
}

template <class T>
Workspace workspace(const Budget& budget, const Arguments& call) {
  if (max(call.rows(), call.cols()) <= room_for<T>(budget, call)) return {};
  return {call.count() * call.rows() * call.cols() * Index(sizeof(T))};
}

template <class T>
void solve(Session& session, const Arguments& call) {
  const Batch<T> y = call.result<T>("y");
  if (y.flat().empty()) return;
  session.begin_stage("stein");
  Queue& queue = session.queue();
  SteinWave<T> kernel{call.operand<T>("f"),
                      call.operand<T>("s"),
                      call.operand<T>("t"),
                      call.operand<T>("r"),
                      call.operand<T>("factors"),
                      y,
                      {},
                      room_for<T>(session, call)};
  if (const char* e = getenv("EQ_THREADS")) kernel.most_threads = atoi(e);  // TEMP
  if (kernel.wave().count() > 1) {
    copy(queue, kernel.f.flat(), y.flat());
    kernel.f = y, kernel.w = device_batch<T>(session, y.count, y.rows, y.cols);
    launch(queue, set_to_zero(kernel.w.flat()));
  }
  for (; kernel.number < kernel.wave().count(); ++kernel.number) launch(queue, kernel);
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
