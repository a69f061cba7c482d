#include "solvers/eig/fused.h"

#include "kernels/eig_by_block.h"
#include "kernels/eig_by_thread.h"
#include "kernels/eig_by_warp.h"

namespace hybrid {

constexpr int kLargestForWarp = 32;
constexpr Index kFewBlocks = 3;

template <class T>
void solve_eig_fused(Session& session, const EigProblem<T>& problem) {
  session.begin_stage("fused");
  const Settings& settings = session.settings();
  const Index shared_bytes = min(session.limits().shared_bytes, settings.shared_kib << 10);
  const EigByThread<T> by_thread{problem};
  if (problem.a.rows <= settings.thread_size && by_thread.grid().shared_bytes <= shared_bytes) {
    return launch(session.queue(), by_thread);
  }

  const FusedLayout<T> layout(problem);
  const Limits& limits = session.limits();
  const Index warps =
      min(shared_bytes / shared_bytes_for<T>(layout.size()), EigByWarp<T>::kMostMatricesPerBlock);
  if (layout.n <= kLargestForWarp && warps > 0) {
    const EigByWarp<T> by_warp{problem,
                               int(min(warps, ceil_div(problem.a.count, limits.max_resident)))};
    return launch(session.queue(), by_warp.grid(limits.lanes), by_warp);
  }

  const auto blocks_at_once = [&](Index entries) {
    return shared_bytes / shared_bytes_for<T>(layout.small_size() + entries);
  };
  const bool spills_h = blocks_at_once(layout.h_size()) == 0;
  // Slower access to z is the lesser loss when a few large blocks would leave the device half idle.
  const Index with_z = blocks_at_once(layout.h_size() + layout.z_size());
  const bool spills_z = with_z <= kFewBlocks && problem.a.count > with_z * limits.max_resident;
  const Index h_size = spills_h ? layout.h_size() : 0, z_size = spills_z ? layout.z_size() : 0;
  const Index chunk = min(problem.a.count, session.affordable((h_size + z_size) * sizeof(T)));
  const auto spill = [&](Index size) {
    return size == 0 ? Matrix<T>{} : session.device_matrix<T>(size, chunk);
  };
  EigByBlock<T> by_block{problem, spill(h_size), spill(z_size)};
  for (Range members : blocks({0, problem.a.count}, chunk)) {
    by_block.problem = problem.slice(members);
    launch(session.queue(), by_block);
  }
}

#define HYBRID_INSTANTIATE(T) template void solve_eig_fused(Session&, const EigProblem<T>&);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
