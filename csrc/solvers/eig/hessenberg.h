// Reduction to Hessenberg form.
//
// A panel is reduced on the host or by a kernel (hessenberg_panels.h), and the device applies it by
// GEMM: on the urgent queue to the rows that the next panel needs, and on the other to the rest.
#pragma once

#include "runtime/session.h"

namespace hybrid {

// Overwrites h, which is upper triangular outside `active`, with Qᴴ·h·Q. Writes Q unless q is
// empty.
template <class T>
void reduce_to_hessenberg(Session& session, Matrix<T> h, Range active, Matrix<T> q);

}  // namespace hybrid
