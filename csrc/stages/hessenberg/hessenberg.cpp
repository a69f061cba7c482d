#include "stages/hessenberg/hessenberg.h"

#include <algorithm>

#include "cpu_lapack/lapack.h"
#include "kernels/common/fill.h"
#include "stages/hessenberg/hessenberg_panels.h"
#include "stages/householder/householder.h"

namespace hybrid {
namespace {

// a ← a·Q
template <class T>
void apply_from_right(Queue& queue, PanelFactors<T> factors, Matrix<T> a, Matrix<T> scratch) {
  const Matrix<T> product = dense(scratch.data, a.rows, factors.width);
  gemm(queue, 1, a, factors.w(), 0, product);
  gemm(queue, -1, product, adjoint(factors.v()), 1, a);
}

// a ← Qᴴ·a
template <class T>
void apply_from_left(Queue& queue, PanelFactors<T> factors, Matrix<T> a, Matrix<T> scratch) {
  const Matrix<T> product = dense(scratch.data, a.cols, factors.width);
  gemm(queue, 1, adjoint(a), factors.w(), 0, product);
  gemm(queue, -1, factors.v(), adjoint(product), 1, a);
}

// a ← Qᴴ·a·Q for the columns that follow the panel, of which the first meets V's row width − 1.
template <class T>
void apply_from_both_sides(const Budget& budget, Queue& queue, PanelFactors<T> factors, Matrix<T> a,
                           Matrix<T> scratch) {
  const Range cols{factors.width - 1, a.rows};
  const Matrix<T> v = factors.v().row_block(cols);
  if (a.rows * a.cols * Index(sizeof(T)) <
      (budget.settings().one_pass_kib << 10) * budget.limits().max_resident) {
    gemm(queue, -1, factors.y(), adjoint(v), 1, a);
    return apply_from_left(queue, factors, a, scratch);
  }
  // Beyond the cache, two small products cost less than reading and writing the matrix again.
  const Matrix<T> p = factors.p().row_block(cols);
  const Matrix<T> overlaps = dense(scratch.data, factors.width, factors.width);
  gemm(queue, 1, adjoint(a), factors.w(), 0, p);
  gemm(queue, 1, adjoint(factors.y()), factors.w(), 0, overlaps);
  gemm(queue, -1, v, overlaps, 1, p);
  gemm(queue, -1, factors.v_and_y(), adjoint(factors.p_and_v().row_block(cols)), 1, a);
}

// Multiplies q by Q from the right.
template <class T>
void reduce_by_panels(Session& session, Matrix<T> h, Range active, Range steps, Matrix<T> q,
                      Reflectors<T> kept) {
  const Session::Scope scope(session);
  const Index n = h.rows, width = min(session.settings().panel_width, steps.size());
  const auto reducer = make_panel_reducer<T>(session, active.size(), width);
  const Matrix<T> near_scratch = session.device_matrix<T>(n, width),
                  far_scratch = session.device_matrix<T>(n, width);
  // Two sets of factors, so that one panel's far updates run during the next panel.
  struct Buffer {
    Matrix<T> factors;
    Event* free;
  } buffers[2];
  for (Buffer& buffer : buffers) {
    buffer = {
        session.device_matrix<T>(round_up(active.size(), 4), PanelFactors<T>::columns_for(width)),
        &session.event()};
  }

  Queue& near = session.urgent_queue();
  Queue& far = session.queue();
  session.order(far, near);
  for (Range cols : blocks(steps, width)) {
    const Range rows{cols.begin + 1, active.end}, trailing{cols.end, active.end};
    const Buffer buffer = buffers[0];
    std::swap(buffers[0], buffers[1]);
    const PanelFactors<T> factors{buffer.factors.row_block({0, rows.size()}), cols.size()};

    near.wait(*buffer.free);
    reducer->reduce(near, h.block(rows, {cols.begin, active.end}), factors);
    apply_from_both_sides(session, near, factors, h.block(rows, trailing), near_scratch);
    apply_from_left(near, factors, h.block(rows, {active.end, n}), near_scratch);

    session.order(near, far);
    apply_from_right(far, factors, h.block({0, rows.begin}, rows), far_scratch);
    if (!q.empty()) apply_from_right(far, factors, q.block(active, rows), far_scratch);
    if (!kept.v.empty()) {
      copy(far, factors.v(), kept.v.block(rows, cols));
      copy(far, factors.tau(), kept.tau.row_block(cols));
    }
    far.record(*buffer.free);
  }
}

// From the last reflector to the first, Q takes two thirds of the flops, in wider blocks. But no
// panel's latency hides them.
template <class T>
void reduce_then_form_q(Session& session, Matrix<T> h, Range active, Range steps, Matrix<T> q) {
  const Session::Scope scope(session);
  const Matrix<T> tau = session.device_matrix<T>(h.rows);
  // One column to the right, they are the packed QR factorisation of Q, whose R is the identity.
  reduce_by_panels<T>(session, h, active, steps, {}, {q.col_block({1, q.cols}), tau});
  const Range moved{active.begin + 1, active.end};
  undo_steps<T>(session, q.block(moved, moved), tau.data + steps.begin, {0, steps.size()});
}

template <class T>
void reduce_by_lapack(Session& session, Matrix<T> h, Range active, Matrix<T> q,
                      Reflectors<T> kept) {
  std::vector<T> tau(h.rows);
  cpu::gehrd(h, active, tau.data());
  copy(session.queue(), h, kept.v);
  copy(session.queue(), dense(tau.data(), kept.tau.rows), kept.tau);
  if (!q.empty()) {
    copy(session.queue(), h, q);
    cpu::orghr(q, active, tau.data());
  }
  for (Index j = active.begin; j < active.end - 2; ++j)
    std::fill_n(&h(j + 2, j), active.end - j - 2, T(0));
}

}  // namespace

template <class T>
void reduce_to_hessenberg(Session& session, Matrix<T> h, Range active, Matrix<T> q,
                          Reflectors<T> kept, LastEntry last) {
  session.begin_stage("hessenberg");
  const Range steps{active.begin, active.end - (kIsComplex<T> && last == LastEntry::real ? 1 : 2)};
  if (steps.end <= steps.begin) return launch(session.queue(), set_to_identity(q));
  if (session.by(Method::lapack)) return reduce_by_lapack(session, h, active, q, kept);
  launch(session.queue(), set_to_identity(q));
  if (session.settings().late_q && !q.empty() && kept.v.empty()) {
    reduce_then_form_q(session, h, active, steps, q);
  } else {
    reduce_by_panels(session, h, active, steps, q, kept);
  }
}

Workspace hessenberg_workspace(const Budget& budget, Index n, Index entry) {
  if (n <= 2) return {};
  if (budget.by(Method::lapack)) return {0, 0, n * cpu::kUsualPanelWidth * entry};
  const Index width = min(budget.settings().panel_width, n - 2), panel = n * width * entry;
  // Two panels of scratch, and two sets of factors of four each. The host mirrors three.
  const Workspace reduction{10 * panel, budget.by(Method::panel) ? 3 * panel : 0};
  if (!budget.settings().late_q) return reduction;
  return Workspace{n * entry} + in_turn(reduction, reflector_workspace(budget, n, n, entry));
}

#define HYBRID_INSTANTIATE(T)                                                              \
  template void reduce_to_hessenberg(Session&, Matrix<T>, Range, Matrix<T>, Reflectors<T>, \
                                     LastEntry);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
