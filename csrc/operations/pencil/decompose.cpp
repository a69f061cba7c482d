#include "operations/pencil/decompose.h"

#include "kernels/pencil/pencil_scaling.h"
#include "kernels/pencil/qz_by_block.h"
#include "stages/pencil/by_quotient.h"

namespace hybrid {
namespace {

template <class T>
bool try_quotients(Session& session, const BalancedPencils<T>& pencil, PencilForms<T> forms,
                   RouteTally& tally) {
  const auto attempt = [&](QuotientAttempt how) {
    return reduce_by_quotient(session, pencil, forms, how);
  };
  // A pencil that needed scaling is seldom tame.
  if (!pencil.any_is_scaled() && attempt(QuotientAttempt::plain)) return true;
  if (attempt(QuotientAttempt::pivoted)) return true;
  ++tally.retries;
  return attempt(QuotientAttempt::flipped);
}

template <class T>
void reduce_by_qz(Session& session, const BalancedPencils<T>& pencils, PencilForms<T> forms) {
  session.begin_stage("qz");
  const bool fits = QzByBlock<T>::shared_bytes(forms.s.rows) <= session.shared_bytes();
  launch(session.queue(), LoadPencil<T>{pencils, Arrangement::permuted, forms});
  launch(session.queue(),
         QzByBlock<T>{forms, pencils.status, int(session.settings().most_sweeps), fits});
}

}  // namespace

template <class T>
void decompose_pencils(Session& session, const BalancedPencils<T>& pencils, PencilForms<T> forms,
                       Ratios<Real<T>> values, RouteTally& tally) {
  // A pencil that is not finite is loaded as zero, and QZ has nothing to do on it.
  if (goes_to_qz(session, forms.s.rows) || pencils.known[0].failed ||
      !try_quotients(session, pencils, forms, tally)) {
    reduce_by_qz(session, pencils, forms);
    tally.by_qz += forms.s.count;
  } else {
    ++tally.certified;
  }
  standardise_forms(session, forms, pencils.status, values);
}

template <class T>
Workspace decomposition_workspace(const Budget& budget, Index n) {
  const Workspace rows{n * pencil_bytes_per_row(sizeof(T))};
  return goes_to_qz(budget, n) ? rows : rows + quotient_workspace<T>(budget, n);
}

#define HYBRID_INSTANTIATE(T)                                                          \
  template void decompose_pencils(Session&, const BalancedPencils<T>&, PencilForms<T>, \
                                  Ratios<Real<T>>, RouteTally&);                       \
  template Workspace decomposition_workspace<T>(const Budget&, Index);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
