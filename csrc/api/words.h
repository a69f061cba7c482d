// Checks on the words that people type into variables and tables. Each throws what is wrong.
#pragma once

#include <string>
#include <vector>

#include "device/scalar.h"

namespace hybrid {

using Words = std::vector<std::string>;

// "cpu", and then the GPUs' back ends.
Words backend_names();
Words parameter_names();

std::string trimmed(const std::string& text);
// Returns the choice, whatever the case of `word`.
std::string one_of(const std::string& what, const std::string& word, const Words& choices);
Index parse_integer(const std::string& word, Index least, Index most);
bool parse_flag(const std::string& word);
// Checks the value of the parameter `name` against its range.
Index parse_parameter(const std::string& name, const std::string& word);

}  // namespace hybrid
