// The equations that Schur forms make triangular.
#include "operations/operation.h"
#include "runtime/host_batch.h"
#include "stages/noise/noise.h"
#include "stages/sylvester/triangular_equations.h"

namespace hybrid {
namespace {

bool is_fused(const Budget& budget, const Arguments& call) {
  return min(call.count(), min(call.rows(), call.cols())) > 0 &&
         budget.fuses(max(call.rows(), call.cols()));
}

template <class T>
auto sylvester_arrays(const Arguments& call) {
  return std::tuple{call.operand<T>("f"), call.operand<T>("r"), call.operand<T>("s"),
                    call.result<T>("y")};
}

template <class T>
Workspace sylvester_call_workspace(const Budget& budget, const Arguments& call) {
  if (is_fused(budget, call)) return {};
  return workspace_of_each(budget, {}, sylvester_arrays<T>(call));
}

template <class T>
void solve_sylvester(Session& session, const Arguments& call) {
  const auto [f, r, s, y] = sylvester_arrays<T>(call);
  if (is_fused(session, call)) return fused_sylvester<T>(session, f, r, s, y);
  solve_each(session, triangular_sylvester<T>, f, r, s, y);
}

// Without sides, no eigenvalue is marked.
template <class T, bool kSided>
auto sqrt_arrays(const Arguments& call) {
  const Batch<const int> none{nullptr, call.count(), 0, 0};
  return std::tuple{call.operand<T>("t"), kSided ? call.operand<int>("on_cut") : none,
                    call.result<T>("u")};
}

template <class T, bool kSided = false>
Workspace sqrt_call_workspace(const Budget& budget, const Arguments& call) {
  const bool regular = kSided && call.flag("regular");
  if (is_fused(budget, call)) return {regular ? 0 : call.count() * Index(sizeof(int))};
  const Workspace one = regular ? Workspace{} : noise_workspace<T>(call.rows());
  return workspace_of_each(budget, one, sqrt_arrays<T, kSided>(call));
}

template <class T, bool kSided = false>
void solve_sqrt(Session& session, const Arguments& call) {
  const auto [t, on_cut, u] = sqrt_arrays<T, kSided>(call);
  const bool regular = kSided && call.flag("regular");
  if (is_fused(session, call)) return fused_sqrt<T>(session, t, on_cut, u, regular);
  const auto solve_member = [&](Session& where, auto... matrices) {
    triangular_sqrt<T>(where, matrices..., regular);
  };
  solve_each(session, solve_member, t, on_cut, u);
}

template <class T>
constexpr auto sided_workspace = sqrt_call_workspace<T, true>;
template <class T>
constexpr auto solve_sided = solve_sqrt<T, true>;

}  // namespace

// r·y + y·s = f
Operation describe_triangular_sylvester() {
  const Size m = Size::named("m"), n = Size::named("n");
  return {"triangular_sylvester",
          {{"f", Kind::same, {m, n}}, {"r", Kind::same, {m, m}}, {"s", Kind::same, {n, n}}},
          {},
          {{"y", Kind::same, {m, n}}},
          HYBRID_IN_EACH_TYPE(sylvester_call_workspace),
          HYBRID_IN_EACH_TYPE(solve_sylvester)};
}

// u·u = t
Operation describe_triangular_sqrt() {
  const Size n = Size::named("n");
  return {"triangular_sqrt",
          {{"t", Kind::same, {n, n}}},
          {},
          {{"u", Kind::same, {n, n}}},
          HYBRID_IN_EACH_TYPE(sqrt_call_workspace),
          HYBRID_IN_EACH_TYPE(solve_sqrt)};
}

// The same, with the marked eigenvalues' roots above the real axis.
Operation describe_sided_sqrt() {
  const Size n = Size::named("n");
  return {"sided_sqrt",
          {{"t", Kind::same, {n, n}}, {"on_cut", Kind::int32, {n}}},
          {{"regular", false}},
          {{"u", Kind::same, {n, n}}},
          HYBRID_IN_EACH_TYPE(sided_workspace),
          HYBRID_IN_EACH_TYPE(solve_sided)};
}

}  // namespace hybrid
