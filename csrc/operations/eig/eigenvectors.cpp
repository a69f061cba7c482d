#include "operations/eig/eigenvectors.h"

#include "kernels/common/fill.h"
#include "kernels/eig/back_substitution.h"
#include "runtime/fitting.h"
#include "stages/noise/noise.h"

namespace hybrid {
namespace {

// Wide enough for GEMM's full speed, and narrow enough to skip most of a triangle's zeros.
constexpr Index kProductWidth = 512;
constexpr int kTilesPerBand = 4;

template <class T>
void back_substitute(Session& session, SolveTile<T> solve, const std::vector<char>& pair_starts) {
  Queue& queue = session.queue();
  const Index n = solve.t.rows;
  const Index height =
      largest_fitting(session, session.settings().vector_tile, 2, SolveTile<T>::shared_bytes);

  launch(queue, set_to_zero(solve.x));
  const auto eliminate = [&](Range solved, Range rows) {
    const Range columns{solved.begin, n};
    gemm(queue, -1, solve.t.block(rows, solved), solve.x.block(solved, columns), 1,
         solve.x.block(rows, columns));
  };
  const auto tile_above = [&](Index end) {
    const Index begin = max(end - height, 0);
    return Range{begin + (begin > 0 && pair_starts[begin - 1]), end};
  };
  // The rows above a band take all its tiles in one product, and so pass through memory less often.
  for (Range band{n, n}; band.begin > 0; band.end = band.begin) {
    for (int i = 0; i < kTilesPerBand; ++i) band.begin = tile_above(band.begin).begin;
    for (Index end = band.end; end > band.begin; end = solve.tile.begin) {
      solve.tile = tile_above(end);
      launch(queue, solve);
      eliminate(solve.tile, {band.begin, solve.tile.begin});
    }
    eliminate(band, {0, band.begin});
  }
}

}  // namespace

template <class T>
void schur_eigenvectors(Session& session, In<T> t, In<T> z, const std::vector<char>& pair_starts,
                        Matrix<T> x, Matrix<T> y) {
  using R = Real<T>;
  const Session::Scope scope(session);
  Queue& queue = session.queue();
  const Index n = t.rows;
  Noise<R>* const noise = measure_noise<T>(session, t);
  SolveTile<T> solve{t, {}, x, session.device_matrix<R>(n).data, noise, false};
  back_substitute(session, solve, pair_starts);
  solve.second_pass = fetch(queue, &noise->amplified);
  if (solve.second_pass) back_substitute(session, solve, pair_starts);

  for (Range columns : blocks({0, n}, kProductWidth)) {
    const Range rows{0, min(columns.end + 1, n)};
    gemm(queue, 1, z.col_block(rows), x.block(rows, columns), 0, y.col_block(columns));
  }
}

#define HYBRID_INSTANTIATE(T)                                                                      \
  template void schur_eigenvectors<T>(Session&, In<T>, In<T>, const std::vector<char>&, Matrix<T>, \
                                      Matrix<T>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
