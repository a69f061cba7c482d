#include "solvers/eig/eig.h"

#include <algorithm>

#include "kernels/eig_results.h"
#include "kernels/fill.h"
#include "runtime/host_batch.h"
#include "runtime/square_workspace.h"
#include "solvers/eig/balance.h"
#include "solvers/eig/eigenvectors.h"
#include "solvers/eig/hessenberg.h"
#include "solvers/eig/schur.h"

namespace hybrid {
namespace {

template <class T>
struct Results {
  Matrix<ComplexOf<T>> values, left, right;
};

// Overwrites the Schur decomposition t, z of the balanced matrix.
template <class T>
void write_vectors(Session& session, Matrix<T> t, Matrix<T> z, const Balancing& balancing,
                   In<char> device_pair_starts, Results<T> results) {
  session.begin_stage("vectors");
  Queue& queue = session.queue();
  const Index n = t.rows;
  std::vector<char> pair_starts(n);
  if (!kIsComplex<T>) copy(queue, device_pair_starts, dense(pair_starts.data(), n));
  const Matrix<T> y = square_workspace<T>(session, n);

  const auto solve = [&](Matrix<ComplexOf<T>> vectors, bool left) {
    // The result's memory serves as scratch until it is written.
    schur_eigenvectors(session, t, z, pair_starts, dense(reinterpret_cast<T*>(vectors.data), n, n),
                       y);
    launch(queue, NormaliseVectors<T>{t, y, balancing, left, vectors});
  };
  if (!results.right.empty()) solve(results.right, false);
  if (!results.left.empty()) {
    launch(queue, TakeAdjoint<T>{t, z});
    std::reverse(pair_starts.begin(), pair_starts.end() - 1);
    solve(results.left, true);
  }
}

template <class T>
bool try_to_solve(Session& session, In<T> a, bool balanced, Results<T> results) {
  const Index n = a.rows;
  const bool wants_vectors = !results.left.empty() || !results.right.empty();
  const Matrix<T> h = square_workspace<T>(session, n);
  const Matrix<T> z = wants_vectors ? square_workspace<T>(session, n) : Matrix<T>{};
  const Matrix<char> pair_starts = session.device_matrix<char>(n);

  const std::optional<Balancing> balancing =
      balance(session, a, balanced ? BalanceSteps::equilibrate : BalanceSteps::into_range, h);
  if (!balancing) return false;
  if (wants_vectors) {
    // Workspace is kept until the call ends, so let the next stages borrow that of the last.
    const Session::Scope scope(session);
    square_workspace<T>(session, n);
  }
  reduce_to_hessenberg(session, h, balancing->active, z);
  if (!reduce_to_schur(session, h, balancing->active, z)) return false;
  launch(session.queue(),
         ReadEigenvalues<T>{h, balancing->status, results.values.data, pair_starts.data});
  if (wants_vectors) write_vectors(session, h, z, *balancing, pair_starts, results);
  return true;
}

template <class T>
void solve_one(Session& session, In<T> a, bool balanced, Results<T> results) {
  const Session::Scope scope(session);
  if (try_to_solve(session, a, balanced, results)) return;
  for (auto result : {results.values, results.left, results.right})
    launch(session.queue(), set_to_nan(result));
}

}  // namespace

template <class T>
void solve_eig(Session& session, const EigProblem<T>& problem) {
  if (problem.a.count == 0 || problem.a.rows == 0) return;
  const auto solve = [&](Session& where, In<T> a, auto values, auto left, auto right) {
    solve_one<T>(where, a, problem.balance, {values, left, right});
  };
  if (session.settings().method == Method::lapack) {
    return solve_on_host(session, solve, problem.a, problem.values, problem.left, problem.right);
  }
  for (Index i = 0; i < problem.a.count; ++i)
    solve(session, problem.a[i], problem.values[i], problem.left[i], problem.right[i]);
}

#define HYBRID_INSTANTIATE(T) template void solve_eig(Session&, const EigProblem<T>&);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
