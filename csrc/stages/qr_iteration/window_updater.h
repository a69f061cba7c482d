// Carries the transforms of diagonal windows to the rest of a matrix and to its Schur vectors.
//
// The QR iteration needs only the columns that have not converged, so those are updated at once, on
// the near queue. The converged columns and the Schur vectors follow on the far queue, which fills
// the device while the near one chases bulges. The transforms wait for that in a ring of segments.
#pragma once

#include "kernels/schur/window_update.h"
#include "runtime/session.h"

namespace hybrid {

template <class T>
class WindowUpdater {
 public:
  // An empty z asks for the eigenvalues alone. Columns from `active_end` on have converged.
  WindowUpdater(Session& session, Queue& near, Queue& far, Matrix<T> h, Matrix<T> z,
                Index active_end, Index largest_window);

  // The most windows in one call.
  Index capacity() const {
    return min(segments_.front().transforms.count, UpdateWindows<T>::kMostWindows);
  }
  // Where work on the near queue is to leave the next `count` transforms.
  Batch<T> reserve(Index count);
  // Applies the reserved transforms, whose windows are disjoint. If the host waits for the near
  // updates, the far ones wait for flush() even on the same queue.
  void apply(const std::vector<Window>& windows, bool is_awaited = false);
  void set_active_end(Index active_end) { active_end_ = active_end; }
  // Sends out the far updates that are still waiting.
  void flush();

 private:
  struct Segment {
    Batch<T> transforms;
    Event* free;
  };

  void start_segment();
  void update(Queue& queue, const std::vector<UpdateWindows<T>>& updates);

  Session& session_;
  Queue &near_, &far_;
  Matrix<T> h_, z_;
  Index active_end_;
  // The first one is being filled.
  std::vector<Segment> segments_;
  Index used_ = 0;
  std::vector<UpdateWindows<T>> waiting_;
  // For the results of a device's GEMM: a column for each queue.
  Matrix<T> scratch_;
};

Workspace updater_workspace(const Budget& budget, Index n, Index largest_window, bool vectors,
                            Index entry);

}  // namespace hybrid
