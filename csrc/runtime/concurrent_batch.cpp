#include "runtime/concurrent_batch.h"

#include <mutex>

#include "cpu_lapack/worker_pool.h"
#include "runtime/errors.h"
#include "runtime/merging/merged_batch.h"

namespace hybrid {
namespace {

bool merges(const Budget& budget) { return !budget.on_host() || budget.by(Method::resident); }

// How many members are in flight at one time. Merged ones go in chunks of one size.
Index places_for(const Budget& budget, Index count, Workspace usual) {
  const Settings& settings = budget.settings();
  const Index most = min(count, budget.affordable(usual.device));
  if (!merges(budget)) return min(most, settings.host_threads);
  const Index pinned = max(kPinnedReserve / merged_workspace(budget, 1, usual).pinned, 1);
  return ceil_div(count, ceil_div(count, min(min(most, pinned), settings.batch_members)));
}

// Several workers only on the host, whose queues do their work at once.
void solve_by_threads(Session& session, Index count, Index workers, const SolveMember& solve) {
  std::atomic<Index> next{0};
  const auto work = [&](Session& where) {
    for (Index i = next++; i < count; i = next++) {
      const Session::Scope scope(where);
      solve(where, i);
      cpu::share_core();
    }
  };
  if (workers <= 1) return work(session);

  session.begin_stage("batch");
  std::mutex mutex;
  const auto borrow_workspace = [&](Index bytes) {
    const std::lock_guard lock(mutex);
    return std::shared_ptr<char>(session.device_matrix<char>(bytes).data, [](char*) {});
  };
  Settings of_worker = session.settings();
  of_worker.host_threads /= int(workers);
  of_worker.log = false;
  cpu::parallel_for(workers, int(workers), [&](Index) {
    if (next >= count) return;
    Session worker(session.device(), std::nullopt, borrow_workspace, of_worker);
    worker.use_one_queue();
    worker.begin_stage("batch");
    try {
      work(worker);
      worker.finish();
    } catch (...) {
      next = count;
      rethrow_in_stage(worker.report().stage());
    }
  });
}

void solve_some(Session& session, Index count, Index batch_count, Workspace usual,
                const SolveMember& solve) {
  if (count == 0) return;
  const Index places = places_for(session, batch_count, usual);
  if (places > 1 && merges(session)) return solve_merged(session, count, places, solve);
  solve_by_threads(session, count, min(places, count), solve);
}

}  // namespace

Index busy_threads(const Budget& budget, Index members) {
  return min(members, min(budget.settings().host_threads, cpu::available_cores()));
}

Workspace concurrent_workspace(const Budget& budget, Index count, Workspace usual, Workspace one) {
  if (count <= 1) return one;
  const Index places = places_for(budget, count, usual);
  if (places == 1) return one;
  return merges(budget) ? merged_workspace(budget, places, one)
                        : busy_threads(budget, places) * in_chunks(one);
}

void solve_concurrently(Session& session, Index count, Workspace usual, const SolveMember& solve) {
  solve_some(session, count, count, usual, solve);
}

void solve_chosen(Session& session, const std::vector<Index>& chosen, Index batch_count,
                  Workspace usual, const SolveMember& solve) {
  solve_some(session, chosen.size(), batch_count, usual,
             [&](Session& where, Index i) { solve(where, chosen[i]); });
}

}  // namespace hybrid
