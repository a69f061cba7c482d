// The part of YAML that tuning tables use: block and flow collections, one-line scalars without
// escapes, comments, anchors and merges. Anything else is refused.
#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace hybrid::yaml {

struct Node;
using Value = std::shared_ptr<const Node>;

struct Node {
  enum Kind { null, scalar, list, mapping } kind;
  int line;
  std::string text{};
  std::vector<Value> items{};
  std::map<std::string, Value> entries{};
};

// Its message starts with the number of the line.
struct Error : std::runtime_error {
  Error(int line, const std::string& problem)
      : std::runtime_error(std::to_string(line) + ": " + problem) {}
};

Value parse(std::string text);
// The items of a list. A single value counts as a list of one.
std::vector<Value> items_of(const Value& value);

}  // namespace hybrid::yaml
