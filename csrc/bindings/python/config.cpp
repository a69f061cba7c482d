#include "bindings/python/config.h"

#include <pybind11/stl.h>

#include <algorithm>

#include "config/options.h"
#include "config/tuning_table.h"
#include "config/yaml.h"

namespace hybrid {
namespace {

namespace py = pybind11;
using namespace py::literals;
using namespace config;

// Paths and variables need not be UTF-8.
py::object decoded(const std::string& bytes) {
  return py::module_::import("os").attr("fsdecode")(py::bytes(bytes));
}

std::string encoded(py::handle path) {
  return py::module_::import("os").attr("fsencode")(path).cast<std::string>();
}

py::object path_of(const std::string& bytes) {
  return py::module_::import("pathlib").attr("Path")(decoded(bytes));
}

std::string utf8(const py::str& text) {
  return text.attr("encode")("utf-8", "backslashreplace").cast<std::string>();
}

void define_errors(py::module_& module) {
  static const py::handle file_error =
      py::exception<FileError>(module, "FileError", PyExc_ValueError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](py::handle type, const Mistake& mistake) {
      py::set_error(type, py::bytes(mistake.what()).attr("decode")("utf-8", "backslashreplace"));
    };
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const FileError& mistake) {
      raise(file_error, mistake);
    } catch (const WrongType& mistake) {
      raise(PyExc_TypeError, mistake);
    } catch (const Mistake& mistake) {
      raise(PyExc_ValueError, mistake);
    }
  });
}

Given single_value(py::handle value) {
  const py::module_ numpy = py::module_::import("numpy");
  const std::string shown = utf8(py::repr(value));
  if (value.is_none()) return {Given::none, "", shown};
  if (py::isinstance<py::bool_>(value) || py::isinstance(value, numpy.attr("bool_")))
    return {Given::flag, value.cast<bool>() ? "true" : "false", shown};
  if (py::isinstance<py::int_>(value) || py::isinstance(value, numpy.attr("integer")))
    return {Given::integer, utf8(py::str(value.attr("__index__")())), shown};
  if (py::isinstance<py::str>(value))
    return {Given::word, utf8(py::reinterpret_borrow<py::str>(value)), shown};
  return {Given::other, "", shown};
}

Options checked(const py::dict& options) {
  const py::object mapping = py::module_::import("collections.abc").attr("Mapping");
  std::map<std::string, Given> given;
  for (const auto& [name, value] : options) {
    Given& option = given[utf8(py::str(name))] = single_value(value);
    if (!py::isinstance(value, mapping)) continue;
    option.kind = Given::mapping;
    for (const py::handle key : value) {
      option.keys.push_back(single_value(key));
      option.values.push_back(single_value(value[key]));
    }
  }
  return check_options(given);
}

void define_options(py::module_& module) {
  py::dict ranges, defaults;
  for (const Parameter& parameter : kParameters) {
    ranges[parameter.name] = py::make_tuple(parameter.least, parameter.most);
    defaults[parameter.name] = Settings{}.*parameter.field;
  }
  module.attr("PARAMETERS") = ranges;
  module.attr("PARAMETER_DEFAULTS") = defaults;
  module.attr("METHODS") = method_names();
  module.attr("DTYPES") = dtype_names();
  module.def("check_options", checked, "options"_a);
  module.def("parse_options", parse_options, "words"_a);
  module.def("read_variables", [] {
    const Variables variables = read_variables();
    return std::pair(variables.options, variables.log);
  });
  module.def("set_defaults", set_default_options, "options"_a);
}

// Copies PyYAML's nodes. An alias shares its anchor's copy.
struct TreeCopier {
  std::string path;
  std::map<PyObject*, Tree> copies{};

  Tree copy(py::handle node, int level) {
    if (node.is_none()) return std::make_shared<Node>(Node{Node::null, 1});
    if (copies.count(node.ptr())) return copies[node.ptr()];
    Node own{Node::null, node.attr("start_mark").attr("line").cast<int>() + 1};
    if (level > kMostLevels) throw FileError(path, own.line, "nested too deeply, or within itself");
    const std::string kind = utf8(node.attr("id"));
    const py::object value = node.attr("value");
    if (kind == "sequence") {
      own.kind = Node::list;
      for (const py::handle item : value) own.values.push_back(copy(item, level + 1));
    } else if (kind == "mapping") {
      own.kind = Node::mapping;
      for (const auto& [key, item] : value.cast<std::vector<std::pair<py::object, py::object>>>()) {
        own.keys.push_back(copy(key, level + 1));
        own.values.push_back(copy(item, level + 1));
      }
    } else if (utf8(node.attr("tag")) != "tag:yaml.org,2002:null") {
      own.kind = Node::scalar;
      own.text = utf8(value);
      own.is_quoted = contains({"'", "\""}, utf8(py::str(node.attr("style"))));
    }
    return copies[node.ptr()] = std::make_shared<Node>(std::move(own));
  }
};

void define_entries(py::module_& module) {
  module.def(
      "plain_text",
      [](py::handle path, const std::string& text) { return plain_text(encoded(path), text); },
      "path"_a, "text"_a);
  py::class_<Entry>(module, "Entry")
      .def(py::init([](py::handle path, py::handle root) {
             return Entry(encoded(path), TreeCopier{encoded(path)}.copy(root, 0));
           }),
           "path"_a, "root"_a)
      .def_property_readonly("path", [](const Entry& entry) { return path_of(entry.path()); })
      .def("is_quoted", &Entry::is_quoted)
      .def("fail", [](const Entry& entry, const py::str& problem) { entry.fail(utf8(problem)); })
      .def("mapping", &Entry::mapping, "required"_a, "optional"_a)
      .def("items", &Entry::items)
      .def("some_items", &Entry::some_items)
      .def("text", &Entry::text)
      .def("choice", &Entry::choice, "choices"_a);
}

// A rule as a table would spell it, without the keys that are at their defaults.
py::dict keys_of(const TuningRule& rule) {
  py::dict keys("backend"_a = rule.backend, "operation"_a = rule.operation);
  const auto add_range = [&](const std::string& measure, Range range) {
    if (range.least > 0) keys[py::str("min_" + measure)] = range.least;
    if (range.most < kUnbounded) keys[py::str("max_" + measure)] = range.most;
  };
  if (!rule.dtypes.empty()) keys["dtypes"] = rule.dtypes;
  add_range("size", rule.extent.size);
  add_range("batch", rule.extent.batch);
  add_range("entries", rule.extent.entries);
  const auto& [method, parameters] = rule.choices;
  if (method != Method::automatic) keys["method"] = kMethodNames[int(method)];
  py::dict values;
  for (const auto& [parameter, value] : parameters) values[parameter->name] = value;
  if (!values.empty()) keys["parameters"] = values;
  if (rule.faster_than_jax.has_value()) keys["faster_than_jax"] = *rule.faster_than_jax;
  if (rule.offload.has_value()) keys["offload"] = *rule.offload;
  return keys;
}

ScalarType scalar_type(const std::string& dtype) {
  const Words names = dtype_names();
  return ScalarType(std::find(names.begin(), names.end(), one_of("dtype", dtype, names)) -
                    names.begin());
}

void define_tuning(py::module_& module) {
  const Words operations = module.attr("OPERATIONS").cast<Words>();
  module.attr("TABLE_VERSION") = kTableVersion;
  module.attr("UNBOUNDED") = kUnbounded;
  py::class_<TuningRule>(module, "TuningRule").def("as_dict", keys_of);
  module.def("user_table", [] { return path_of(user_table()); });
  module.def("has_user_table", has_user_table);
  module.def(
      "read_rules", [=](const Entry& table) { return read_rules(table, operations); }, "table"_a);
  module.def("read_tuning_tables", [=] { return read_tuning_tables(operations); });
  module.def("set_tuning", set_tuning, "rules"_a);
  module.def(
      "should_offload",
      [=](const std::string& backend, const std::string& operation, const std::string& dtype,
          Index rows, Index cols, Index batch) {
        return should_offload({one_of("backend", backend, backend_names()),
                               one_of("operation", operation, operations), scalar_type(dtype), rows,
                               cols, batch});
      },
      "backend"_a, "operation"_a, "dtype"_a, "rows"_a, "cols"_a, "batch"_a);
  using Ends = std::pair<Index, Index>;
  module.def(
      "is_faster_than_jax",
      [](const std::string& backend, const std::string& operation, const std::string& dtype,
         Ends size, Ends batch, Ends entries) {
        const auto range = [](Ends ends) { return Range{ends.first, ends.second}; };
        return is_faster_than_jax(backend, operation, scalar_type(dtype),
                                  {range(size), range(batch), range(entries)});
      },
      "backend"_a, "operation"_a, "dtype"_a, "size"_a, "batch"_a, "entries"_a);
}

}  // namespace

void define_config(py::module_& module) {
  define_errors(module);
  define_options(module);
  define_entries(module);
  define_tuning(module);
}

}  // namespace hybrid
