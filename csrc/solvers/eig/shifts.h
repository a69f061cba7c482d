// The shifts of a sweep, in the pairs that bulges carry. Each function returns how many it wrote.
#pragma once

#include <vector>

#include "kernels/common/francis.h"

namespace hybrid {

// Takes the eigenvalues in order. For a real matrix, conjugates are adjacent and stay together.
template <class T>
Index pair_shifts(const std::vector<ComplexOf<T>>& eigenvalues, Matrix<ShiftPair<Real<T>>> pairs) {
  Index count = 0;
  const ComplexOf<T>* single = nullptr;
  for (std::size_t i = 0; i < eigenvalues.size() && count < pairs.rows; ++i) {
    const ComplexOf<T> shift = eigenvalues[i];
    if (!kIsComplex<T> && shift.im != 0) {
      pairs(count++, 0) = {shift, conj(shift)};
      ++i;
    } else if (single) {
      pairs(count++, 0) = {*single, shift};
      single = nullptr;
    } else {
      single = &eigenvalues[i];
    }
  }
  if (single && count == 0) pairs(count++, 0) = {*single, *single};
  return count;
}

// Breaks the symmetry that stalls the iteration: points scattered around the window's last diagonal
// entries, as far from them as the subdiagonal is large. Each `attempt` gives other points.
template <class T>
Index exceptional_shifts(In<T> window, Index attempt, Matrix<ShiftPair<Real<T>>> pairs) {
  constexpr double kGoldenAngle = 2.399963229728653;
  const Index count = min(pairs.rows, window.rows / 2);
  for (Index i = 0; i < count; ++i) {
    const Index k = window.rows - 1 - 2 * i;
    const double radius = abs1(window(k, k - 1)) + (k >= 2 ? abs1(window(k - 1, k - 2)) : 0);
    const double angle = kGoldenAngle * double(attempt * count + i);
    const ComplexOf<T> centre(real(window(k, k)), imag(window(k, k)));
    const ComplexOf<T> offset(Real<T>(0.6 * radius * std::cos(angle)),
                              Real<T>(0.6 * radius * std::sin(angle)));
    pairs(i, 0) = {centre + offset, centre + conj(offset)};
  }
  return count;
}

}  // namespace hybrid
