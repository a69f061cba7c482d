#include "solvers/eig.h"

namespace hybrid {

template <class T>
void solve_eig(Session&, const EigProblem<T>&) {
  throw std::logic_error("eig is not implemented");
}

#define HYBRID_INSTANTIATE(T) template void solve_eig(Session&, const EigProblem<T>&);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
