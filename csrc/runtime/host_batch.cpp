#include "runtime/host_batch.h"

#include "cpu_lapack/scratch.h"
#include "runtime/errors.h"

namespace hybrid {

Index host_chunk(const Budget& budget, Index batch_count, Index member_bytes) {
  constexpr Index kChunkBytes = 32 << 20;
  if (budget.on_host()) return batch_count;
  return min(max(kChunkBytes / max(member_bytes, 1), budget.settings().host_threads), batch_count);
}

int member_threads(const Budget& budget, Index batch_count, Index input_bytes) {
  // With less than this each, waking a thread and filling its cache cost more than it saves.
  constexpr Index kLeastBytesPerThread = 32 << 10;
  return int(max(
      min(budget.settings().host_threads / batch_count, input_bytes / kLeastBytesPerThread), 1));
}

void spread_over_host(Session& session, Index count, int threads_each, const SolveMember& solve) {
  const int threads = session.settings().host_threads;
  Settings of_worker = session.settings();
  of_worker.host_threads = threads_each;
  of_worker.log = false;
  const Index share = ceil_div(count, 8 * threads);
  std::atomic<Index> most_held{0};
  cpu::parallel_for(ceil_div(count, share), threads, [&](Index piece) {
    Session worker(of_worker);
    const Range members = Range{0, count}.piece(piece, share);
    cpu::take_largest_work_area();
    try {
      worker.begin_stage("host");
      for (Index i = members.begin; i < members.end; ++i) {
        const Session::Scope scope(worker);
        solve(worker, i);
        cpu::share_core();
      }
    } catch (...) {
      rethrow_in_stage(worker.report().stage());
    }
    const Index held =
        worker.workspace_bytes() + worker.pinned_bytes() + Index(cpu::take_largest_work_area());
    for (Index most = most_held; most < held && !most_held.compare_exchange_weak(most, held);) {
    }
  });
  session.note_host_workspace(busy_threads(session, count) * most_held);
}

}  // namespace hybrid
