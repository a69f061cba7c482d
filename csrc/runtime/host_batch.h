// The frame of the "lapack" method: whole matrices on the host, a batch spread over the workers.
#pragma once

#include <tuple>

#include "cpu_lapack/worker_pool.h"
#include "kernels/common/copy_words.h"
#include "runtime/concurrent_batch.h"

namespace hybrid {

// How many members of a batch are on the host at one time.
Index host_chunk(const Budget& budget, Index batch_count, Index member_bytes);
// The threads that help with one member, whose inputs have this many bytes.
int member_threads(const Budget& budget, Index batch_count, Index input_bytes);
// Calls solve(a host session with `threads_each`, i) for each i below `count`.
void spread_over_host(Session& session, Index count, int threads_each, const SolveMember& solve);

// A larger mirror is in ordinary memory.
inline constexpr Index kMostPinnedMirror = 32 << 20;

template <class T>
Index member_bytes(Batch<T> batch) {
  return batch.rows * batch.cols * Index(sizeof(T));
}

template <class T>
Index input_bytes(Batch<T> batch) {
  return std::is_const_v<T> ? member_bytes(batch) : 0;
}

// Host memory that stands in for some members of a batch on the device. A batch of const entries is
// an input, and any other an output. The host may touch it once it has synchronized with the queue.
template <class T>
class HostMirror {
 public:
  HostMirror(Session& session, Batch<T> batch) : session_(session), device_(batch), host_(batch) {
    if (session.on_host()) return;
    const Matrix<T> flat = batch.flat();
    using Entry = std::remove_const_t<T>;
    Matrix<Entry> memory;
    if (flat.rows * flat.cols * Index(sizeof(T)) <= kMostPinnedMirror) {
      memory = session.busy_pinned_matrix<Entry>(flat.rows, flat.cols);
    } else {
      fault_point("an allocation");
      ordinary_.reset(new Entry[flat.rows * flat.cols]);
      memory = dense(ordinary_.get(), flat.rows, flat.cols);
    }
    if constexpr (std::is_const_v<T>) copy(session.queue(), flat, memory);
    host_.data = memory.data;
  }

  Matrix<T> operator[](Index i) const { return host_[i]; }

  // Leaves a small output to `together`, as each of a vendor's copies costs as much as a launch.
  void write_back(CopyRuns& together) const {
    if constexpr (!std::is_const_v<T>) {
      static_assert(alignof(T) >= alignof(Word<4>));
      if (session_.on_host()) return;
      const Index bytes = host_.count * member_bytes(host_);
      if (bytes > kMostBytesByKernel) return copy(session_.queue(), host_.flat(), device_.flat());
      together.add({reinterpret_cast<const Word<4>*>(host_.data),
                    reinterpret_cast<Word<4>*>(device_.data), int(bytes / 4)});
    }
  }

 private:
  static constexpr Index kMostBytesByKernel = 64 << 10;

  Session& session_;
  Batch<T> device_, host_;
  std::unique_ptr<std::remove_const_t<T>[]> ordinary_;
};

// Calls solve(host session, member i of each batch...) for every i, on matrices in host memory.
template <class Solve, class First, class... Rest>
void solve_on_host(Session& session, Solve solve, Batch<First> first, Batch<Rest>... rest) {
  static_assert((!std::is_const_v<First> + ... + !std::is_const_v<Rest>) <= CopyRuns::kMostRuns);
  if (first.count == 0) return;
  const Index bytes = (member_bytes(first) + ... + member_bytes(rest));
  const int threads =
      member_threads(session, first.count, (input_bytes(first) + ... + input_bytes(rest)));
  session.begin_stage("host");
  for (Range chunk : blocks({0, first.count}, host_chunk(session, first.count, bytes))) {
    const Session::Scope scope(session);
    const std::tuple mirrors{HostMirror(session, first.slice(chunk)),
                             HostMirror(session, rest.slice(chunk))...};
    session.queue().synchronize();
    spread_over_host(session, chunk.size(), threads, [&](Session& worker, Index i) {
      std::apply([&](const auto&... mirror) { solve(worker, mirror[i]...); }, mirrors);
    });
    CopyRuns together{};
    std::apply([&](const auto&... mirror) { (mirror.write_back(together), ...); }, mirrors);
    launch(session.queue(), together);
  }
}

// What solve_on_host takes, if `one` is what a member does.
template <class First, class... Rest>
Workspace workspace_on_host(const Budget& budget, Workspace one, Batch<First> first,
                            Batch<Rest>... rest) {
  const Index chunk =
      host_chunk(budget, first.count, (member_bytes(first) + ... + member_bytes(rest)));
  Workspace all{0, 0, busy_threads(budget, chunk) * in_chunks(one).total()};
  if (budget.on_host()) return all;
  for (Index bytes : {chunk * member_bytes(first), chunk * member_bytes(rest)...})
    (bytes <= kMostPinnedMirror ? all.pinned : all.host) += bytes;
  return all;
}

// Calls solve(session, member i of each batch...) for every i, where the method wants it.
template <class Solve, class First, class... Rest>
void solve_each(Session& session, Workspace usual, Solve solve, Batch<First> first,
                Batch<Rest>... rest) {
  if (first.flat().empty()) return;
  if (session.by(Method::lapack)) return solve_on_host(session, solve, first, rest...);
  solve_concurrently(session, first.count, usual,
                     [&](Session& where, Index i) { solve(where, first[i], rest[i]...); });
}

// What solve_each takes, if `one` is what a member does.
template <class First, class... Rest>
Workspace workspace_of_each(const Budget& budget, Workspace usual, Workspace one,
                            Batch<First> first, Batch<Rest>... rest) {
  if (first.flat().empty()) return {};
  if (budget.by(Method::lapack)) return workspace_on_host(budget, one, first, rest...);
  return concurrent_workspace(budget, first.count, usual, one);
}

// The same two, for a solver that takes no more than most do.
template <class Solve, class First, class... Rest>
void solve_each(Session& session, Solve solve, Batch<First> first, Batch<Rest>... rest) {
  solve_each(session, usual_workspace(first), solve, first, rest...);
}
template <class First, class... Rest>
Workspace workspace_of_each(const Budget& budget, Workspace one, Batch<First> first,
                            Batch<Rest>... rest) {
  return workspace_of_each(budget, usual_workspace(first), one, first, rest...);
}

// And for an operation that lists its batches once.
template <class Solve, class... Batches>
void solve_each(Session& session, Solve solve, std::tuple<Batches...> batches) {
  std::apply([&](auto... batch) { solve_each(session, solve, batch...); }, batches);
}
template <class... Batches>
Workspace workspace_of_each(const Budget& budget, Workspace one, std::tuple<Batches...> batches) {
  return std::apply([&](auto... batch) { return workspace_of_each(budget, one, batch...); },
                    batches);
}

}  // namespace hybrid
