#include "operations/table.h"

#include "config/words.h"
#include "described_operations.h"

namespace hybrid {

#define HYBRID_DECLARE(name) Operation describe_##name();
HYBRID_FOR_EACH_OPERATION(HYBRID_DECLARE)

const std::vector<Operation>& all_operations() {
#define HYBRID_DESCRIBE(name) describe_##name(),
  // Never destroyed: a solve may still run while the process exits.
  static const auto* const table = new std::vector{HYBRID_FOR_EACH_OPERATION(HYBRID_DESCRIBE)};
  return *table;
}

std::vector<std::string> operation_names() {
  std::vector<std::string> names;
  for (const Operation& operation : all_operations()) names.push_back(operation.name);
  return names;
}

const Operation& find_operation(const std::string& name) {
  for (const Operation& operation : all_operations()) {
    if (name == operation.name) return operation;
  }
  config::refuse_choice("operation", "'" + name + "'", operation_names());
}

}  // namespace hybrid
