#include "runtime/settings.h"

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace hybrid {
namespace {

using Table = std::shared_ptr<const std::vector<TuningRule>>;

Table& table() {
  static Table* const current = new Table(std::make_shared<std::vector<TuningRule>>());
  return *current;
}

bool matches(const TuningRule& rule, const Problem& problem) {
  const Index size = min(problem.rows, problem.cols);
  const auto& dtypes = rule.dtypes;
  return rule.min_size <= size && size <= rule.max_size && rule.min_batch <= problem.batch &&
         problem.batch <= rule.max_batch && problem.rows * problem.cols <= rule.max_entries &&
         rule.backend == problem.backend && rule.operation == problem.operation &&
         (dtypes.empty() ||
          std::count(dtypes.begin(), dtypes.end(), kScalarNames[int(problem.type)]));
}

void set_parameters(const Choices& choices, Settings& settings) {
  if (choices.parameters.empty()) return;
  for (const Parameter& parameter : kParameters) {
    const auto found = choices.parameters.find(parameter.name);
    if (found == choices.parameters.end()) continue;
    if (found->second < parameter.least || found->second > parameter.most) {
      throw std::invalid_argument(
          std::string(parameter.name) + " must be from " + std::to_string(parameter.least) +
          " to " + std::to_string(parameter.most) + ", not " + std::to_string(found->second));
    }
    settings.*parameter.field = found->second;
  }
}

}  // namespace

Method parse_method(const std::string& name) {
  if (name.empty()) return Method::automatic;
  const auto found = std::find(std::begin(kMethodNames), std::end(kMethodNames), name);
  if (found == std::end(kMethodNames))
    throw std::invalid_argument("unknown method \"" + name + '"');
  return Method(found - std::begin(kMethodNames));
}

void set_tuning(std::vector<TuningRule> rules) {
  std::atomic_store(&table(), Table(std::make_shared<std::vector<TuningRule>>(std::move(rules))));
}

Settings resolve_settings(const Problem& problem, const Choices& of_call) {
  const Table rules = std::atomic_load(&table());
  std::vector<const Choices*> matching{&of_call};
  for (const TuningRule& rule : *rules) {
    if (matches(rule, problem)) matching.push_back(&rule.choices);
  }
  const auto named = std::find_if(matching.begin(), matching.end(), [](const Choices* choices) {
    return choices->method != Method::automatic;
  });
  Settings settings;
  // "panel" is the one method that suits any device and size.
  settings.method = named == matching.end() ? Method::panel : (*named)->method;
  std::for_each(matching.rbegin(), matching.rend(), [&](const Choices* choices) {
    if (choices->method == Method::automatic || choices->method == settings.method)
      set_parameters(*choices, settings);
  });
  return settings;
}

}  // namespace hybrid
