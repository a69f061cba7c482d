#include "api/variables.h"

#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "api/words.h"
#include "runtime/settings.h"

namespace hybrid {
namespace {

template <class Use>
void if_set(const std::string& variable, Use use) {
  const char* const value = std::getenv(variable.c_str());
  const std::string text = trimmed(value == nullptr ? "" : value);
  try {
    if (!text.empty()) use(text);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(variable + "=" + text + ": " + error.what());
  }
}

void add_parameters(const std::string& text, ffi::DefaultAttributes& attributes) {
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    if (trimmed(item).empty()) continue;
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos)
      throw std::invalid_argument("expected name=value, got '" + item + "'");
    const std::string name = one_of("parameter", item.substr(0, equals), parameter_names());
    attributes[name] = parse_parameter(name, item.substr(equals + 1));
  }
}

}  // namespace

Variables read_variables() {
  Variables variables;
  auto& attributes = variables.attributes;
  const auto choose = [&](const char* name, const Words& choices) {
    return [=, &attributes](const std::string& text) {
      const std::string choice = one_of(name, text, choices);
      if (choice != "auto") attributes[name] = choice;
    };
  };
  Words backends = backend_names();
  backends.insert(backends.begin(), "auto");
  if_set("HYBRID_METHOD", choose("method", {std::begin(kMethodNames), std::end(kMethodNames)}));
  if_set("HYBRID_BACKEND", choose("backend", backends));
  if_set("HYBRID_HOST_THREADS", [&](const std::string& text) {
    attributes["host_threads"] = parse_integer(text, 0, 4096);
  });
  if_set("HYBRID_PARAMETERS", [&](const std::string& text) { add_parameters(text, attributes); });
  if_set("HYBRID_LOG", [&](const std::string& text) { variables.log = parse_flag(text); });
  return variables;
}

}  // namespace hybrid
