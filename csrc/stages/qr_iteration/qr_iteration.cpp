#include "stages/qr_iteration/qr_iteration.h"

#include <algorithm>
#include <utility>

#include "cpu_lapack/window.h"
#include "kernels/schur/adjoint.h"
#include "kernels/schur/safeguards.h"
#include "kernels/schur/window_transfer.h"
#include "runtime/fitting.h"
#include "stages/qr_iteration/chain_schedule.h"
#include "stages/qr_iteration/narrow_window.h"
#include "stages/qr_iteration/shifts.h"
#include "stages/qr_iteration/window_updater.h"

namespace hybrid {
namespace {

constexpr int kLeastWindow = 8;
// A window that deflates more than this share of its rows has few shifts, and the next may do as
// well without a sweep.
constexpr double kShareThatSparesSweep = 0.6;
// While windows deflate this share, stale shifts cost little. When they do not, they cost much.
constexpr double kShareThatDeepensPipeline = 0.125;

template <class T>
class MultishiftQr {
  using Pair = ShiftPair<Real<T>>;

 public:
  // z has only the rows that are not zero in the active columns.
  MultishiftQr(Session& session, Matrix<T> h, Range active, Matrix<T> z, Grading grading)
      : session_(session),
        settings_(session.settings()),
        queue_(session.urgent_queue()),
        h_(h),
        active_(active),
        block_top_(active.begin),
        narrow_windows_(grading.wants_narrow_windows()),
        falls_(grading.is_graded() && !narrow_windows_),
        stall_(int(active.size()), int(settings_.most_sweeps), int(settings_.shifts / 2)),
        deflation_size_(largest_fitting(session, min(wanted_window(), active.size()), kLeastWindow,
                                        UpdateWindows<T>::shared_bytes)),
        chase_size_(largest_fitting(session, settings_.chase_window, kLeastWindow,
                                    [](int size) { return ChaseLayout<T>{size}.bytes(); })),
        schedule_(chase_size_, min(settings_.chain_bulges, settings_.shifts / 2)),
        chase_threads_(ChaseChains<T>::threads_for(int(chase_size_), int(schedule_.most_bulges()),
                                                   session.limits().lanes)),
        updater_(session, queue_, session.queue(), h, z, active.end,
                 min(max(deflation_size_, chase_size_), active.size())),
        shifts_(session.device_matrix<Pair>(settings_.shifts / 2, settings_.sweeps_in_flight + 1)),
        host_shifts_(session.pinned_matrix<Pair>(shifts_.rows)),
        host_window_(session.pinned_matrix<T>(deflation_size_, deflation_size_)),
        host_transform_(session.pinned_matrix<T>(deflation_size_, deflation_size_)),
        header_(session.pinned_matrix<WindowHeader<T>>(1).data),
        fetched_(session.event()) {}

  bool run() {
    session_.order(session_.queue(), queue_);
    while (!active_.empty() && !stall_.has_failed()) round();
    updater_.flush();
    session_.order(queue_, session_.queue());
    return active_.empty();
  }

 private:
  // Narrow windows stand in for sweeps only if they have room to grow.
  Index wanted_window() const {
    return max(settings_.deflation_window, narrow_windows_ ? Grading::kLargestWithoutWindows : 0);
  }

  void round() {
    const Range window{max(active_.begin, active_.end - deflation_size_), active_.end};
    const Matrix<T> copy = dense(host_window_.data, window.size(), window.size());
    const Matrix<T> transform = dense(host_transform_.data, window.size(), window.size());

    schedule_.dismiss(stall_.wants_last_resort() ? 0 : sweeps_kept_, window.begin);
    std::vector<Window> crossed;
    while (schedule_.has_dismissed_chains()) {
      updater_.apply(crossed, true);
      crossed = chase(window);
    }
    // The last updates can follow the fetch if they all lie outside the window.
    if (stall_.wants_last_resort() || (!crossed.empty() && crossed.front().begin > window.begin))
      updater_.apply(std::exchange(crossed, {}), true);
    if (stall_.wants_last_resort()) {
      const Range block{block_top_, active_.end};
      launch(queue_, CutWeakestLink<T>{h_.block(block, block)});
    }
    const Range searched{active_.begin, schedule_.first_busy_row(window.begin) + 1};
    launch(queue_, FetchWindow<T>{h_, searched, window, copy, header_});
    queue_.record(fetched_);
    updater_.apply(crossed, true);
    // A device can now catch up. A host's caches fare better with a whole round's updates at once.
    if (!session_.on_host()) updater_.flush();
    for (Index i = 0; i < settings_.overlap_ticks; ++i) updater_.apply(chase(window));
    updater_.flush();
    fetched_.synchronize();

    const WindowHeader<T> header = *header_;
    const int most_sweeps = int(settings_.most_sweeps);
    const cpu::Deflation<T> deflation = session_.report().timed("window_us", [&] {
      return narrow_windows_
                 ? deflate_narrowly(copy, header.coupling, transform, most_sweeps)
                 : cpu::deflate_window(copy, header.coupling, transform, most_sweeps, falls_);
    });
    deflation.deflated > 0 ? stall_.end() : stall_.count_sweep();
    block_top_ = header.top;
    const Range block{block_top_, active_.end - deflation.deflated};
    const Range pairs = plan_sweeps(block, deflation, copy);

    launch(queue_,
           StoreWindow<T>{h_, window, deflation.coupling, copy, transform, updater_.reserve(1)[0],
                          host_shifts_.row_block({0, pairs.size()}), shifts_.data + pairs.begin});
    updater_.apply({{std::int32_t(window.begin), std::int32_t(window.size())}}, true);
    active_.end = block.end;
    updater_.set_active_end(active_.end);
    session_.report().count("windows");
  }

  // Queues this round's sweeps over `block`. Returns where their shifts are to go on the device.
  Range plan_sweeps(Range block, const cpu::Deflation<T>& deflation, In<T> window) {
    const bool next_window_suffices =
        deflation.deflated > 0 && (narrow_windows_ || block.size() <= deflation_size_ ||
                                   deflation.deflated > kShareThatSparesSweep * window.rows);
    if (next_window_suffices || block.size() < 2) {
      sweeps_kept_ = schedule_.sweeps();
      return {};
    }

    const bool deflates_well = deflation.deflated >= kShareThatDeepensPipeline * window.rows;
    // The first shifts fill the pipeline, which would take several crossings of the matrix if it
    // grew round by round. Two sweeps go ahead, as one seldom deflates anything yet.
    const bool is_first = shift_sets_ == 0 && !falls_ && !narrow_windows_;
    depth_ = is_first ? min(useful_depth(block.size()) + 1, settings_.sweeps_in_flight)
                      : std::clamp<Index>(depth_ + (deflates_well ? 1 : -1), 1,
                                          useful_depth(block.size()));
    Range pairs{};
    if (schedule_.sweeps() < depth_) {
      const Index first = shift_sets_++ % shifts_.cols * shifts_.rows;
      pairs = {first, first + choose_shifts(deflation, window)};
      // The pipeline gets deeper by using a set of shifts twice.
      for (int copies = 0; (is_first || copies < 2) && schedule_.sweeps() < depth_; ++copies) {
        schedule_.add_sweep(block.begin, pairs);
        session_.report().count("sweeps");
      }
    }
    sweeps_kept_ = max(schedule_.sweeps() - (is_first ? 2 : 1), 0);
    return pairs;
  }

  // The sweeps in flight for which the oldest reaches the window just as the host is ready.
  Index useful_depth(Index rows) const {
    const Index ticks_per_round =
        max(settings_.overlap_ticks + schedule_.ticks_to_pass(shifts_.rows) - 1, 1);
    const Index ticks_on_the_way = schedule_.ticks_to_cross(max(rows - deflation_size_, 0));
    return min(1 + (ticks_on_the_way + ticks_per_round * 3 / 4) / ticks_per_round,
               settings_.sweeps_in_flight);
  }

  Index choose_shifts(const cpu::Deflation<T>& deflation, In<T> window) {
    if (!stall_.exceptional_attempt() && !deflation.shifts.empty())
      return pair_shifts<T>(deflation.shifts, host_shifts_);
    return scatter_shifts<T>(window, shift_sets_, host_shifts_);
  }

  // Moves the chains by a window each, and keeps all but the dismissed ones out of `reserved`.
  // Returns the windows, lowest first, whose transforms the updater has yet to apply.
  std::vector<Window> chase(Range reserved) {
    const std::vector<ChainMove> moves =
        schedule_.tick(reserved, min(updater_.capacity(), ChaseChains<T>::kMostMoves));
    if (moves.empty()) return {};
    ChaseChains<T> kernel{h_, shifts_.data, updater_.reserve(moves.size()), {}};
    std::vector<Window> windows;
    for (const ChainMove& move : moves) {
      kernel.moves[windows.size()] = move;
      windows.push_back({move.begin, move.size});
    }
    launch(queue_, kernel.grid(chase_threads_), kernel);
    session_.report().count("ticks");
    return windows;
  }

  Session& session_;
  const Settings& settings_;
  Queue& queue_;
  const Matrix<T> h_;
  // The rows that have not converged.
  Range active_;
  // The first row of their last unreduced block, as the latest round found it.
  Index block_top_;
  // A matrix that only rose has been turned over, and falls too.
  const bool narrow_windows_, falls_;
  Stall stall_;
  const Index deflation_size_, chase_size_;
  ChainSchedule schedule_;
  // The same in every tick, as only launches with as many threads can merge.
  const int chase_threads_;
  WindowUpdater<T> updater_;
  // A column for each set of shifts in flight, used in turn.
  const Matrix<Pair> shifts_, host_shifts_;
  const Matrix<T> host_window_, host_transform_;
  WindowHeader<T>* const header_;
  Event& fetched_;

  Index shift_sets_ = 0;
  // The sweeps that are to be in flight, and how many of them stay so through the next window.
  Index depth_ = 1, sweeps_kept_ = 0;
};

template <class T>
Grading measure_grading(Session& session, In<T> h) {
  const Matrix<int> levels = session.pinned_matrix<int>(h.rows);
  launch(session.queue(), MeasureLevels<T>{h, levels.data});
  session.queue().synchronize();
  Grading grading;
  for (Index k = 0; k < h.rows; ++k) grading.add(levels(k, 0));
  return grading;
}

}  // namespace

template <class T>
bool reduce_to_schur(Session& session, Matrix<T> h, Range active, Matrix<T> z) {
  session.begin_stage("schur");
  if (active.empty()) return true;
  const Session::Scope scope(session);
  const Settings& settings = session.settings();
  const Grading grading = measure_grading<T>(session, h.block(active, active));
  const bool turns = grading.only_rises(), narrow_windows = grading.wants_narrow_windows();
  if (!z.empty()) z = z.row_block(active);
  if (turns) {
    launch(session.queue(), TakeAdjoint<T>{h, z});
    active = {h.rows - active.end, h.rows - active.begin};
  }
  const bool converged = settings.method == Method::lapack && !narrow_windows
                             ? cpu::small_schur(h, z, int(settings.most_sweeps))
                             : MultishiftQr<T>(session, h, active, z, grading).run();
  if (turns) launch(session.queue(), TakeAdjoint<T>{h, z});
  return converged;
}

Workspace schur_workspace(const Budget& budget, Index n, bool vectors, Index entry) {
  // The host's iteration packs the matrix and its vectors.
  if (budget.by(Method::lapack)) return {0, 0, (1 + vectors) * n * n * entry};
  const Settings& settings = budget.settings();
  const Index deflation = min(settings.deflation_window, n);
  const Index largest = min(max(deflation, settings.chase_window), n);
  return updater_workspace(budget, n, largest, vectors, entry) +
         Workspace{0, 2 * deflation * deflation * entry};
}

#define HYBRID_INSTANTIATE(T) template bool reduce_to_schur(Session&, Matrix<T>, Range, Matrix<T>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
