// Sylvester equations and square roots for upper triangular matrices, all on the device.
//
// Both halve the problem and join the halves by GEMM, down to blocks that a kernel solves in waves
// of tiles. Neither guards against overflow: the caller scales its matrices to about one.
#pragma once

#include "runtime/session.h"

namespace hybrid {

// Solves r·y + y·s = f. If that has no solution, y is not finite or, through rounding, huge.
template <class T>
void triangular_sylvester(Session& session, In<T> f, In<T> r, In<T> s, Matrix<T> y);

// The root u of t whose eigenvalues are the principal roots of t's, except that those marked in
// `on_cut`, which may be empty, get the root above the real axis. If there is no such u, it is not
// finite or, through rounding, huge. t must be zero below its diagonal. Unless it is `regular`,
// entries that may be rounding errors count as zero where they would make u huge.
template <class T>
void triangular_sqrt(Session& session, In<T> t, In<int> on_cut, Matrix<T> u, bool regular);

// The same two for a batch of small matrices, all in the same launches. The root takes an int for
// each.
template <class T>
void fused_sylvester(Session& session, Batch<const T> f, Batch<const T> r, Batch<const T> s,
                     Batch<T> y);
template <class T>
void fused_sqrt(Session& session, Batch<const T> t, Batch<const int> on_cut, Batch<T> u,
                bool regular);

}  // namespace hybrid
