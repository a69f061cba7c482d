// The two ways to reduce one panel of a Hessenberg reduction.
#pragma once

#include <memory>

#include "runtime/session.h"

namespace hybrid {

// A panel's transformation Q = I − W·Vᴴ of the rows below its first diagonal entry, and Y = A·W
// for the same rows. They lie side by side on the device as [P | V | Y | W], followed by a column
// of scratch and one that starts with the reflectors' factors tau. P is room for (A·Q)ᴴ·W.
template <class T>
struct PanelFactors {
  Matrix<T> all;
  Index width;

  static Index columns_for(Index width) { return 4 * width + 2; }
  Matrix<T> p() const { return parts({0, 1}); }
  Matrix<T> v() const { return parts({1, 2}); }
  Matrix<T> y() const { return parts({2, 3}); }
  Matrix<T> w() const { return parts({3, 4}); }
  Matrix<T> p_and_v() const { return parts({0, 2}); }
  Matrix<T> v_and_y() const { return parts({1, 3}); }
  Matrix<T> tau() const { return all.col(4 * width + 1).row_block({0, width}); }

 private:
  Matrix<T> parts(Range which) const {
    return all.col_block({which.begin * width, which.end * width});
  }
};

template <class T>
class PanelReducer {
 public:
  virtual ~PanelReducer() = default;
  // `a` holds the active rows below the panel's first diagonal entry, and the active columns from
  // that entry on. Gives the panel's columns their final values, and leaves the others as they are.
  virtual void reduce(Queue& queue, Matrix<T> a, PanelFactors<T> factors) = 0;
};

// The reducer of the session's method, for panels of at most this size.
template <class T>
std::unique_ptr<PanelReducer<T>> make_panel_reducer(Session& session, Index rows, Index width);

}  // namespace hybrid
