#include "operations/eig/vector_repair.h"

#include "kernels/eig/vector_repair.h"
#include "kernels/schur/adjoint.h"
#include "stages/balance/balance.h"
#include "stages/hessenberg/hessenberg.h"
#include "stages/noise/noise.h"
#include "stages/qr_iteration/qr_iteration.h"

namespace hybrid {

template <class T>
bool repair_vectors(Session& session, const EigProblem<T>& solved, Matrix<T> h, Matrix<T> z) {
  using R = Real<T>;
  Queue& queue = session.queue();
  const Index n = h.rows;
  const Balancing unbalanced = balance(session, solved.a[0], BalanceSteps::into_range, h).value();
  session.begin_stage("check");
  Noise<R>* const noise = measure_noise<T>(session, h);
  const Matrix<T> combinations = session.device_matrix<T>(n, kProbes);
  std::vector<VectorSet<T>> sets;
  for (bool left : {false, true}) {
    const auto vectors = (left ? solved.left : solved.right)[0];
    if (vectors.empty()) continue;
    sets.push_back(
        {vectors, left, solved.values.data, unbalanced.status, session.device_matrix<R>(n).data});
    launch(queue, CombineRows<T>{h, left, combinations});
    launch(queue, EstimateResiduals<T>{sets.back(), combinations, noise});
  }
  if (!fetch(queue, &noise->amplified)) return true;

  reduce_to_hessenberg(session, h, unbalanced.active, z);
  if (!reduce_to_schur(session, h, unbalanced.active, z)) return false;
  session.begin_stage("repair");
  const Index at_once = ceil_div(n, 4);
  const Batch<T> scratch = device_batch<T>(session, at_once, 2, n);
  for (const VectorSet<T>& set : sets) {
    if (set.left) launch(queue, TakeAdjoint<T>{h, z});
    launch(queue, RepairVectors<T>{set, h, z, scratch});
  }
  return true;
}

#define HYBRID_INSTANTIATE(T) \
  template bool repair_vectors(Session&, const EigProblem<T>&, Matrix<T>, Matrix<T>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
