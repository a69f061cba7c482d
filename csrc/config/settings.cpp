#include "config/settings.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "config/tuning.h"

namespace hybrid {

Method parse_method(const std::string& name) {
  if (name.empty()) return Method::automatic;
  const auto found = std::find(std::begin(kMethodNames), std::end(kMethodNames), name);
  if (found == std::end(kMethodNames))
    throw std::invalid_argument("unknown method \"" + name + '"');
  return Method(found - std::begin(kMethodNames));
}

const Parameter* find_parameter(const std::string& name) {
  for (const Parameter& parameter : kParameters) {
    if (std::strcmp(name.c_str(), parameter.name) == 0) return &parameter;
  }
  return nullptr;
}

Settings resolve_settings(const Problem& problem, const Choices& of_call) {
  std::vector<Choices> matching = config::tuned_choices(problem);
  matching.insert(matching.begin(), of_call);
  const auto named = std::find_if(matching.begin(), matching.end(), [](const Choices& choices) {
    return choices.method != Method::automatic;
  });
  Settings settings;
  // "panel" is the one method that suits any device and size.
  settings.method = named == matching.end() ? Method::panel : named->method;
  std::for_each(matching.rbegin(), matching.rend(), [&](const Choices& choices) {
    if (choices.method != Method::automatic && choices.method != settings.method) return;
    for (const auto& [parameter, value] : choices.parameters) settings.*parameter->field = value;
  });
  return settings;
}

}  // namespace hybrid
