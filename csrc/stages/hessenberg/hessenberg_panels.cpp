#include "stages/hessenberg/hessenberg_panels.h"

#include <algorithm>
#include <utility>

#include "cpu_lapack/blas.h"
#include "cpu_lapack/lapack.h"
#include "kernels/common/fill.h"
#include "kernels/schur/hessenberg_panel.h"

namespace hybrid {
namespace {

// Host: the panel's reflectors and T factor. Device: each column's product with the trailing
// matrix, during which the host does that column's other work.
template <class T>
class HostPanels final : public PanelReducer<T> {
 public:
  HostPanels(Session& session, Index rows, Index width)
      : panel_(session.pinned_matrix<T>(rows, width)),
        v_(session.pinned_matrix<T>(rows, width)),
        y_(session.pinned_matrix<T>(rows, width)),
        t_(session.pinned_matrix<T>(width, width)),
        small_(session.pinned_matrix<T>(width)),
        device_t_(session.device_matrix<T>(width, width)) {}

  void reduce(Queue& queue, Matrix<T> a, PanelFactors<T> factors) override {
    const Index rows = a.rows, width = factors.width;
    const Matrix<T> panel = dense(panel_.data, rows, width), v = dense(v_.data, rows, width),
                    y = dense(y_.data, rows, width);
    const Matrix<T> t = dense(t_.data, width, width),
                    device_t = dense(device_t_.data, width, width);
    copy(queue, a.col_block({0, width}), panel);
    queue.synchronize();

    for (Index j = 0; j < width; ++j) {
      const Range done{0, j}, below{j, rows};
      const Matrix<T> small = small_.row_block(done);
      apply_earlier_reflectors(v.col_block(done), t.block(done, done), y.col_block(done),
                               panel.col(j));
      const T tau = extract_reflector(panel.col(j), j, v.col(j));

      copy(queue, v.col(j), factors.v().col(j));
      gemv(queue, 1, a.col_block({j + 1, a.cols}), factors.v().col(j).row_block(below), 0,
           factors.y().col(j));
      copy(queue, factors.y().col(j), y.col(j));

      cpu::gemv(1, Op::adjoint, v.block(below, done), v.col(j).row_block(below), 0, small);
      for (Index i = 0; i < width; ++i) t(i, j) = i < j ? -tau * small(i, 0) : i == j ? tau : T(0);
      cpu::trmv(Op::none, t.block(done, done), t.col(j).row_block(done));

      queue.synchronize();
      cpu::gemv(-1, Op::none, y.col_block(done), small, 1, y.col(j));
      for (Index i = 0; i < rows; ++i) y(i, j) *= tau;
    }

    copy(queue, panel, a.col_block({0, width}));
    copy(queue, y, factors.y());
    copy(queue, t, device_t);
    copy(queue, Matrix<T>{device_t.data, 1, width, width + 1}, dense(factors.tau().data, 1, width));
    gemm(queue, 1, factors.v(), device_t, 0, factors.w());
  }

 private:
  // column ← (I − V·Tᴴ·Vᴴ)·(column − Y·(its row of V)ᴴ)
  void apply_earlier_reflectors(In<T> v, In<T> t, In<T> y, Matrix<T> column) const {
    const Matrix<T> small = small_.row_block({0, v.cols});
    for (Index l = 0; l < v.cols; ++l) small(l, 0) = conj(v(v.cols - 1, l));
    cpu::gemv(-1, Op::none, y, small, 1, column);
    cpu::gemv(1, Op::adjoint, v, column, 0, small);
    cpu::trmv(Op::adjoint, t, small);
    cpu::gemv(-1, Op::none, v, small, 1, column);
  }

  // Zeroes the column below row `head`, writes out the reflector's vector and returns its tau.
  static T extract_reflector(Matrix<T> column, Index head, Matrix<T> v) {
    const T tau = cpu::larfg(column.row_block({head, column.rows}));
    std::fill_n(v.data, head, T(0));
    v(head, 0) = T(1);
    for (Index i = head + 1; i < column.rows; ++i) v(i, 0) = std::exchange(column(i, 0), T(0));
    return tau;
  }

  Matrix<T> panel_, v_, y_, t_, small_, device_t_;
};

// Device: everything, in one launch per panel.
template <class T>
class ResidentPanels final : public PanelReducer<T> {
 public:
  ResidentPanels(Session& session, Index rows, Index width)
      : limits_(session.limits()), column_(session.device_matrix<T>(rows + width)) {
    // A lone block posts nothing.
    const Index blocks = most_blocks(rows);
    if (blocks == 1) return;
    const Index sums = GridSums<T>::boxes_for(width + 1, blocks);
    const auto words = session.device_matrix<std::uint64_t>(rows + 2 * sums, Mailboxes<T>::kWords);
    launch(session.queue(), set_to_zero(dense(reinterpret_cast<T*>(words.data), 2 * words.rows)));
    const auto boxes_from = [&](Index first) {
      return Mailboxes<T>{{&words(first, 0), narrow<int>(words.stride)}};
    };
    column_boxes_ = boxes_from(0);
    projections_ = {boxes_from(rows)};
    overlaps_ = {boxes_from(rows + sums)};
  }

  void reduce(Queue& queue, Matrix<T> a, PanelFactors<T> factors) override {
    constexpr Index kSector = 32 / sizeof(T);
    const int lead = int(reinterpret_cast<std::uintptr_t>(a.data) / sizeof(T) % kLeastRows);
    const Index rows_per_block =
        max(round_up(ceil_div(a.rows + lead, limits_.max_resident), kSector), kLeastRows);
    ReducePanel<T> kernel{a,
                          int(factors.width),
                          factors.all.col_block({factors.width, factors.all.cols}),
                          narrow<int>(rows_per_block),
                          lead,
                          false,
                          column_.data,
                          column_boxes_,
                          projections_,
                          overlaps_,
                          next_stamp_};
    kernel.fits_shared = kernel.shared_bytes(true) <= limits_.shared_bytes;
    next_stamp_ += std::uint32_t(factors.width);
    launch(queue, kernel);
  }

 private:
  // With fewer rows each, more blocks only make the sums slower.
  static constexpr Index kLeastRows = 16;
  Index most_blocks(Index rows) const { return min(rows / kLeastRows + 2, limits_.max_resident); }

  Limits limits_;
  Matrix<T> column_;
  Mailboxes<T> column_boxes_{};
  GridSums<T> projections_{}, overlaps_{};
  std::uint32_t next_stamp_ = 1;
};

}  // namespace

template <class T>
std::unique_ptr<PanelReducer<T>> make_panel_reducer(Session& session, Index rows, Index width) {
  if (session.settings().method == Method::resident)
    return std::make_unique<ResidentPanels<T>>(session, rows, width);
  return std::make_unique<HostPanels<T>>(session, rows, width);
}

#define HYBRID_INSTANTIATE(T) \
  template std::unique_ptr<PanelReducer<T>> make_panel_reducer<T>(Session&, Index, Index);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
