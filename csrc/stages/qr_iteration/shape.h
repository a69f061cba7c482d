// What the entries along a Hessenberg matrix's diagonal ask of its deflation windows.
#pragma once

#include "kernels/schur/safeguards.h"
#include "runtime/session.h"

namespace hybrid {

struct Shape {
  Grading grading;
  // Whether the entries above the diagonal outweigh those below it, as in upwind transport.
  bool leans_up;
};

template <class T>
Shape measure_shape(Session& session, In<T> h) {
  // Where eigenvalues are repeated, up to two rows in three lean.
  constexpr double kShareThatLeans = 0.875;
  const Matrix<RowShape> rows = session.pinned_matrix<RowShape>(h.rows);
  launch(session.queue(), MeasureRows<T>{h, rows.data});
  session.queue().synchronize();
  // The reduction mixes no other row into the first, which may therefore be tiny in a matrix that
  // only falls. That alone is not worth narrow windows.
  const Index first = h.rows > Grading::kLargestWithoutWindows + 1;
  Grading grading;
  Index leaning = 0;
  for (Index k = first; k < h.rows; ++k)
    grading.add(rows(k, 0).level), leaning += rows(k, 0).lean > 0;
  return {grading, leaning > kShareThatLeans * h.rows};
}

// The order of the deflation window for a matrix of order n.
inline Index window_for(Shape shape, Index n, Index usual) {
  // Narrow windows stand in for sweeps only if they have room to grow.
  if (shape.grading.wants_narrow_windows())
    return min(max(usual, Grading::kLargestWithoutWindows), n);
  if (!shape.leans_up) return min(usual, n);
  // Sweeps keep such a matrix's ill-conditioned eigenvalues, but a window that deflates only some
  // loses digits with each of its rows. Only a large matrix cannot do without wide ones.
  constexpr Index kMostRowsAtOnce = 80, kLeastRows = 6, kEntriesPerRow = 4096;
  return n <= kMostRowsAtOnce ? n : min(usual, max(n * n / kEntriesPerRow, kLeastRows));
}

}  // namespace hybrid
