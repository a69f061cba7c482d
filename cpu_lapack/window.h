// The QR algorithm on small Hessenberg matrices, on one host core.
//
// Entries are finite and at most 2^56 (single precision) or 2^480 (double) in size. They may be
// arbitrarily small, and complex subdiagonals need not be real. Results have exact zeros below
// their form, and 2×2 blocks are standardised: equal diagonal entries, off-diagonal ones of
// opposite sign.
#pragma once

#include <vector>

#include "device/matrix.h"

namespace hybrid::cpu {

template <class T>
void set_to_identity(Matrix<T> v) {
  for (Index j = 0; j < v.cols; ++j) {
    for (Index i = 0; i < v.rows; ++i) v(i, j) = T(i == j ? 1 : 0);
  }
}

// Overwrites the Hessenberg matrix h with its Schur form Vᴴ·h·V, and z with z·V. z's entries are at
// most about one in size. An empty z asks for the eigenvalues alone: only h's diagonal blocks are
// then meaningful. False if it did not converge.
template <class T>
bool small_schur(Matrix<T> h, Matrix<T> z, int most_sweeps);

template <class T>
struct Deflation {
  // Trailing rows that have converged. Never half of a 2×2 block.
  Index deflated = 0;
  // Those of them that were found after a lull.
  Index after_lull = 0;
  // The new entry left of the window's first row. It is zero if every row deflated.
  T coupling{};
  // Eigenvalues of the rest, those closest to converging first. For real T, conjugates are
  // adjacent.
  std::vector<ComplexOf<T>> shifts;
  // If the search has ended early, a Hessenberg matrix whose eigenvalues are the others.
  std::vector<T> unsolved;
  Index unsolved_rows = 0;
};

// How to look for eigenvalues that deflate. In many matrices, nearly all come before the first
// lull: a few rows on end that do not. A matrix that falls deflates less, and so keeps its small
// ones.
enum class Search { whole, until_lull, falling };

// Aggressive early deflation of a trailing window h, whose first row has `coupling` to its left.
// Sets v to a unitary matrix and overwrites h with vᴴ·h·v: a Hessenberg block, an exact zero on the
// subdiagonal, and the deflated rows in Schur form. If none deflate, v is the identity. If the
// window's QR iteration fails, fewer rows deflate and fewer shifts come back, but the
// transformation still holds.
template <class T>
Deflation<T> deflate_window(Matrix<T> h, T coupling, Matrix<T> v, int most_sweeps, Search search);

// Estimates eigenvalues of the unsolved part, until there are `wanted` shifts or no more to find.
template <class T>
void add_shifts(Deflation<T>& deflation, Index wanted, int most_sweeps);

// Moves the rows of the Schur form t that are `selected`, which splits no pair, to its top. Both
// groups keep their order. Sets v to a unitary matrix and overwrites t with vᴴ·t·v. False if two
// blocks were too close to be swapped stably.
template <class T>
bool gather_selected(Matrix<T> t, const int* selected, Matrix<T> v);

}  // namespace hybrid::cpu
