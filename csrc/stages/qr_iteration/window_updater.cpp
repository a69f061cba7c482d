#include "stages/qr_iteration/window_updater.h"

#include <algorithm>

#include "stages/qr_iteration/host_window_update.h"

namespace hybrid {
namespace {

constexpr Index kMostTransformsPerSegment = 96, kMostSegments = 64;

template <class T>
void update_by_gemm(Queue& queue, const UpdateWindows<T>& update, T* scratch) {
  for (Index i = 0; i < update.transforms.count; ++i) {
    const Window window = update.windows[i];
    const Matrix<const T> u = update.transforms[i].top_left(window.size, window.size);
    const auto replace = [&](Matrix<T> part, Factor<T> first, Factor<T> second) {
      const Matrix<T> product = dense(scratch, part.rows, part.cols);
      gemm(queue, 1, first, second, 0, product);
      copy(queue, product, part);
    };
    const Matrix<T> rows = update.left.block(window.rows(), update.columns_of(window));
    const Matrix<T> columns = update.right.block(update.rows_of(window), window.rows());
    replace(rows, adjoint(u), rows);
    replace(columns, columns, u);
  }
}

struct Ring {
  Index segments, capacity;
};

// The ring takes no more memory than most of the matrix.
Ring ring_for(const Budget& budget, Index n, Index largest_window, bool two_queues, bool vectors) {
  const Index affordable = n * n * 7 / 8 / (largest_window * largest_window);
  const Index segments = !two_queues ? 1 : affordable < 64 ? 2 : 4;
  // The capacity shapes the schedule, and so must not depend on whether there are vectors.
  const Index capacity = std::clamp<Index>(affordable / segments, 1, kMostTransformsPerSegment);
  if (!vectors) return {1, capacity};
  if (!two_queues || !budget.by(Method::resident)) return {segments, capacity};
  // The early rounds have more far updates than they can hide, and the late ones fewer.
  return {std::clamp(affordable / capacity, segments, kMostSegments), capacity};
}

bool updates_by_gemm(const Budget& budget) {
  return !budget.by(Method::resident) && !budget.on_host();
}

}  // namespace

Workspace updater_workspace(const Budget& budget, Index n, Index largest_window, bool vectors,
                            Index entry) {
  if (n == 0) return {};
  const auto [segments, capacity] = ring_for(budget, n, largest_window, true, vectors);
  // Under "lapack", the stages run on the host.
  const Index products = updates_by_gemm(budget) && !budget.by(Method::lapack) ? 2 * n : 0;
  return {(segments * capacity * largest_window + products) * largest_window * entry};
}

template <class T>
WindowUpdater<T>::WindowUpdater(Session& session, Queue& near, Queue& far, Matrix<T> h, Matrix<T> z,
                                Index active_end, Index largest_window)
    : session_(session), near_(near), far_(far), h_(h), z_(z), active_end_(active_end) {
  const auto [segments, capacity] =
      ring_for(session, h.rows, largest_window, &near != &far, !z.empty());
  for (Index i = 0; i < segments; ++i) {
    T* const memory = session.device_matrix<T>(largest_window * largest_window, capacity).data;
    segments_.push_back({{memory, capacity, largest_window, largest_window}, &session.event()});
  }
  if (updates_by_gemm(session)) scratch_ = session.device_matrix<T>(h.rows * largest_window, 2);
}

template <class T>
Batch<T> WindowUpdater<T>::reserve(Index count) {
  if (used_ + count > segments_.front().transforms.count) {
    flush();
    start_segment();
  }
  return segments_.front().transforms.slice({used_, used_ + count});
}

template <class T>
void WindowUpdater<T>::apply(const std::vector<Window>& windows, bool is_awaited) {
  if (windows.empty()) return;
  const Batch<const T> transforms = reserve(windows.size());
  const auto update_of = [&](Matrix<T> left, Index first_column, Matrix<T> right,
                             bool above_window) {
    UpdateWindows<T> update{left, right, first_column, above_window, transforms, {}};
    std::copy(windows.begin(), windows.end(), update.windows);
    return update;
  };
  const Matrix<T> unconverged = h_.top_left(active_end_, active_end_);
  // Our kernel gives a line the same bits in any launch. A GEMM's depend on its shape.
  const bool at_once = !z_.empty() && &near_ == &far_ && !is_awaited && waiting_.empty() &&
                       session_.settings().method == Method::resident;
  // One window's rows cross another's columns, so h's two sides cannot run together.
  if (at_once) {
    update(near_, {update_of(h_, 0, z_, false)});
    update(near_, {update_of({}, 0, unconverged, true)});
  } else if (windows.size() == 1) {
    update(near_, {update_of(unconverged, 0, unconverged, true)});
  } else {
    update(near_, {update_of(unconverged, 0, {}, true)});
    update(near_, {update_of({}, 0, unconverged, true)});
  }
  if (at_once || z_.empty()) return;
  waiting_.push_back(update_of(h_, active_end_, z_, false));
  used_ += transforms.count;
}

template <class T>
void WindowUpdater<T>::flush() {
  if (waiting_.empty()) return;
  session_.order(near_, far_);
  update(far_, waiting_);
  waiting_.clear();
  // Unless the far queue may fall behind, the same memory serves again while a cache has it.
  if (&near_ == &far_ || !session_.by(Method::resident)) start_segment();
}

template <class T>
void WindowUpdater<T>::start_segment() {
  if (used_ == 0) return;
  far_.record(*segments_.front().free);
  used_ = 0;
  std::rotate(segments_.begin(), segments_.begin() + 1, segments_.end());
  near_.wait(*segments_.front().free);
}

template <class T>
void WindowUpdater<T>::update(Queue& queue, const std::vector<UpdateWindows<T>>& updates) {
  const Settings& settings = session_.settings();
  if (settings.method == Method::resident) {
    for (const UpdateWindows<T>& update : updates) launch(queue, update);
  } else if (session_.on_host()) {
    update_windows_on_host(updates, settings.host_threads);
  } else {
    for (const UpdateWindows<T>& update : updates)
      update_by_gemm(queue, update, scratch_.col(&queue == &far_).data);
  }
}

#define HYBRID_INSTANTIATE(T) template class WindowUpdater<T>;
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
