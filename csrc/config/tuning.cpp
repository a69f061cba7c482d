#include "config/tuning.h"

#include <algorithm>
#include <map>
#include <memory>

namespace hybrid::config {
namespace {

// By back end and operation, as a tiny solve would take less time than a look at every rule.
using Rules = std::map<std::pair<std::string, std::string>, std::vector<TuningRule>>;
using Table = std::shared_ptr<const Rules>;

// Never destroyed: a solve may still run while the process exits.
Table* const table = new Table(std::make_shared<Rules>());

struct Calls {
  const std::string &backend, &operation;
  ScalarType type;
  Extent extent;
};

Calls only(const Problem& problem) {
  const Index size = min(problem.rows, problem.cols);
  Index entries;
  if (__builtin_mul_overflow(problem.rows, problem.cols, &entries)) entries = kUnbounded;
  const Extent extent{{size, size}, {problem.batch, problem.batch}, {entries, entries}};
  return {problem.backend, problem.operation, problem.type, extent};
}

enum class Covers { none, some, all };

Covers covers(Range bounds, Range values) {
  if (values.most < bounds.least || bounds.most < values.least) return Covers::none;
  return bounds.least <= values.least && values.most <= bounds.most ? Covers::all : Covers::some;
}

Covers covers(const TuningRule& rule, const Calls& calls) {
  const Covers extent = std::min({covers(rule.extent.size, calls.extent.size),
                                  covers(rule.extent.batch, calls.extent.batch),
                                  covers(rule.extent.entries, calls.extent.entries)});
  if (extent == Covers::none || rule.dtypes.empty()) return extent;
  return contains(rule.dtypes, kScalarNames[int(calls.type)]) ? extent : Covers::none;
}

const std::vector<TuningRule>& rules_for(const Calls& calls, const Rules& rules) {
  static const auto& none = *new std::vector<TuningRule>;
  const auto found = rules.find({calls.backend, calls.operation});
  return found == rules.end() ? none : found->second;
}

bool holds_for_all(std::optional<bool> TuningRule::* key, const Calls& calls) {
  const Table rules = std::atomic_load(table);
  for (const TuningRule& rule : rules_for(calls, *rules)) {
    if (!(rule.*key).has_value()) continue;
    const bool verdict = *(rule.*key);
    if (covers(rule, calls) >= (verdict ? Covers::all : Covers::some)) return verdict;
  }
  return false;
}

}  // namespace

void set_tuning(std::vector<TuningRule> rules) {
  auto indexed = std::make_shared<Rules>();
  for (const TuningRule& rule : rules) (*indexed)[{rule.backend, rule.operation}].push_back(rule);
  std::atomic_store(table, Table(std::move(indexed)));
}

std::vector<Choices> tuned_choices(const Problem& problem) {
  const Table rules = std::atomic_load(table);
  const Calls call = only(problem);
  std::vector<Choices> choices;
  for (const TuningRule& rule : rules_for(call, *rules)) {
    if (covers(rule, call) == Covers::all) choices.push_back(rule.choices);
  }
  return choices;
}

bool should_offload(const Problem& problem) {
  return problem.backend != "cpu" && holds_for_all(&TuningRule::offload, only(problem));
}

bool is_faster_than_jax(const std::string& backend, const std::string& operation, ScalarType type,
                        const Extent& extent) {
  return holds_for_all(&TuningRule::faster_than_jax, {backend, operation, type, extent});
}

}  // namespace hybrid::config
