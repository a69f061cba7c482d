// Small matrices whose columns lie so far apart that their entries' offsets need more than 32 bits.
#include <sys/mman.h>

#include <random>

#include "kernels/common/fill.h"
#include "kernels/qr/qr_columns.h"
#include "operations/eig/eigenvectors.h"
#include "stages/balance/balance.h"
#include "stages/hessenberg/hessenberg.h"
#include "stages/pivoted_qr/stages.h"
#include "stages/qr_iteration/qr_iteration.h"
#include "stages/reorder/reorder.h"
#include "stages/sylvester/triangular_equations.h"
#include "tests/native/checks.h"

namespace hybrid::stress {
namespace {

constexpr Index kOrder = 40, kMatrices = 8, kRows = 64 * kMatrices;

void solve_eigenproblem(Session& session, const std::vector<Matrix<float>>& m) {
  const Range active = balance<float>(session, m[0], BalanceSteps::equilibrate, m[1])->active;
  reduce_to_hessenberg(session, m[1], active, m[2]);
  std::vector<int> selected(kOrder);
  selected.back() = 1;
  require(reduce_to_schur(session, m[1], active, m[2]) &&
              move_selected_up(session, m[1], selected, m[2]),
          "the Schur form has failed");
  std::vector<char> pair_starts(kOrder);
  for (Index j = 0; j + 1 < kOrder; ++j) pair_starts[j] = m[1](j + 1, j) != 0;
  schur_eigenvectors<float>(session, m[1], m[2], pair_starts, m[3], m[4]);
}

void solve_triangles(Session& session, const std::vector<Matrix<float>>& m) {
  launch(session.queue(), Fill<float>{m[5], 0.25f, 4});
  triangular_sylvester<float>(session, m[0], m[5], m[5], m[6]);
  triangular_sqrt<float>(session, m[5], {}, m[7], /*regular=*/false);
}

void factor(Session& session, const std::vector<Matrix<float>>& m) {
  std::vector<Label> labels(kOrder);
  const qr::Factorization<float> f{m[0], labels.data(), m[5].col(0)};
  if (session.settings().method == Method::panel) {
    qr::factor_by_host_panels(session, f, 0);
  } else {
    factor_unpivoted(session, f.a, f.tau.data, {0, kOrder / 2});
    qr::factor_by_device_panels(session, f, {kOrder / 2, kOrder});
  }
}

// Returns all that the solvers have written.
std::vector<float> solve_at_stride(Method method, Index stride) {
  // Only the pages that are touched take memory.
  const std::size_t bytes = kOrder * stride * sizeof(float);
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(memory != MAP_FAILED, "cannot map the matrices");
  const Matrix<float> all{static_cast<float*>(memory), kRows, kOrder, stride};
  std::vector<Matrix<float>> matrices;
  for (Index i = 0; i < kMatrices; ++i)
    matrices.push_back(all.row_block({64 * i, 64 * i + kOrder}));
  std::mt19937 random;
  std::normal_distribution<float> normal;
  for (Index k = 0; k < kOrder * kOrder; ++k) matrices[0](k % kOrder, k / kOrder) = normal(random);

  Settings settings;
  settings.method = method;
  settings.panel_width = settings.reflector_block = settings.sylvester_tile = 4;
  settings.deflation_window = settings.vector_tile = settings.reorder_window = 8;
  settings.chase_window = settings.sylvester_block = 14;
  Session session(settings);
  for (auto solve : {solve_eigenproblem, solve_triangles, factor}) solve(session, matrices);

  std::vector<float> written(kRows * kOrder);
  copy(session.queue(), all, dense(written.data(), kRows, kOrder));
  munmap(memory, bytes);
  return written;
}

}  // namespace

void check_offsets(const Setup&) {
  for (Method method : {Method::panel, Method::resident}) {
    require(solve_at_stride(method, kRows) == solve_at_stride(method, kRows + (1 << 27)),
            "results change with the stride");
  }
}

}  // namespace hybrid::stress
