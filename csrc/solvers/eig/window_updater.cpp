#include "solvers/eig/window_updater.h"

#include <algorithm>

namespace hybrid {
namespace {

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

}  // namespace

template <class T>
WindowUpdater<T>::WindowUpdater(Session& session, Queue& near, Queue& far, Matrix<T> h, Matrix<T> z,
                                Index active_end, Index largest_window)
    : session_(session), near_(near), far_(far), h_(h), z_(z), active_end_(active_end) {
  // The ring takes no more memory than most of the matrix.
  const Index affordable = h.rows * h.rows * 7 / 8 / (largest_window * largest_window);
  const Index segments = z.empty() ? 1 : affordable < 64 ? 2 : 4;
  const Index capacity =
      std::clamp<Index>(affordable / segments, 1, UpdateWindows<T>::kMostWindows);
  for (Index i = 0; i < segments; ++i) {
    T* const memory = session.device_matrix<T>(largest_window * largest_window, capacity).data;
    segments_.push_back({{memory, capacity, largest_window, largest_window}, &session.event()});
  }
  if (session.settings().method != Method::resident)
    scratch_ = session.device_matrix<T>(h.rows * largest_window, 2);
}

template <class T>
Batch<T> WindowUpdater<T>::reserve(Index count) {
  if (Index(waiting_.size()) + count > capacity()) flush();
  const Index first = waiting_.size();
  return segments_.front().transforms.slice({first, first + count});
}

template <class T>
void WindowUpdater<T>::apply(const std::vector<Window>& windows) {
  const Matrix<T> unconverged = h_.top_left(active_end_, active_end_);
  // One window's rows cross another's columns, so the two sides cannot run together.
  if (windows.size() == 1) {
    update(near_, unconverged, unconverged, true, windows, waiting_.size());
  } else {
    update(near_, unconverged, {}, true, windows, waiting_.size());
    update(near_, {}, unconverged, true, windows, waiting_.size());
  }
  if (!z_.empty()) waiting_.insert(waiting_.end(), windows.begin(), windows.end());
}

template <class T>
void WindowUpdater<T>::set_active_end(Index active_end) {
  if (active_end != active_end_) flush();
  active_end_ = active_end;
}

template <class T>
void WindowUpdater<T>::flush() {
  if (waiting_.empty()) return;
  session_.order(near_, far_);
  update(far_, h_.col_block({active_end_, h_.cols}), z_, false, waiting_, 0);
  far_.record(*segments_.front().free);
  waiting_.clear();
  std::rotate(segments_.begin(), segments_.begin() + 1, segments_.end());
  near_.wait(*segments_.front().free);
}

template <class T>
void WindowUpdater<T>::update(Queue& queue, Matrix<T> left, Matrix<T> right, bool beside_diagonal,
                              const std::vector<Window>& windows, Index first_transform) {
  const Range used{first_transform, first_transform + Index(windows.size())};
  UpdateWindows<T> kernel{
      left, right, beside_diagonal, segments_.front().transforms.slice(used), {}};
  std::copy(windows.begin(), windows.end(), kernel.windows);
  if (scratch_.empty()) {
    launch(queue, kernel);
  } else {
    update_by_gemm(queue, kernel, scratch_.col(beside_diagonal).data);
  }
}

#define HYBRID_INSTANTIATE(T) template class WindowUpdater<T>;
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
