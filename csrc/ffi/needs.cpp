#include "ffi/needs.h"

#include <string_view>

#include "runtime/host_batch.h"

namespace hybrid::ffi {
namespace {

// What one member of a batch takes, without the terms that do not grow with it.
struct Member {
  Index workspace = 0, pinned = 0;
  // Whether worker threads drive several members on one device.
  bool concurrent = true;
  // Whether one launch takes as many members as batch_workspace_mib allows.
  bool batched = false;
};

struct Sizes {
  Index rows, cols, scalar;
  bool single_precision;
  const Settings& settings;

  Index matrix() const { return rows * cols * scalar; }
  // A block column and a block row.
  Index panels(Index width) const { return (rows + cols) * min(width, min(rows, cols)) * scalar; }
  bool by(Method method) const { return settings.method == method; }
};

Sizes sizes_of(ScalarType type, Index rows, Index cols, const Settings& settings) {
  return visit_scalar(type, [&](auto scalar) {
    return Sizes{rows, cols, sizeof scalar, sizeof(Real<decltype(scalar)>) == 4, settings};
  });
}

// `copies` are the solver's own, and the host's QR iteration packs `packed` of them once more.
Member of_square_form(const Sizes& size, Index copies, Index packed) {
  if (size.by(Method::lapack)) return {(copies + packed) * size.matrix()};
  const Index panels = size.panels(size.settings.panel_width);
  return {copies * size.matrix() + 4 * panels, size.by(Method::panel) ? 3 * panels / 2 : 0};
}

Member of_pivoted_qr(const Sizes& size) {
  const Index panels = size.panels(size.settings.panel_width);
  if (size.by(Method::lapack)) return {size.cols * min(size.rows + 2, 66) * size.scalar};
  if (size.by(Method::panel)) return {panels, 2 * panels, false};
  // The Gram matrix, which is in double precision, or else the columns while they are moved.
  const Index gram = size.rows >= size.cols ? size.cols * size.cols * size.scalar : 0;
  return {max(size.matrix(), (size.single_precision ? 2 : 1) * gram) + 2 * panels, 0, false};
}

// `right_vectors` is the size of vh, or zero.
Member of_svd(const Sizes& size, Index right_vectors) {
  const Index k = min(size.rows, size.cols), square = k * k * size.scalar;
  const Index merges = right_vectors > 0 ? 5 * k * k * (size.single_precision ? 4 : 8) : 0;
  if (size.by(Method::lapack)) return {size.matrix() + merges};
  if (size.by(Method::resident) && k <= size.settings.jacobi_size)
    return {3 * size.matrix() + right_vectors, 0, false, true};
  const bool qr_first = 100 * max(size.rows, size.cols) >= size.settings.svd_qr_percent * k;
  const Index panels = size.panels(size.settings.panel_width);
  return {size.matrix() + right_vectors + qr_first * square + max(merges, 2 * panels),
          size.by(Method::panel) ? 3 * panels : 0};
}

// `results` are one member's, in bytes.
Member of_member(std::string_view operation, const Sizes& size, const std::vector<Index>& results) {
  const bool has_vectors = results.size() > 1;
  if (operation == "eig") return of_square_form(size, has_vectors ? 3 : 1, has_vectors ? 2 : 1);
  if (operation == "schur") return of_square_form(size, 2, 2);
  if (operation == "hessenberg") return of_square_form(size, 1, 0);
  if (operation == "reorder_schur") return {size.matrix()};
  if (operation == "pivoted_qr" || operation == "truncated_qr") return of_pivoted_qr(size);
  if (operation == "form_q") return {2 * size.panels(size.settings.reflector_block), 0, false};
  if (operation == "svd") return of_svd(size, has_vectors ? results[2] : 0);
  return {};
}

Index total_bytes(const std::vector<Array>& arrays) {
  Index bytes = 0;
  for (const Array& array : arrays) bytes += array.bytes;
  return bytes;
}

}  // namespace

Index member_workspace(const Problem& problem, const Choices& choices,
                       const std::vector<Index>& result_bytes) {
  const Settings settings = resolve_settings(problem, choices);
  const Sizes size = sizes_of(problem.type, problem.rows, problem.cols, settings);
  return size.by(Method::lapack) ? 0 : of_member(problem.operation, size, result_bytes).workspace;
}

MemoryNeeds memory_needs(const Call& call, const Session& session, bool redirected) {
  const Shape& shape = call.shape();
  const Settings& settings = session.settings();
  const Sizes size = sizes_of(shape.type, shape.rows, shape.cols, settings);
  if (shape.count == 0 || size.matrix() == 0) return {};
  const Index results = total_bytes(call.results), arrays = total_bytes(call.operands) + results;
  std::vector<Index> member_results;
  for (const Array& result : call.results) member_results.push_back(result.bytes / shape.count);
  const Member member = of_member(call.operation, size, member_results);
  const Index threads = min(shape.count, min(settings.host_threads, cpu::available_cores()));

  MemoryNeeds needs;
  if (size.by(Method::lapack)) {
    const Index member_arrays = arrays / shape.count;
    needs.host = threads * member.workspace;
    if (!session.on_host())
      needs.host += host_chunk(session, shape.count, member_arrays) * member_arrays;
  } else {
    const Index at_once = member.batched
                              ? min(shape.count, session.affordable(2 * member.workspace))
                          : member.concurrent ? min(threads, session.affordable(3 * size.matrix()))
                                              : 1;
    needs.device = at_once * member.workspace;
    needs.pinned = at_once * member.pinned;
  }

  if (session.on_host())
    return {0, arrays, results, 0, 0, needs.device + needs.pinned + needs.host};
  if (!redirected) return {arrays, 0, 0, needs.device, needs.pinned, needs.host};
  return {0, arrays, results, needs.device + arrays, needs.pinned, needs.host};
}

}  // namespace hybrid::ffi
