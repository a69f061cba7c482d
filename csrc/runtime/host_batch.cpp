#include "runtime/host_batch.h"

#include "runtime/errors.h"

namespace hybrid {

Index host_chunk(const Session& session, Index batch_count, Index member_bytes) {
  constexpr Index kChunkBytes = 32 << 20;
  if (session.on_host()) return batch_count;
  return min(max(kChunkBytes / max(member_bytes, 1), session.settings().host_threads), batch_count);
}

void spread_over_host(const Session& session, Index count, Index batch_count,
                      const std::function<void(Session&, Index)>& solve) {
  const int threads = session.settings().host_threads;
  Settings of_worker = session.settings();
  of_worker.host_threads = int(max(threads / batch_count, 1));
  of_worker.log = false;
  const Index share = ceil_div(count, 8 * threads);
  cpu::parallel_for(ceil_div(count, share), threads, [&](Index piece) {
    Session worker(of_worker);
    const Range members = Range{0, count}.piece(piece, share);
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
  });
}

}  // namespace hybrid
