#include "stages/qr_iteration/qr_iteration.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu_lapack/window.h"
#include "kernels/schur/adjoint.h"
#include "kernels/schur/safeguards.h"
#include "kernels/schur/window_transfer.h"
#include "runtime/copy_by_kernel.h"
#include "runtime/fitting.h"
#include "stages/qr_iteration/chain_schedule.h"
#include "stages/qr_iteration/narrow_window.h"
#include "stages/qr_iteration/search_policy.h"
#include "stages/qr_iteration/shape.h"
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
  MultishiftQr(Session& session, Matrix<T> h, Range active, Matrix<T> z, Shape shape)
      : session_(session),
        settings_(session.settings()),
        queue_(session.urgent_queue()),
        h_(h),
        active_(active),
        block_top_(active.begin),
        narrow_windows_(shape.grading.wants_narrow_windows()),
        falls_(shape.grading.is_graded() && !narrow_windows_),
        stall_(int(active.size()), int(settings_.most_sweeps), int(settings_.shifts / 2)),
        deflation_size_(
            largest_fitting(session, window_for(shape, active.size(), settings_.deflation_window),
                            kLeastWindow, UpdateWindows<T>::shared_bytes)),
        chase_size_(largest_fitting(session, settings_.chase_window, kLeastWindow,
                                    [](int size) { return ChaseLayout<T>{size}.bytes(); })),
        schedule_(chase_size_, min(settings_.chain_bulges, settings_.shifts / 2)),
        chase_threads_(ChaseChains<T>::threads_for(int(chase_size_), int(schedule_.most_bulges()),
                                                   session.limits().lanes)),
        updater_(session, queue_, session.queue(), h, z, active.end,
                 min(max(deflation_size_, chase_size_), active.size())),
        shifts_(session.device_matrix<Pair>(settings_.shifts / 2, settings_.sweeps_in_flight + 1)),
        host_shifts_(session.pinned_matrix<Pair>(shifts_.rows, shifts_.cols)),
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
    const Range searched{active_.begin,
                         (planned_ ? planned_->top : schedule_.first_busy_row(window.begin)) + 1};
    launch(queue_, FetchWindow<T>{h_, searched, window, copy, header_});
    queue_.record(fetched_);
    updater_.apply(crossed, true);
    // A device can now catch up. A host's caches fare better with a whole round's updates at once.
    if (!session_.on_host()) updater_.flush();
    start_planned_sweeps();
    for (Index i = 0; i < settings_.overlap_ticks; ++i) updater_.apply(chase(window));
    updater_.flush();
    fetched_.synchronize();

    const WindowHeader<T> header = *header_;
    const int most_sweeps = int(settings_.most_sweeps);
    const cpu::Search search = next_search();
    cpu::Deflation<T> deflation = session_.report().timed("window_us", [&] {
      return narrow_windows_
                 ? deflate_narrowly(copy, header.coupling, transform, most_sweeps)
                 : cpu::deflate_window(copy, header.coupling, transform, most_sweeps, search);
    });
    searches_.learn(search, deflation);
    deflation.deflated > 0 ? stall_.end() : stall_.count_sweep();
    block_top_ = header.top;
    const Range block{block_top_, active_.end - deflation.deflated};

    launch(queue_,
           StoreWindow<T>{h_, window, deflation.coupling, copy, transform, updater_.reserve(1)[0]});
    updater_.apply({{std::int32_t(window.begin), std::int32_t(window.size())}}, true);
    active_.end = block.end;
    updater_.set_active_end(active_.end);
    session_.report().count("windows");
    if (deflation.unsolved_rows > 0) session_.report().count("brief_searches");
    plan_sweeps(block, std::move(deflation), copy);
  }

  cpu::Search next_search() const {
    if (falls_) return cpu::Search::falling;
    // By other methods, a sweep costs far more than a window.
    return session_.by(Method::resident) ? searches_.next() : cpu::Search::whole;
  }

  // Decides on this round's sweeps over `block`.
  void plan_sweeps(Range block, cpu::Deflation<T> deflation, In<T> window) {
    const bool next_window_suffices =
        deflation.deflated > 0 && (narrow_windows_ || block.size() <= deflation_size_ ||
                                   deflation.deflated > kShareThatSparesSweep * window.rows);
    sweeps_kept_ = schedule_.sweeps();
    if (next_window_suffices || block.size() < 2) return;

    const bool deflates_well = deflation.deflated >= kShareThatDeepensPipeline * window.rows;
    // The first shifts fill the pipeline, which would take several crossings of the matrix if it
    // grew round by round. Two sweeps go ahead, as one seldom deflates anything yet.
    const bool is_first = shift_sets_ == 0 && !falls_ && !narrow_windows_;
    const Index leaving = is_first ? 2 : 1;
    // Shifts that are yet to be found may wait until the device is busy with an older sweep. A
    // batch's member would gain nothing: its work is sent only when it waits.
    const bool may_wait = deflation.unsolved_rows > 0 && schedule_.sweeps() >= leaving &&
                          block.size() > deflation_size_ + chase_size_ &&
                          &queue_ != &session_.queue() && !session_.defers_work();
    const Index useful = useful_depth(block.size(), may_wait);
    depth_ = is_first ? min(useful + 1, settings_.sweeps_in_flight)
                      : std::clamp<Index>(depth_ + (deflates_well ? 1 : -1), 1, useful);
    // Later, the pipeline gets deeper by using a set of shifts twice.
    const Index copies = std::clamp<Index>(depth_ - schedule_.sweeps(), 0, is_first ? depth_ : 2);
    if (copies > 0) planned_ = {block.begin, copies, std::move(deflation)};
    if (!may_wait) start_planned_sweeps(window);
    sweeps_kept_ = max(schedule_.sweeps() - leaving, 0);
  }

  // `window` is needed only if the plan has no shifts of its own, or the iteration stalls.
  void start_planned_sweeps(In<T> window = {}) {
    if (!planned_) return;
    const Index set = shift_sets_++ % shifts_.cols, first = set * shifts_.rows;
    const Matrix<Pair> pairs = host_shifts_.col(set);
    const Index count = session_.report().timed("shifts_us", [&] {
      cpu::Deflation<T>& deflation = planned_->deflation;
      if (stall_.exceptional_attempt() || deflation.shifts.empty())
        return scatter_shifts<T>(window, shift_sets_, pairs);
      cpu::add_shifts(deflation, 2 * pairs.rows, int(settings_.most_sweeps));
      return pair_shifts<T>(deflation.shifts, pairs);
    });
    copy_by_kernel(queue_, pairs.row_block({0, count}), shifts_.col(set).row_block({0, count}));
    for (Index i = 0; i < planned_->copies; ++i)
      schedule_.add_sweep(planned_->top, {first, first + count});
    session_.report().count("sweeps", double(planned_->copies));
    planned_.reset();
  }

  // The sweeps in flight for which the oldest reaches the window just as the host is ready.
  Index useful_depth(Index rows, bool starts_late) const {
    const Index ticks_to_leave = schedule_.ticks_to_pass(shifts_.rows) - 1;
    const Index ticks_per_round = max(settings_.overlap_ticks + ticks_to_leave, 1);
    const Index ticks_on_the_way =
        schedule_.ticks_to_cross(max(rows - deflation_size_, 0)) + starts_late * ticks_to_leave;
    return min(1 + (ticks_on_the_way + ticks_per_round * 3 / 4) / ticks_per_round,
               settings_.sweeps_in_flight);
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
  SearchPolicy searches_;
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
  // Sweeps that have yet to get their shifts and enter the schedule.
  struct Plan {
    Index top, copies;
    cpu::Deflation<T> deflation;
  };
  std::optional<Plan> planned_;
};

}  // namespace

template <class T>
bool reduce_to_schur(Session& session, Matrix<T> h, Range active, Matrix<T> z) {
  session.begin_stage("schur");
  if (active.empty()) return true;
  const Session::Scope scope(session);
  const Settings& settings = session.settings();
  const Shape shape = measure_shape<T>(session, h.block(active, active));
  const bool turns = shape.grading.only_rises();
  if (!z.empty()) z = z.row_block(active);
  if (turns) {
    launch(session.queue(), TakeAdjoint<T>{h, z});
    active = {h.rows - active.end, h.rows - active.begin};
  }
  const bool converged = settings.method == Method::lapack && !shape.grading.wants_narrow_windows()
                             ? cpu::small_schur(h, z, int(settings.most_sweeps))
                             : MultishiftQr<T>(session, h, active, z, shape).run();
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
