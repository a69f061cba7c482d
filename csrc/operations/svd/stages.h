// The routes and stages of the SVD.
#pragma once

#include "kernels/svd/svd_problem.h"
#include "runtime/session.h"

namespace hybrid::svd {

// jacobi.cpp: a whole batch on the device.
template <class T>
void solve_by_jacobi(Session& session, const TallSvds<T>& svds);
template <class T>
Workspace jacobi_workspace(const Budget& budget, const TallSvds<T>& svds);

// by_bidiagonal.cpp: one matrix, through the stages below.
template <class T>
void solve_by_bidiagonal(Session& session, const TallSvds<T>& one);
template <class T>
Workspace bidiagonal_workspace(const Budget& budget, const TallSvds<T>& one);

// The real entries of an upper bidiagonal matrix. The last of `above` is not used.
struct Band {
  Matrix<double> diagonal, above;
};

// bidiagonalise.cpp: a = Q·B·Pᴴ for a with no more columns than rows. The reflectors of Q stay
// below the band and those of P, conjugated, to its right. Their factors are the two columns of
// `tau`.
template <class T>
void bidiagonalise(Session& session, Matrix<T> a, Band band, Matrix<T> tau);
Workspace panels_workspace(const Budget& budget, Index rows, Index cols, Index entry);

// divide_and_conquer.cpp: the SVD of B, with the values multiplied by 2^exponent. The vectors may
// be empty.
template <class T>
void divide_and_conquer(Session& session, Band band, int exponent, Matrix<Real<T>> values,
                        Matrix<T> left, Matrix<T> right);

}  // namespace hybrid::svd
