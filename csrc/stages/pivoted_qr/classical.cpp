// The classical algorithm, wholly on the device.
#include "kernels/qr/qr_classical.h"
#include "kernels/qr/qr_spread.h"
#include "stages/pivoted_qr/stages.h"

namespace hybrid::qr {
namespace {

// The blocks that share each of `count` matrices.
template <class T>
Index voters_for(const Budget& budget, Index count, Index rows, Index cols) {
  const bool fits = TiledQr<T>::shared_bytes(rows, cols) <= budget.limits().shared_bytes;
  // Several blocks pay for their barriers only if one would have much to do.
  if (fits && rows * cols <= 4 * budget.settings().block_entries) return 1;
  const Index spare_blocks = max(budget.limits().max_resident / count, 1);
  return min(min(blocks_for(budget, rows * cols), spare_blocks), cols);
}

// Whether several blocks can hold the matrix, and a warp has little enough to do.
template <class T>
bool suits_spread(const Limits& limits, Index rows, Index cols, Index voters) {
  constexpr Index kMostRowsPerLane = 64, kMostColumnsPerWarp = 2;
  const Index each = ceil_div(cols, voters);
  return voters > 1 && rows <= kMostRowsPerLane * limits.lanes &&
         each * limits.lanes <= kMostColumnsPerWarp * SpreadQr<T>::kThreads &&
         SpreadQr<T>::shared_bytes(rows, each, limits.lanes) <= limits.shared_bytes;
}

template <class T>
const int* factor_spread(Session& session, Matrix<T> members, Batch<T> tau, const Label* labels,
                         const Survey* surveys, double tolerance) {
  constexpr Index kLeastThreads = 256;  // for the copies of a column
  const Index n = members.cols / tau.count, lanes = session.limits().lanes;
  const Index voters = voters_for<T>(session, tau.count, members.rows, n),
              each = ceil_div(n, voters);
  int* const positions = session.device_matrix<int>(members.cols).data;
  Real<T>* const tails = session.device_matrix<Real<T>>(members.cols).data;
  auto* const ballots = session.device_matrix<Candidate<Real<T>>>(2 * voters * tau.count).data;
  launch(session.queue(),
         {tau.count * voters, int(max(each * lanes, kLeastThreads)),
          SpreadQr<T>::shared_bytes(members.rows, each, int(lanes)), true},
         SpreadQr<T>{members, n, tau, labels, surveys, Real<T>(tolerance), voters, positions, tails,
                     ballots});
  return positions;
}

}  // namespace

template <class T>
Index factor_by_device_panels(Session& session, const Factorization<T>& f, Range steps) {
  using Panel = PivotedPanel<T>;
  session.begin_stage("classical");
  const Session::Scope scope(session);
  const Index m = f.a.rows, n = f.a.cols, most_blocks = session.limits().max_resident;
  const Index width = min(session.settings().panel_width, steps.size());
  const Matrix<T> v = session.device_matrix<T>(m, width);
  const Matrix<T> update = session.device_matrix<T>(width, n);
  const Matrix<T> partials = session.device_matrix<T>(most_blocks, width);
  auto* const norms = session.device_matrix<typename Panel::Norm>(n).data;
  auto* const ballots = session.device_matrix<Candidate<Real<T>>>(2 * most_blocks).data;
  Index* const taken = session.pinned_matrix<Index>(1).data;

  Index done = steps.begin;
  do {
    const Grid grid = {blocks_for(session, (m - done) * (n - done)), Panel::kThreads,
                       Panel::shared_bytes(width), true};
    launch(session.queue(), grid,
           Panel{f.a, f.labels, f.tau.data, done, v.top_left(m, min(width, steps.end - done)),
                 update, norms, partials, ballots, taken});
    session.queue().synchronize();
    const Range panel = {done, done + *taken};
    update_trailing(session.queue(), f, panel, v.row_block({done, m}),
                    update.block({0, panel.size()}, {panel.end, n}));
    done = panel.end;
  } while (done < steps.end && !is_finished(session, f, done));
  return done;
}

template <class T>
const int* factor_unblocked(Session& session, Batch<T> a, Batch<T> tau, const Label* labels,
                            const Survey* surveys, double tolerance) {
  const Index entries = a.rows * a.cols, tile_bytes = TiledQr<T>::shared_bytes(a.rows, a.cols);
  const Index voters = voters_for<T>(session, a.count, a.rows, a.cols);
  if (suits_spread<T>(session.limits(), a.rows, a.cols, voters)) {
    return factor_spread(session, dense(a.data, a.rows, a.count * a.cols), tau, labels, surveys,
                         tolerance);
  }
  const bool tiled = voters == 1 && tile_bytes <= session.limits().shared_bytes &&
                     a.rows <= kRunTerms * session.limits().lanes;

  // Every warp repeats a step's scalar work, so a batch that fills the device gets few.
  const Index per_thread = a.count > 2 * session.limits().max_resident ? 32 : 8;
  int threads = 32;
  while (threads < TiledQr<T>::kThreads && per_thread * threads < entries) threads *= 2;
  int* const positions = session.device_matrix<int>(a.cols, a.count).data;
  Real<T>* const tails = session.device_matrix<Real<T>>(a.cols, a.count).data;
  auto* const ballots =
      session.device_matrix<Candidate<Real<T>>>(voters > 1 ? 2 * voters * a.count : 0).data;
  const auto run = [&](auto is_tiled) {
    launch(session.queue(), {a.count * voters, threads, is_tiled ? tile_bytes : 0, voters > 1},
           UnblockedQr<T, is_tiled>{a, tau, labels, surveys, Real<T>(tolerance), voters, positions,
                                    tails, ballots});
  };
  tiled ? run(std::true_type{}) : run(std::false_type{});
  return positions;
}

template <class T>
Index start_of_last_steps(const Budget& budget, const Factorization<T>& f) {
  const Index width = budget.settings().reflector_block;
  for (Index done = width; done < f.steps(); done += width) {
    const Matrix<T> a = f.trailing(done);
    if (suits_unblocked(budget, Batch<T>{nullptr, 1, a.rows, a.cols}) &&
        suits_spread<T>(budget.limits(), a.rows, a.cols, voters_for<T>(budget, 1, a.rows, a.cols)))
      return done;
  }
  return f.steps();
}

template <class T>
Index factor_last_steps(Session& session, const Factorization<T>& f, Index done) {
  session.begin_stage("unblocked");
  const Session::Scope scope(session);
  const double tolerance = f.negligible > 0 ? f.negligible / largest_norm(session, f, done) : 0;
  const Batch<T> tau = batch_of_one(f.tau.row_block({done, f.steps()}));
  move_columns(session, f, done,
               factor_spread(session, f.trailing(done), tau, f.labels + done, nullptr, tolerance));
  return f.steps();
}

#define HYBRID_INSTANTIATE(T)                                                                     \
  template Index factor_by_device_panels(Session&, const Factorization<T>&, Range);               \
  template Index start_of_last_steps(const Budget&, const Factorization<T>&);                     \
  template Index factor_last_steps(Session&, const Factorization<T>&, Index);                     \
  template const int* factor_unblocked(Session&, Batch<T>, Batch<T>, const Label*, const Survey*, \
                                       double);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid::qr
