#include "config/tuning_table.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "config/yaml.h"
#include "package_table.h"

namespace hybrid::config {
namespace {

Words some_of(const Entry& entry, const Words& choices) {
  Words chosen;
  for (const Entry& item : entry.some_items()) chosen.push_back(item.choice(choices));
  return chosen;
}

Words backends_of(const Entry& entry) {
  Words names = backend_names(), backends;
  names.insert(names.end(), {"gpu", "all"});
  for (const std::string& name : some_of(entry, names)) {
    for (const std::string& backend : backend_names()) {
      const bool is_meant = name == backend || name == "all" || (name == "gpu" && backend != "cpu");
      if (is_meant && !contains(backends, backend)) backends.push_back(backend);
    }
  }
  return backends;
}

Range range_of(const Entries& keys, const std::string& measure) {
  const std::string least = "min_" + measure, most = "max_" + measure;
  Range range;
  if (keys.count(least)) range.least = keys.at(least).integer(0, kUnbounded);
  if (keys.count(most)) range.most = keys.at(most).integer(0, kUnbounded);
  if (range.most < range.least)
    keys.at(most).fail("is below " + least + ", so the rule matches nothing");
  return range;
}

Choices choices_of(const Entries& keys) {
  Choices choices;
  if (keys.count("method")) {
    const Words methods = method_names();
    choices.method = parse_method(keys.at("method").choice({methods.begin() + 1, methods.end()}));
  }
  if (keys.count("parameters")) {
    for (const auto& [name, value] : keys.at("parameters").mapping({}, parameter_names())) {
      const Parameter& parameter = *find_parameter(name);
      choices.parameters.emplace_back(&parameter, value.integer(parameter.least, parameter.most));
    }
  }
  return choices;
}

std::optional<bool> verdict_of(const Entries& keys, const std::string& key) {
  if (keys.count(key) == 0) return std::nullopt;
  return keys.at(key).flag();
}

void add_rules(const Entry& entry, const Words& all_operations, std::vector<TuningRule>& rules) {
  const Entries keys =
      entry.mapping({"backend", "operation"},
                    {"dtypes", "min_size", "max_size", "min_batch", "max_batch", "max_entries",
                     "method", "parameters", "faster_than_jax", "offload"});
  const Words backends = backends_of(keys.at("backend"));
  const Words operations = some_of(keys.at("operation"), all_operations);
  TuningRule rule;
  if (keys.count("dtypes")) rule.dtypes = some_of(keys.at("dtypes"), dtype_names());
  rule.extent = {range_of(keys, "size"), range_of(keys, "batch"), range_of(keys, "entries")};
  rule.choices = choices_of(keys);
  rule.faster_than_jax = verdict_of(keys, "faster_than_jax");
  rule.offload = verdict_of(keys, "offload");

  if (rule.faster_than_jax.has_value() && operations != Words(operations.size(), "svd"))
    keys.at("faster_than_jax").fail("applies to svd alone; install() takes over all else");
  if (rule.offload.has_value() && backends == Words{"cpu"})
    keys.at("offload").fail("applies to GPUs; name the back end that the arrays would go to");
  if (rule.choices.method == Method::automatic && rule.choices.parameters.empty() &&
      !rule.faster_than_jax.has_value() && !rule.offload.has_value()) {
    entry.fail("a rule must set 'method', 'parameters' or 'offload', or for svd 'faster_than_jax'");
  }

  for (const std::string& backend : backends) {
    for (const std::string& operation : operations) {
      rule.backend = backend;
      rule.operation = operation;
      rules.push_back(rule);
    }
  }
}

// Expands a leading ~ or ~user, as a shell does.
std::string with_home(const std::string& path) {
  if (path[0] != '~') return path;
  const std::size_t slash = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, slash - 1), rest = path.substr(slash);
  if (user.empty() && !variable("HOME").empty()) return variable("HOME") + rest;
  passwd account, *found = nullptr;
  char strings[16384];
  if (user.empty())
    getpwuid_r(getuid(), &account, strings, sizeof strings, &found);
  else
    getpwnam_r(user.c_str(), &account, strings, sizeof strings, &found);
  return found == nullptr ? path : found->pw_dir + rest;
}

std::string contents(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  std::string text;
  for (int c; file && (c = std::fgetc(file.get())) != EOF;) text += char(c);
  if (!file || std::ferror(file.get())) throw FileError(path + ": " + std::strerror(errno));
  return text;
}

}  // namespace

std::string user_table() {
  if (const std::string named = variable("HYBRID_TUNING"); !named.empty()) return with_home(named);
  const std::string folder = variable("XDG_CONFIG_HOME");
  return with_home(folder.empty() ? "~/.config" : folder) + "/hybrid/tuning.yaml";
}

bool has_user_table() {
  return !variable("HYBRID_TUNING").empty() || access(user_table().c_str(), F_OK) == 0;
}

std::vector<TuningRule> read_rules(const Entry& table, const Words& operations) {
  const Entries keys = table.mapping({"version", "rules"}, {});
  if (keys.at("version").integer(0, kUnbounded) != kTableVersion) {
    keys.at("version").fail("this hybrid reads version " + std::to_string(kTableVersion) +
                            "; `python -m hybrid tune` writes a new table");
  }
  std::vector<TuningRule> rules;
  for (const Entry& entry : keys.at("rules").items()) add_rules(entry, operations, rules);
  return rules;
}

std::vector<TuningRule> read_tuning_tables(const Words& operations) {
  std::vector<TuningRule> rules;
  if (has_user_table())
    rules = read_rules(parse_yaml(user_table(), contents(user_table())), operations);
  const auto built_in = read_rules(parse_yaml("hybrid/tuning.yaml", kPackageTable), operations);
  rules.insert(rules.end(), built_in.begin(), built_in.end());
  return rules;
}

}  // namespace hybrid::config
