#include "stages/fused/fused.h"

#include "kernels/eig/eig_by_block.h"
#include "kernels/eig/eig_by_thread.h"
#include "kernels/eig/eig_by_warp.h"

namespace hybrid {
namespace {

constexpr Index kLargestForWarp = 32;
// With fewer warps than this, a multiprocessor mostly waits.
constexpr Index kEnoughWarps = 16;

// How often this many entries fit a block's shared memory.
template <class T>
Index times_fitting(const Budget& budget, Index entries) {
  return budget.shared_bytes() / shared_bytes_for<T>(entries);
}

enum class Team { thread, warp, block };

// The team decides the last bits, and so must not depend on which vectors are wanted.
template <class T>
Team team_for(const Budget& budget, Index n) {
  const Index fitting = times_fitting<T>(budget, FusedLayout<T>(int(n), 2).size());
  if (n <= budget.settings().thread_size && fitting >= budget.limits().lanes) return Team::thread;
  return n <= kLargestForWarp && fitting > 0 ? Team::warp : Team::block;
}

// The entries of a member's h and z that are in device memory, and the members of one launch.
struct Spill {
  Index h_size, z_size, chunk;
};

template <class T>
Spill spill_of(const Budget& budget, const FusedProblem<T>& problem) {
  const Index n = problem.a.rows, count = problem.a.count;
  if (team_for<T>(budget, n) == Team::thread) return {0, 0, count};
  const FusedLayout<T> layout(problem);
  const bool spills_h = times_fitting<T>(budget, layout.size(false)) == 0;
  // Slower access to z is the lesser loss when shared memory would leave the device half idle.
  const Index with_z = times_fitting<T>(budget, layout.size());
  // A sweep then takes h and z in one pass, for which they must lie together.
  const bool shares_pass = 2 * n <= budget.limits().lanes && with_z > 0;
  const bool spills_z = !shares_pass &&
                        with_z * ceil_div(n, budget.limits().lanes) < kEnoughWarps &&
                        count > with_z * budget.limits().max_resident;

  const Index h_size = spills_h ? layout.h_size() : 0, z_size = spills_z ? layout.z_size() : 0;
  return {h_size, z_size, min(count, budget.affordable((h_size + z_size) * sizeof(T)))};
}

template <class T>
Matrix<T> take_spilled(Session& session, Index size, Index chunk) {
  return size == 0 ? Matrix<T>{} : session.device_matrix<T>(size, chunk);
}

// In blocks of whole warps, where each matrix has `team` threads and `size` shared entries.
template <template <class> class Kernel, class T>
void launch_teams(Session& session, Kernel<T> kernel, int team, Index size) {
  const Limits& limits = session.limits();
  const Index count = kernel.problem.a.count, per_warp = limits.lanes / team;
  // The warps that a multiprocessor has shared memory and registers for.
  const Index fitting =
      min(times_fitting<T>(session, size * per_warp), Kernel<T>::kThreads / limits.lanes);
  const Index most = Kernel<T>::kMostMatricesPerBlock / per_warp;
  // Two smaller blocks may hold more than one large one.
  const Index warps = fitting < most + most / 4 ? min(fitting, most) : min(fitting / 2, most);
  // A half-empty round of blocks takes nearly as long as a full one, so a few are made equal.
  const Index needed = ceil_div(count, per_warp * limits.max_resident), at_once = fitting / warps;
  const Index blocks = needed <= warps ? 1 : round_up(ceil_div(needed, warps), at_once);
  const Index each = per_warp * (blocks <= 2 * at_once ? ceil_div(needed, blocks) : warps);
  kernel.matrices_per_block = int(each);
  launch(session.queue(),
         {ceil_div(count, each), int(each * team), shared_bytes_for<T>(each * size)}, kernel);
}

template <class T>
void solve_by_warps(Session& session, const FusedProblem<T>& problem) {
  const Spill spill = spill_of(session, problem);
  const Matrix<T> z = take_spilled<T>(session, spill.z_size, spill.chunk);
  for (Range members : blocks({0, problem.a.count}, spill.chunk)) {
    launch_teams(session, EigByWarp<T>{problem.slice(members), 0, z}, session.limits().lanes,
                 FusedLayout<T>(problem).size(z.empty()));
  }
}

bool may_decline(Index n) { return n > Grading::kLargestWithoutWindows; }

template <class T>
std::vector<Index> solve_by_blocks(Session& session, const FusedProblem<T>& problem) {
  const Spill spill = spill_of(session, problem);
  bool* const solved =
      may_decline(problem.a.rows) ? session.pinned_matrix<bool>(problem.a.count).data : nullptr;
  EigByBlock<T> kernel{problem, take_spilled<T>(session, spill.h_size, spill.chunk),
                       take_spilled<T>(session, spill.z_size, spill.chunk), nullptr};
  for (Range members : blocks({0, problem.a.count}, spill.chunk)) {
    kernel.problem = problem.slice(members);
    if (solved) kernel.solved = solved + members.begin;
    launch(session.queue(), kernel);
  }
  if (!solved) return {};

  session.queue().synchronize();
  std::vector<Index> declined;
  for (Index i = 0; i < problem.a.count; ++i) {
    if (!solved[i]) declined.push_back(i);
  }
  return declined;
}

}  // namespace

template <class T>
std::vector<Index> solve_fused(Session& session, FusedProblem<T> problem) {
  session.begin_stage("fused");
  const Session::Scope scope(session);
  problem.most_sweeps = int(session.settings().most_sweeps);
  const Team team = team_for<T>(session, problem.a.rows);
  if (team == Team::block) return solve_by_blocks(session, problem);
  if (team == Team::warp) {
    solve_by_warps(session, problem);
  } else {
    launch_teams(session, EigByThread<T>{problem, 0}, 1, FusedLayout<T>(problem).size());
  }
  return {};
}

template <class T>
Workspace fused_workspace(const Budget& budget, const FusedProblem<T>& problem) {
  const Spill spill = spill_of(budget, problem);
  return {spill.chunk * (spill.h_size + spill.z_size) * Index(sizeof(T)),
          may_decline(problem.a.rows) ? problem.a.count : 0};
}

#define HYBRID_INSTANTIATE(T)                                         \
  template std::vector<Index> solve_fused(Session&, FusedProblem<T>); \
  template Workspace fused_workspace(const Budget&, const FusedProblem<T>&);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
