#include "stages/householder/householder.h"

#include "cpu_lapack/lapack.h"
#include "kernels/common/fill.h"
#include "kernels/qr/qr_reflectors.h"
#include "runtime/host_batch.h"

namespace hybrid {
namespace {

// The product of a panel's reflectors as I − v·t·vᴴ. Its memory lasts until the Scope ends.
template <class T>
class BlockReflector {
 public:
  BlockReflector(Session& session, In<T> panel, const T* tau)
      : session_(session),
        v_(session.device_matrix<T>(panel.rows, panel.cols)),
        t_(session.device_matrix<T>(panel.cols, panel.cols)) {
    const Session::Scope scope(session);
    const Matrix<T> overlaps = session.device_matrix<T>(panel.cols, panel.cols);
    launch(session.queue(), CopyTriangle<T>{panel, v_, Triangle::unit_lower});
    inner_products<T>(session, v_, v_, overlaps);
    launch(session.queue(), TriangularFactor<T>{overlaps, tau, t_});
  }

  // Multiplies c from the left by the product or its adjoint.
  void apply(Op op, Matrix<T> c) const {
    const Matrix<T> products = session_.device_matrix<T>(v_.cols, c.cols);
    const Matrix<T> weights = session_.device_matrix<T>(v_.cols, c.cols);
    inner_products<T>(session_, v_, c, products);
    gemm<T>(session_.queue(), 1, {t_, op}, products, 0, weights);
    gemm<T>(session_.queue(), -1, v_, weights, 1, c);
  }

 private:
  Session& session_;
  Matrix<T> v_, t_;
};

// Narrower for a small matrix, which bounds the workspace.
Index block_width(const Budget& budget, Index rows, Index cols) {
  return min(budget.settings().reflector_block, min(ceil_div(rows, 4), ceil_div(cols, 2)));
}

// Calls visit(panel) from the last panel to the first.
template <class T, class Visit>
void for_panels_backwards(Session& session, Matrix<T> target, Range steps, Visit visit) {
  const Index width = block_width(session, target.rows, target.cols);
  {
    // The panels grow. Asking for the largest one's memory first lets all of them use it.
    const Session::Scope scope(session);
    session.device_matrix<T>(
        target.rows + 2 * target.cols + 2 * width + 4 * Arena::kAlignment / width, width);
  }
  for (Index i = ceil_div(steps.size(), width) - 1; i >= 0; --i) {
    const Session::Scope scope(session);
    visit(steps.piece(i, width));
  }
}

// Factors as many of the panel's columns as suits the device, and returns their number.
template <class T>
Index factor_panel(Session& session, Matrix<T> panel, T* tau) {
  using Kernel = HouseholderPanel<T>;
  constexpr Index kLeastTileWidth = 8;
  const Index blocks = min(blocks_for(session, panel.rows * panel.cols), panel.rows);
  const Index rows = ceil_div(panel.rows, blocks);
  const Index fitting = (session.limits().shared_bytes - 16) / Kernel::shared_bytes(rows, 1);
  const bool tiled = fitting >= min(kLeastTileWidth, panel.cols);
  const Index width = min(panel.cols, tiled ? fitting : 2 * kLeastTileWidth);
  // Aligned columns take fewer loads.
  const Matrix<T> exchange =
      session.device_matrix<T>(blocks > 8 ? round_up(blocks + 1, 8) : blocks + 1, 2 * width);
  launch(
      session.queue(),
      {blocks, Kernel::kThreads, Kernel::shared_bytes(tiled ? rows : 0, width), blocks > 1, width},
      Kernel{panel.col_block({0, width}), tau, tiled, exchange});
  return width;
}

template <class T>
Index factor_panel_on_host(Session& session, Matrix<T> panel, T* tau) {
  const Matrix<T> on_host = session.pinned_matrix<T>(panel.rows, panel.cols);
  const Matrix<T> host_tau = session.pinned_matrix<T>(panel.cols);
  copy(session.queue(), panel, on_host);
  session.queue().synchronize();
  cpu::geqrf(on_host, host_tau.data);
  copy(session.queue(), on_host, panel);
  copy(session.queue(), host_tau, dense(tau, panel.cols));
  return panel.cols;
}

// The unblocked kernel reads c once per reflector, but takes a whole batch in one launch.
template <class T>
bool suits_unblocked(const Budget& budget, Index reflectors, Batch<T> c) {
  const Index share = 8 * (reflectors <= 32 ? min(c.count, 16) : 1);
  return budget.by(Method::resident) &&
         c.rows * c.cols * Index(sizeof(T)) <= share * budget.settings().unblocked_bytes;
}

template <class T>
void multiply_unblocked(Session& session, Batch<const T> packed, Batch<const T> tau, Batch<T> c,
                        bool starts_as_identity) {
  if (c.rows <= kRunTerms * session.limits().lanes) {
    launch(session.queue(), ShortUnblockedQ<T>{packed, tau, c, starts_as_identity});
  } else {
    launch(session.queue(), LongUnblockedQ<T>{packed, tau, c, starts_as_identity});
  }
}

}  // namespace

Workspace reflector_workspace(const Budget& budget, Index rows, Index cols, Index entry) {
  const Index width = block_width(budget, rows, cols);
  return {(rows + 2 * cols + 2 * width) * width * entry};
}

template <class T>
void inner_products(Session& session, In<T> a, In<T> b, Matrix<T> products) {
  // The rows that one call of BLAS may sum. A GPU's shares them out among many more partial sums.
  const Index run = session.on_host() ? 1 << 13 : 1 << 16;
  Queue& queue = session.queue();
  const auto multiply = [&](Range rows, double beta, Matrix<T> sums) {
    if (b.cols == 1)
      return gemv<T>(queue, 1, adjoint(a.row_block(rows)), b.row_block(rows), beta, sums);
    gemm<T>(queue, 1, adjoint(a.row_block(rows)), b.row_block(rows), beta, sums);
  };
  multiply({0, min(run, a.rows)}, 0, products);
  if (a.rows <= run) return;
  const Session::Scope scope(session);
  const Matrix<T> pending = session.device_matrix<T>(products.rows, products.cols);
  for (Range rows : blocks({run, a.rows}, run)) {
    multiply(rows, rows.begin > run, pending);
    launch(queue, CarryEntries<T>{pending, products});
  }
}

template <class T>
void factor_unpivoted(Session& session, Matrix<T> a, T* tau, Range steps) {
  const Index width = block_width(session, a.rows, a.cols);
  const auto factor =
      session.settings().method == Method::resident ? factor_panel<T> : factor_panel_on_host<T>;
  for (Index k = steps.begin; k < steps.end;) {
    const Session::Scope scope(session);
    const Range rows = {k, a.rows};
    const Range panel = {
        k, k + factor(session, a.block(rows, {k, min(k + width, steps.end)}), tau + k)};
    k = panel.end;
    if (k == a.cols) return;
    BlockReflector<T>(session, a.block(rows, panel), tau + panel.begin)
        .apply(Op::adjoint, a.block(rows, {k, a.cols}));
  }
}

template <class T>
void undo_steps(Session& session, Matrix<T> a, const T* tau, Range steps) {
  for_panels_backwards(session, a, steps, [&](Range panel) {
    const Range rows = {panel.begin, a.rows};
    const Matrix<T> packed = a.block(rows, panel);
    const BlockReflector<T> reflector(session, packed, tau + panel.begin);
    launch(session.queue(), CopyTriangle<T>{packed, packed, Triangle::upper});
    reflector.apply(Op::none, a.block(rows, {panel.begin, a.cols}));
  });
}

template <class T>
void form_q(Session& session, Batch<const T> packed, Batch<const T> tau, Batch<T> q) {
  if (q.count == 0 || q.rows == 0 || q.cols == 0) return;
  if (session.settings().method == Method::lapack && tau.rows > 0) {
    const auto on_host = [](Session& host, Matrix<const T> reflectors, Matrix<const T> taus,
                            Matrix<T> product) {
      copy(host.queue(), reflectors.col_block({0, taus.rows}), product.col_block({0, taus.rows}));
      cpu::orgqr(product, taus);
    };
    return solve_on_host(session, on_host, packed, tau, q);
  }
  session.begin_stage("form_q");
  if (suits_unblocked(session, tau.rows, q))
    return multiply_unblocked(session, packed, tau, q, true);
  for (Index i = 0; i < q.count; ++i) {
    launch(session.queue(), set_to_identity(q[i]));
    for_panels_backwards(session, q[i], {0, tau.rows}, [&](Range panel) {
      const Range rows = {panel.begin, q.rows};
      BlockReflector<T>(session, packed[i].block(rows, panel), &tau[i](panel.begin, 0))
          .apply(Op::none, q[i].block(rows, {panel.begin, q.cols}));
    });
  }
}

template <class T>
Workspace form_q_workspace(const Budget& budget, Batch<const T> packed, Batch<const T> tau,
                           Batch<T> q) {
  if (q.flat().empty()) return {};
  if (budget.by(Method::lapack) && tau.rows > 0) {
    const Workspace one{0, 0, q.cols * cpu::kUsualPanelWidth * Index(sizeof(T))};
    return workspace_on_host(budget, one, packed, tau, q);
  }
  if (suits_unblocked(budget, tau.rows, q)) return {};
  return reflector_workspace(budget, q.rows, q.cols, sizeof(T));
}

template <class T>
void multiply_by_q(Session& session, In<T> packed, In<T> tau, Matrix<T> c) {
  if (c.empty()) return;
  for_panels_backwards(session, c, {0, tau.rows}, [&](Range panel) {
    const Range rows = {panel.begin, c.rows};
    BlockReflector<T>(session, packed.block(rows, panel), &tau(panel.begin, 0))
        .apply(Op::none, c.row_block(rows));
  });
}

template <class T>
void multiply_by_q(Session& session, Batch<const T> packed, Batch<const T> tau, Batch<T> c) {
  if (c.flat().empty()) return;
  if (suits_unblocked(session, tau.rows, c))
    return multiply_unblocked(session, packed, tau, c, false);
  for (Index i = 0; i < c.count; ++i) multiply_by_q(session, packed[i], tau[i], c[i]);
}

#define HYBRID_INSTANTIATE(T)                                                                   \
  template void inner_products<T>(Session&, In<T>, In<T>, Matrix<T>);                           \
  template void factor_unpivoted(Session&, Matrix<T>, T*, Range);                               \
  template void undo_steps(Session&, Matrix<T>, const T*, Range);                               \
  template void multiply_by_q(Session&, In<T>, In<T>, Matrix<T>);                               \
  template void multiply_by_q(Session&, Batch<const T>, Batch<const T>, Batch<T>);              \
  template Workspace form_q_workspace(const Budget&, Batch<const T>, Batch<const T>, Batch<T>); \
  template void form_q(Session&, Batch<const T>, Batch<const T>, Batch<T>);
HYBRID_FOR_EACH_SCALAR(HYBRID_INSTANTIATE)

}  // namespace hybrid
