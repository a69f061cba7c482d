#include "api/words.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "runtime/settings.h"

namespace hybrid {

Words backend_names() { return {"cpu", "cuda", "rocm", "oneapi"}; }

Words parameter_names() {
  Words names;
  for (const Parameter& parameter : kParameters) names.push_back(parameter.name);
  return names;
}

std::string trimmed(const std::string& text) {
  constexpr char kBlanks[] = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::string one_of(const std::string& what, const std::string& word, const Words& choices) {
  std::string lower = trimmed(word), listed;
  for (char& c : lower) c += 'A' <= c && c <= 'Z' ? 'a' - 'A' : 0;
  for (const std::string& choice : choices) {
    if (choice == lower) return choice;
    listed += (listed.empty() ? "" : ", ") + choice;
  }
  throw std::invalid_argument("unknown " + what + " '" + word + "'; choose from " + listed);
}

Index parse_integer(const std::string& word, Index least, Index most) {
  std::string digits = trimmed(word);
  digits.erase(std::remove(digits.begin(), digits.end(), '_'), digits.end());
  const char* const end = digits.data() + digits.size();
  Index value = 0;
  const auto [stop, error] = std::from_chars(digits.data() + (digits[0] == '+'), end, value);
  if (error == std::errc::invalid_argument || stop != end)
    throw std::invalid_argument("expected an integer in plain digits, got '" + word + "'");
  if (error != std::errc() || value < least || value > most) {
    throw std::invalid_argument("must be from " + std::to_string(least) + " to " +
                                std::to_string(most) + ", got " + word);
  }
  return value;
}

bool parse_flag(const std::string& word) {
  const Words words{"1", "true", "yes", "on", "0", "false", "no", "off"};
  return std::count(words.begin(), words.begin() + 4, one_of("value", word, words)) > 0;
}

Index parse_parameter(const std::string& name, const std::string& word) {
  const Words names = parameter_names();
  const auto found = std::find(names.begin(), names.end(), one_of("parameter", name, names));
  const Parameter& parameter = kParameters[found - names.begin()];
  return parse_integer(word, parameter.least, parameter.most);
}

}  // namespace hybrid
