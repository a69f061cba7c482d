#include "operations/schur/branch_cut.h"

#include "kernels/schur/branch_cut.h"
#include "operations/operation.h"

namespace hybrid {
namespace {

// Few eigenvalues are near the axis, so this many blocks seldom get two of a large matrix's.
constexpr Index kMostBlocks = 1024;

Index scratch_columns(Index count, Index n) { return 2 * min(n * count, kMostBlocks); }

template <class T>
Workspace workspace(const Budget&, const Arguments& call) {
  return on_cut_workspace(call.count(), call.rows(), sizeof(T));
}

template <class T>
void solve(Session& session, const Arguments& call) {
  find_on_cut<T>(session, call.operand<T>("t"), call.operand<T>("z"), call.operand<T>("a"),
                 call.result<int>("on_cut"));
}

}  // namespace

template <class T>
void find_on_cut(Session& session, Batch<const T> t, Batch<const T> z, Batch<const T> a,
                 Batch<int> on_cut) {
  if (t.flat().empty()) return;
  session.begin_stage("cut");
  const Index n = t.rows;
  const Batch<int> reaching = device_batch<int>(session, t.count, n);
  const Matrix<T> scratch = session.device_matrix<T>(n, scratch_columns(t.count, n));
  launch(session.queue(), FindOnCut<T>{t, z, a, {}, reaching, scratch});
  launch(session.queue(), FindOnCut<T>{t, z, a, reaching, on_cut, scratch});
}

Workspace on_cut_workspace(Index count, Index n, Index entry) {
  return {n * (count * Index(sizeof(int)) + scratch_columns(count, n) * entry)};
}

#define HYBRID_INSTANTIATE(T)                                                            \
  template void find_on_cut<T>(Session&, Batch<const T>, Batch<const T>, Batch<const T>, \
                               Batch<int>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

Operation describe_on_cut() {
  const Size n = Size::named("n");
  return {"on_cut",
          {{"t", Kind::same, {n, n}}, {"z", Kind::same, {n, n}}, {"a", Kind::same, {n, n}}},
          {},
          {{"on_cut", Kind::int32, {n}}},
          HYBRID_IN_EACH_TYPE(workspace),
          HYBRID_IN_EACH_TYPE(solve)};
}

}  // namespace hybrid
