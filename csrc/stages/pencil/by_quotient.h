// The generalized Schur form of one large pencil from the Schur form of b⁻¹·a, with a certificate.
//
// b is made triangular, with its smallest columns first, and its infinite eigenvalues are split
// off. The quotient's rows then fall, which the QR iteration respects. Its Schur vectors give z,
// and a QR factorization gives q. That is not backward stable for every pencil, so s and t are
// formed anew from the given matrices, and what lies below their blocks is measured before it is
// dropped.
#pragma once

#include "stages/pencil/forms.h"

namespace hybrid {

enum class QuotientAttempt {
  // Without pivoting, which is faster, and merges in a batch. Gives up at once unless b is tame.
  plain,
  pivoted,
  // The same on the adjoint pencil, whose grading is another.
  flipped
};

// The batches have one member, and all four forms are wanted. True if they are certified; their
// blocks of order two are not standardised yet.
template <class T>
bool reduce_by_quotient(Session& session, const BalancedPencils<T>& pencil, PencilForms<T> forms,
                        QuotientAttempt attempt);
template <class T>
Workspace quotient_workspace(const Budget& budget, Index n);

}  // namespace hybrid
