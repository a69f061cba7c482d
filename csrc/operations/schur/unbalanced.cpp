// A second way to solve the equations whose balanced solution has not held up.
//
// Only the members of a batch that are `wanted` cost time, and the others' results are zero. A
// program of array operations could not skip them without joining the batch's shards. The estimates
// of workspace are for a batch that is wanted whole.
#include <algorithm>

#include "kernels/common/fill.h"
#include "operations/operation.h"
#include "operations/schur/branch_cut.h"
#include "operations/schur/forms.h"
#include "runtime/host_batch.h"
#include "stages/sylvester/triangular_equations.h"

namespace hybrid {
namespace {

template <class T>
struct Schur {
  Matrix<T> t, z;
};

template <class T>
Schur<T> decompose(Session& session, In<T> a, Matrix<T> z) {
  const Matrix<T> t = session.device_matrix<T>(a.rows, a.rows);
  const Session::Scope scope(session);
  schur_form(session, a, t, z);
  return {t, z};
}

// result = left·middle·right, which may overwrite the middle.
template <class T>
void transform(Session& session, Exactly<Factor<T>> left, In<T> middle, Exactly<Factor<T>> right,
               Matrix<T> result) {
  const Session::Scope scope(session);
  const Matrix<T> half = session.device_matrix<T>(middle.rows, middle.cols);
  gemm(session.queue(), 1, left, middle, 0, half);
  gemm(session.queue(), 1, half, right, 0, result);
}

template <class T>
void sylvester(Session& session, In<T> q, In<T> r, In<T> a, In<T> b, Matrix<T> x, Matrix<T> y) {
  const Schur<T> of_a = decompose(session, a, session.device_matrix<T>(a.rows, a.rows));
  const Schur<T> of_b = decompose(session, b, session.device_matrix<T>(b.rows, b.rows));
  const Matrix<T> f = session.device_matrix<T>(q.rows, q.cols);
  for (const auto& [given, solution] : {std::pair{q, x}, std::pair{r, y}}) {
    transform(session, adjoint(of_a.z), given, of_b.z, f);
    triangular_sylvester(session, f, of_a.t, of_b.t, solution);
    transform(session, of_a.z, solution, adjoint(of_b.z), solution);
  }
}

template <class T>
void root(Session& session, In<T> a, Matrix<T> x, Matrix<T> u, Matrix<T> z) {
  const Matrix<T> t = decompose(session, a, z).t;
  const Matrix<int> on_cut = session.device_matrix<int>(a.rows);
  find_on_cut<T>(session, batch_of_one(t), batch_of_one(z), batch_of_one(a), batch_of_one(on_cut));
  triangular_sqrt(session, t, on_cut, u, /*regular=*/false);
  transform(session, z, u, adjoint(z), x);
}

template <class Solve, class... Entries>
void solve_wanted(Session& session, Batch<const int> wanted, Solve solve,
                  Batch<Entries>... batches) {
  const auto clear = [&](auto batch) {
    if constexpr (!std::is_const_v<std::remove_pointer_t<decltype(batch.data)>>)
      launch(session.queue(), set_to_zero(batch.flat()));
  };
  (clear(batches), ...);
  const auto first = std::get<0>(std::tuple{batches...});
  if (first.flat().empty()) return;
  std::vector<int> flags(wanted.count);
  download(session.queue(), wanted.flat(), dense(flags.data(), 1, wanted.count));
  if (!session.by(Method::lapack)) {
    std::vector<Index> chosen;
    for (Index i = 0; i < wanted.count; ++i) {
      if (flags[i] != 0) chosen.push_back(i);
    }
    return solve_chosen(session, chosen, wanted.count, usual_workspace(first),
                        [&](Session& where, Index i) { solve(where, batches[i]...); });
  }
  // Neighbours go to the host together.
  for (auto end = flags.begin(); end != flags.end();) {
    const auto begin = std::find_if(end, flags.end(), [](int flag) { return flag != 0; });
    end = std::find(begin, flags.end(), 0);
    const Session::Scope scope(session);
    solve_on_host(session, solve, batches.slice({begin - flags.begin(), end - flags.begin()})...);
  }
}

template <class T>
auto sylvester_arrays(const Arguments& call) {
  return std::tuple{call.operand<T>("q"), call.operand<T>("r"), call.operand<T>("a"),
                    call.operand<T>("b"), call.result<T>("x"),  call.result<T>("y")};
}

template <class T>
Workspace sylvester_workspace(const Budget& budget, const Arguments& call) {
  const Index m = call.rows(), n = call.cols(), entry = sizeof(T);
  // f and a product of its size borrow from the decompositions.
  Workspace passing = schur_form_workspace<T>(budget, max(m, n));
  passing.device = max(passing.device, 2 * m * n * entry);
  return workspace_of_each(budget, Workspace{2 * (m * m + n * n) * entry} + passing,
                           sylvester_arrays<T>(call));
}

template <class T>
void solve_sylvester(Session& session, const Arguments& call) {
  const auto [q, r, a, b, x, y] = sylvester_arrays<T>(call);
  solve_wanted(session, call.operand<int>("wanted"), sylvester<T>, q, r, a, b, x, y);
}

template <class T>
auto root_arrays(const Arguments& call) {
  return std::tuple{call.operand<T>("a"), call.result<T>("x"), call.result<T>("u"),
                    call.result<T>("z")};
}

template <class T>
Workspace root_workspace(const Budget& budget, const Arguments& call) {
  const Index n = call.rows(), entry = sizeof(T);
  const Workspace one = Workspace{n * n * entry} +
                        in_turn(schur_form_workspace<T>(budget, n), on_cut_workspace(1, n, entry));
  return workspace_of_each(budget, one, root_arrays<T>(call));
}

template <class T>
void solve_root(Session& session, const Arguments& call) {
  const auto [a, x, u, z] = root_arrays<T>(call);
  solve_wanted(session, call.operand<int>("wanted"), root<T>, a, x, u, z);
}

}  // namespace

// a·x + x·b = q and a·y + y·b = r
Operation describe_unbalanced_sylvester() {
  const Size m = Size::named("m"), n = Size::named("n");
  return {"unbalanced_sylvester",
          {{"q", Kind::same, {m, n}},
           {"r", Kind::same, {m, n}},
           {"a", Kind::same, {m, m}},
           {"b", Kind::same, {n, n}},
           {"wanted", Kind::int32, {}}},
          {},
          {{"x", Kind::same, {m, n}}, {"y", Kind::same, {m, n}}},
          HYBRID_IN_EACH_TYPE(sylvester_workspace),
          HYBRID_IN_EACH_TYPE(solve_sylvester)};
}

// x·x = a and x = z·u·zᴴ, where a's largest entry is about one.
Operation describe_unbalanced_sqrt() {
  const Size n = Size::named("n");
  return {"unbalanced_sqrt",
          {{"a", Kind::same, {n, n}}, {"wanted", Kind::int32, {}}},
          {},
          {{"x", Kind::same, {n, n}}, {"u", Kind::same, {n, n}}, {"z", Kind::same, {n, n}}},
          HYBRID_IN_COMPLEX_TYPES(root_workspace),
          HYBRID_IN_COMPLEX_TYPES(solve_root)};
}

}  // namespace hybrid
