// Eigenvalues and eigenvectors of general matrices.
#pragma once

#include "runtime/session.h"

namespace hybrid {

template <class T>
struct EigProblem {
  Batch<const T> a;
  Batch<ComplexOf<T>> values;
  // Members without rows stand for vectors that are not wanted.
  Batch<ComplexOf<T>> left, right;
  bool balance;
};

// A matrix that is not finite, or does not converge, gets NaN in all of its results.
template <class T>
void solve_eig(Session& session, const EigProblem<T>& problem);

}  // namespace hybrid
