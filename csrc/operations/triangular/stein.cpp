// The triangular equations with an unknown between two factors: those of a pencil's derivatives and
// of the discrete Lyapunov equation. Neither guards against overflow.
#include "kernels/common/fill.h"
#include "kernels/pencil/stein_wave.h"
#include "kernels/schur/discrete_wave.h"
#include "operations/operation.h"
#include "stages/sylvester/waves.h"

namespace hybrid {
namespace {

template <template <class> class Kernel, class T>
Workspace workspace(const Budget& budget, const Arguments& call) {
  const Index order = max(call.rows(), call.cols());
  if (order <= tile_room<Kernel<T>>(budget, order)) return {};
  return {call.count() * call.rows() * call.cols() * Index(sizeof(T))};
}

template <template <class> class Kernel, class T>
void solve_in_waves(Session& session, const Arguments& call, Kernel<T> kernel) {
  const Batch<T> y = kernel.y;
  if (y.flat().empty()) return;
  session.begin_stage("stein");
  Queue& queue = session.queue();
  kernel.room = tile_room<Kernel<T>>(session, max(call.rows(), call.cols()));
  if (kernel.wave().count() > 1) {
    copy(queue, kernel.f.flat(), y.flat());
    kernel.f = y, kernel.w = device_batch<T>(session, y.count, y.rows, y.cols);
    launch(queue, set_to_zero(kernel.w.flat()));
  }
  launch_waves(queue, kernel);
}

template <class T>
constexpr auto stein_workspace = workspace<SteinWave, T>;

template <class T>
void solve_stein(Session& session, const Arguments& call) {
  solve_in_waves(
      session, call,
      SteinWave<T>{call.operand<T>("f"), call.operand<T>("s"), call.operand<T>("t"),
                   call.operand<T>("r"), call.operand<T>("factors"), call.result<T>("y")});
}

template <class T>
constexpr auto discrete_workspace = workspace<DiscreteWave, T>;

template <class T>
void solve_discrete(Session& session, const Arguments& call) {
  solve_in_waves(session, call,
                 DiscreteWave<T>{call.operand<T>("f"), call.operand<T>("r"), call.operand<T>("s"),
                                 call.result<T>("y")});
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
          HYBRID_IN_EACH_TYPE(stein_workspace),
          HYBRID_IN_EACH_TYPE(solve_stein)};
}

// y − r·y·s = f
Operation describe_discrete_sylvester() {
  const Size m = Size::named("m"), n = Size::named("n");
  return {"discrete_sylvester",
          {{"f", Kind::same, {m, n}}, {"r", Kind::same, {m, m}}, {"s", Kind::same, {n, n}}},
          {},
          {{"y", Kind::same, {m, n}}},
          HYBRID_IN_EACH_TYPE(discrete_workspace),
          HYBRID_IN_EACH_TYPE(solve_discrete)};
}

}  // namespace hybrid
