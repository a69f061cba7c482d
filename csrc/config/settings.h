// How one solve is to be run.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "device/scalar.h"

namespace hybrid {

enum class Method { automatic, lapack, panel, resident };
inline constexpr const char* kMethodNames[] = {"auto", "lapack", "panel", "resident"};
inline constexpr const char* kScalarNames[] = {"float32", "float64", "complex64", "complex128"};

// X(name, default, least, most). A solver may lower a value to fit the device or the matrix.
// clang-format off
#define HYBRID_FOR_EACH_PARAMETER(X) \
  X(balance_block, 64, 1, 64) \
  X(panel_width, 32, 1, 256) \
  X(late_q, 0, 0, 1) \
  X(one_pass_kib, 1 << 30, 0, 1 << 30) \
  X(deflation_window, 64, 4, 96) \
  X(shifts, 40, 2, 96) \
  X(chase_window, 64, 8, 96) \
  X(chain_bulges, 10, 1, 16) \
  X(sweeps_in_flight, 16, 1, 32) \
  X(overlap_ticks, 6, 0, 64) \
  X(most_sweeps, 1 << 30, 1, 1 << 30) \
  X(vector_tile, 64, 2, 128) \
  X(fused_size, 64, 0, 512) \
  X(thread_size, 8, 0, 16) \
  X(shared_kib, 1024, 1, 1024) \
  X(batch_workspace_mib, 2048, 1, 1 << 20) \
  X(batch_members, 256, 1, 1024) \
  X(batch_groups, 2, 1, 2) \
  X(batch_gemm_size, 400, 0, 4096) \
  X(reorder_window, 64, 5, 64) \
  X(reflector_block, 64, 1, 128) \
  X(cholesky_block, 128, 1, 512) \
  X(gram_rows, 128, 1, 1 << 30) \
  X(tall_ratio, 4, 2, 1 << 30) \
  X(unblocked_bytes, 3 << 16, 0, 1 << 30) \
  X(block_entries, 4096, 1, 1 << 30) \
  X(sylvester_block, 2560, 1, 4096) \
  X(sylvester_tile, 32, 1, 64) \
  X(jacobi_size, 128, 0, 512) \
  X(svd_qr_percent, 160, 100, 1 << 30) \
  X(merge_gemm_size, 128, 1, 1 << 30)
// clang-format on

struct Settings {
  Method method = Method::automatic;
  int host_threads = 1;
  bool log = false;
#define HYBRID_DECLARE(name, preset, least, most) Index name = preset;
  HYBRID_FOR_EACH_PARAMETER(HYBRID_DECLARE)
#undef HYBRID_DECLARE
};

struct Parameter {
  const char* name;
  Index Settings::* field;
  Index least, most;
};
#define HYBRID_DESCRIBE(name, preset, least, most) {#name, &Settings::name, least, most},
inline constexpr Parameter kParameters[] = {HYBRID_FOR_EACH_PARAMETER(HYBRID_DESCRIBE)};
#undef HYBRID_DESCRIBE

// Settings, of which any may be left open.
struct Choices {
  Method method = Method::automatic;
  // Each within its range.
  std::vector<std::pair<const Parameter*, Index>> parameters;
};

struct Problem {
  std::string backend, operation;
  ScalarType type;
  Index rows, cols, batch;
};

// Throws for an unknown name. An empty one is "auto".
Method parse_method(const std::string& name);
// Null for an unknown name.
const Parameter* find_parameter(const std::string& name);
// Takes each setting from the call, else from the first matching rule that has it, else from the
// defaults. A rule that names a method gives its parameters to that method alone. The result's
// method is never automatic.
Settings resolve_settings(const Problem& problem, const Choices& of_call);

}  // namespace hybrid
