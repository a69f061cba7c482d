#include "stages/reorder/reorder.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "cpu_lapack/window.h"
#include "cpu_lapack/worker_pool.h"
#include "stages/qr_iteration/window_updater.h"

namespace hybrid {
namespace {

template <class T>
class Reordering {
 public:
  Reordering(Session& session, Matrix<T> t, std::vector<int> selected, Matrix<T> z)
      : session_(session),
        queue_(session.urgent_queue()),
        t_(t),
        selected_(std::move(selected)),
        spacing_(session.settings().reorder_window - 1),
        largest_(min(spacing_ + 1, t.rows)),
        updater_(session, queue_, session.queue(), t, z, t.rows, largest_),
        forms_(pinned_windows()),
        transforms_(pinned_windows()) {
    subdiagonal_ = fetch_subdiagonal(session.queue(), t);
    for (Index i = 1; i < t.rows; ++i) {
      if (splits_pair(i)) selected_[i - 1] = selected_[i] = selected_[i - 1] || selected_[i];
    }
  }

  bool run() {
    session_.order(session_.queue(), queue_);
    bool stable = true;
    // Two neighbouring blocks share a window in one of any two rounds, so this ends.
    for (Index round = 0; stable && !is_sorted(); ++round) {
      const std::vector<Window> windows = unsorted_windows(round % 2 * (spacing_ / 2));
      for (Range some : blocks({0, Index(windows.size())}, forms_.count))
        stable = stable && sort({windows.begin() + some.begin, windows.begin() + some.end});
    }
    updater_.flush();
    session_.order(queue_, session_.queue());
    return stable;
  }

 private:
  Batch<T> pinned_windows() {
    const Index count = min(updater_.capacity(), t_.rows / spacing_ + 2);
    return {session_.pinned_matrix<T>(largest_ * largest_, count).data, count, largest_, largest_};
  }

  bool splits_pair(Index cut) const { return cut > 0 && subdiagonal_[cut - 1] != T(0); }
  bool is_sorted() const {
    return std::is_partitioned(selected_.begin(), selected_.end(), [](int x) { return x != 0; });
  }

  // Cuts at `offset` and its like, and leaves out the rows that would not move.
  std::vector<Window> unsorted_windows(Index offset) const {
    std::vector<Window> windows;
    for (Index cut = offset, begin = 0; begin < t_.rows; cut += spacing_) {
      const Index end = cut < t_.rows ? cut - splits_pair(cut) : t_.rows;
      Range rows{std::exchange(begin, end), end};
      while (!rows.empty() && selected_[rows.begin]) ++rows.begin;
      while (!rows.empty() && !selected_[rows.end - 1]) --rows.end;
      if (!rows.empty()) windows.push_back({std::int32_t(rows.begin), std::int32_t(rows.size())});
    }
    return windows;
  }

  bool sort(const std::vector<Window>& windows) {
    const Index count = windows.size();
    const auto on_device = [&](Index i) { return t_.block(windows[i].rows(), windows[i].rows()); };
    const auto on_host = [&](Batch<T> batch, Index i) {
      return batch[i].top_left(windows[i].size, windows[i].size);
    };
    for (Index i = 0; i < count; ++i) copy(queue_, on_device(i), on_host(forms_, i));
    queue_.synchronize();

    std::atomic<bool> stable{true};
    cpu::parallel_for(count, session_.settings().host_threads, [&](Index i) {
      if (!sort_on_host(windows[i].rows(), on_host(forms_, i), on_host(transforms_, i)))
        stable = false;
    });
    if (!stable) return false;

    for (Index i = 0; i < count; ++i) copy(queue_, on_host(forms_, i), on_device(i));
    copy(queue_, transforms_.slice({0, count}).flat(), updater_.reserve(count).flat());
    updater_.apply(windows);
    session_.report().count("windows", double(count));
    return true;
  }

  bool sort_on_host(Range rows, Matrix<T> form, Matrix<T> transform) {
    int* const selected = &selected_[rows.begin];
    if (!cpu::gather_selected(form, selected, transform)) return false;
    std::partition(selected, selected + rows.size(), [](int x) { return x != 0; });
    for (Index i = 0; i + 1 < rows.size(); ++i) subdiagonal_[rows.begin + i] = form(i + 1, i);
    return true;
  }

  Session& session_;
  Queue& queue_;
  const Matrix<T> t_;
  // The host's record of the rows, as they stand after the windows that it has sorted.
  std::vector<int> selected_;
  std::vector<T> subdiagonal_;
  // A cut moves up by a row to keep a pair whole, so a window may be longer than the spacing.
  const Index spacing_, largest_;
  WindowUpdater<T> updater_;
  const Batch<T> forms_, transforms_;
};

}  // namespace

template <class T>
bool move_selected_up(Session& session, Matrix<T> t, std::vector<int> selected, Matrix<T> z) {
  session.begin_stage("reorder");
  const Session::Scope scope(session);
  return Reordering<T>(session, t, std::move(selected), z).run();
}

Workspace reorder_workspace(const Budget& budget, Index n, Index entry) {
  const Index window = min(budget.settings().reorder_window, n);
  const Workspace updater = updater_workspace(budget, n, window, true, entry);
  // A round's windows and their transforms, but no more of either than half the ring holds.
  return updater + Workspace{0, min(2 * (n + 2 * window) * window * entry, updater.device)};
}

#define HYBRID_INSTANTIATE(T) \
  template bool move_selected_up(Session&, Matrix<T>, std::vector<int>, Matrix<T>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
