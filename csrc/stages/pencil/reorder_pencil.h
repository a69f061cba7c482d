// Moves chosen eigenvalues to the top of generalized Schur forms, all on the device.
//
// A large form is sorted in rounds of diagonal windows, as in stages/reorder. The host only follows
// which rows are selected, so it never waits within the sort.
#pragma once

#include "stages/pencil/forms.h"

namespace hybrid {

// A batch of several forms must be small enough for a block each. `status` is written: a member has
// failed if it is not finite, or if two blocks were too close to be swapped stably. The blocks are
// left to be standardised.
template <class T>
void sort_pencils(Session& session, PencilForms<T> forms, Batch<const int> selected,
                  PencilStatus<Real<T>>* status);
// For one form.
Workspace pencil_sort_workspace(const Budget& budget, Index n, Index entry);

}  // namespace hybrid
