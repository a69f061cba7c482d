#include "bindings/staging.h"

#include <algorithm>

namespace hybrid {
namespace {

// Less is copied in about the time that it takes to wake a thread.
constexpr Index kLeastBytesPerThread = 128 << 10;

Strided dense_view(const Array& array, std::size_t batch_rank) {
  const Index entry = kElementBytes[int(array.element)];
  const std::size_t rank = array.dims.size();
  Strided view{static_cast<char*>(array.data), entry, array.dims, std::vector<Index>(rank)};
  Index stride = entry;
  const auto place = [&](std::size_t axis) {
    view.strides[axis] = stride, stride *= array.dims[axis];
  };
  for (std::size_t axis = batch_rank; axis < rank; ++axis) place(axis);
  for (std::size_t axis = batch_rank; axis-- > 0;) place(axis);
  return view;
}

Strided view_of(const Array& array, std::size_t batch_rank) {
  if (array.strides.empty()) return dense_view(array, batch_rank);
  return {static_cast<char*>(array.data), kElementBytes[int(array.element)], array.dims,
          array.strides};
}

bool is_dense(const Array& array, std::size_t batch_rank) {
  if (array.strides.empty()) return true;
  const Strided wanted = dense_view(array, batch_rank);
  for (std::size_t axis = 0; axis < array.dims.size(); ++axis) {
    if (array.dims[axis] > 1 && array.strides[axis] != wanted.strides[axis]) return false;
  }
  return true;
}

// To its whole size, as kernels load a complex number at once. NumPy promises only half of that.
bool is_aligned(const Array& array) {
  return reinterpret_cast<std::uintptr_t>(array.data) % kElementBytes[int(array.element)] == 0;
}

Range addresses_of(const Array& array, std::size_t batch_rank) {
  const Range span =
      array.strides.empty() ? Range{0, array.bytes()} : view_of(array, batch_rank).span();
  const Index address = reinterpret_cast<Index>(array.data);
  return {address + span.begin, address + span.end};
}

bool overlaps_a_result(const Array& operand, const Call& call, std::size_t batch_rank) {
  const Range read = addresses_of(operand, batch_rank);
  return std::any_of(call.results.begin(), call.results.end(), [&](const Array& result) {
    if (result.data == nullptr || result.bytes() == 0) return false;
    const Range written = addresses_of(result, batch_rank);
    return read.begin < written.end && written.begin < read.end;
  });
}

}  // namespace

Staging::Staging(Call& call, std::size_t batch_rank, bool on_host)
    : crosses_(call.in_host_memory && !on_host) {
  const auto plan = [&](Array& array, bool is_result) {
    if (array.bytes() == 0) return;
    const bool dense = is_dense(array, batch_rank);
    if (!crosses_ && dense && is_aligned(array) &&
        (is_result || !overlaps_a_result(array, call, batch_rank)))
      return;
    const Strided callers = view_of(array, batch_rank);
    const Route route = !crosses_              ? Route::kernel
                        : dense                ? Route::copy
                        : callers.is_gapless() ? Route::copy_and_kernel
                                               : Route::host_kernel_and_copy;
    stand_ins_.push_back({&array, is_result, route, callers, dense_view(array, batch_rank)});
  };
  for (Array& operand : call.operands) plan(operand, false);
  for (Array& result : call.results) plan(result, true);
}

Workspace Staging::around(Workspace solver) const {
  Workspace kept, passing;
  for (const StandIn& stand_in : stand_ins_) {
    const Index bytes = stand_in.array->bytes();
    kept.device += bytes;
    if (stand_in.route == Route::host_kernel_and_copy) passing.host = max(passing.host, bytes);
    if (stand_in.route == Route::copy_and_kernel)
      passing.device = max(passing.device, stand_in.callers.span().size());
  }
  // A copy on the way shares its memory with the solver.
  solver.device = max(solver.device, passing.device);
  solver.host = max(solver.host, passing.host);
  return kept + solver;
}

void Staging::transfer(Session& session, const StandIn& stand_in) {
  const Session::Scope scope(session);
  Queue& queue = session.queue();
  // The arguments are in the order of an operand's way in.
  const auto move_bytes = [&](char* outer, char* inner, Index bytes) {
    if (stand_in.is_result) std::swap(outer, inner);
    copy(queue, dense(outer, bytes), dense(inner, bytes));
  };
  const auto move_entries = [&](Queue& on, const Strided& outer, const Strided& inner) {
    stand_in.is_result ? copy_strided(on, inner, outer) : copy_strided(on, outer, inner);
  };
  const auto in_order = [&](auto outer_step, auto inner_step) {
    stand_in.is_result ? (inner_step(), outer_step()) : (outer_step(), inner_step());
  };
  const Strided &callers = stand_in.callers, &packed = stand_in.packed;
  const Index bytes = stand_in.array->bytes();
  HostStream threads{
      int(std::clamp<Index>(bytes / kLeastBytesPerThread, 1, session.settings().host_threads))};
  HostQueue host;
  host.adopt(&threads);

  if (stand_in.route == Route::kernel)
    return move_entries(session.on_host() ? host : queue, callers, packed);
  if (stand_in.route == Route::copy) return move_bytes(callers.data, packed.data, bytes);
  if (stand_in.route == Route::copy_and_kernel) {
    const Range span = callers.span();
    char* const memory = session.device_matrix<char>(span.size()).data;
    Strided image = callers;
    image.data = memory - span.begin;
    return in_order([&] { move_bytes(callers.data + span.begin, memory, span.size()); },
                    [&] { move_entries(queue, image, packed); });
  }
  fault_point("an allocation");
  const std::unique_ptr<char[]> memory(new char[bytes]);
  Strided gathered = packed;
  gathered.data = memory.get();
  in_order([&] { move_entries(host, callers, gathered); },
           [&] { move_bytes(gathered.data, packed.data, bytes); });
}

void Staging::bring_in(Session& session) {
  for (StandIn& stand_in : stand_ins_) {
    stand_in.packed.data = session.device_matrix<char>(stand_in.array->bytes()).data;
    stand_in.array->data = stand_in.packed.data;
  }
  for (StandIn& stand_in : stand_ins_) {
    if (!stand_in.is_result) transfer(session, stand_in);
  }
}

void Staging::send_back(Session& session) {
  if (stand_ins_.empty()) return;
  session.begin_stage("results");
  for (StandIn& stand_in : stand_ins_) {
    if (stand_in.is_result) transfer(session, stand_in);
  }
  // The caller's memory may be pinned, and a copy to that does not wait.
  if (crosses_) session.queue().synchronize();
}

}  // namespace hybrid
