#include "api/yaml.h"

#include <string_view>

#include "api/words.h"

namespace hybrid::yaml {
namespace {

constexpr int kMostLevels = 32;

bool is_among(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_blank(char c) { return c == '\0' || is_among(c, " \t\r\n"); }
Value share(Node node) { return std::make_shared<const Node>(std::move(node)); }

class Parser {
 public:
  explicit Parser(std::string text) : text_(std::move(text)) {}

  Value document() {
    skip_blanks();
    if (text_.compare(at_.offset, 3, "---") == 0 && is_blank(peek(3))) advance(3);
    const Value root = block_value(-1, false, 0);
    if (!at_end()) fail("unexpected text, or wrong indentation");
    return root;
  }

 private:
  struct Position {
    std::size_t offset = 0;
    int line = 1, column = 0;
  };

  [[noreturn]] void fail(const std::string& problem) const { throw Error(at_.line, problem); }
  bool at_end() const { return at_.offset >= text_.size(); }
  char peek(std::size_t ahead = 0) const {
    return at_.offset + ahead < text_.size() ? text_[at_.offset + ahead] : '\0';
  }
  bool at_mark(char mark) const { return peek() == mark && is_blank(peek(1)); }

  void advance(int count = 1) {
    for (; count > 0 && !at_end(); --count) {
      const bool ends_line = text_[at_.offset++] == '\n';
      at_.line += ends_line;
      at_.column = ends_line ? 0 : at_.column + 1;
    }
  }

  void skip_blanks() {
    for (bool in_comment = false; !at_end(); advance()) {
      in_comment = peek() == '#' || (in_comment && peek() != '\n');
      if (in_comment) continue;
      if (peek() == '\t') fail("use spaces, not tabs");
      if (!is_blank(peek())) return;
    }
  }

  // The name that follows & or *.
  std::string label() {
    std::string name;
    for (advance(); !is_blank(peek()) && !is_among(peek(), ",[]{}"); advance()) name += peek();
    if (name.empty()) fail("an anchor needs a name");
    skip_blanks();
    return name;
  }

  Node quoted_scalar() {
    Node node{Node::scalar, at_.line};
    const char quote = peek();
    for (advance(); peek() != quote; advance()) {
      if (at_end() || is_among(peek(), "\n\\")) fail("quotes must hold one line, without escapes");
      node.text += peek();
    }
    advance();
    while (peek() == ' ') advance();
    return node;
  }

  Node scalar(bool in_flow) {
    if (is_among(peek(), "'\"")) return quoted_scalar();
    if (is_among(peek(), "!|>%@`?&*,[]{}"))
      fail(std::string("'") + peek() + "' is not expected here, or is read only from Python");
    Node node{Node::scalar, at_.line};
    const auto has_ended = [&] {
      return at_end() || peek() == '\n' || at_mark(':') || (peek() == ' ' && peek(1) == '#') ||
             (in_flow && is_among(peek(), ",[]{}"));
    };
    for (; !has_ended(); advance()) node.text += peek();
    node.text = trimmed(node.text);
    if (node.text.empty() || node.text == "~" || node.text == "null") node.kind = Node::null;
    return node;
  }

  bool at_key() {
    if (is_among(peek(), "[{*")) return false;
    const Position start = at_;
    scalar(false);
    const bool found = at_mark(':');
    at_ = start;
    return found;
  }

  template <class ReadValue>
  void read_entry(Node& mapping, bool in_flow, ReadValue read_value) {
    const Node key = scalar(in_flow);
    if (peek() != ':') fail("expected `key: value`");
    advance();
    if (!mapping.entries.emplace(key.text, read_value()).second)
      throw Error(key.line, key.text + ": the key is given twice");
  }

  static Value merged(Node mapping) {
    const auto bases = mapping.entries.extract("<<");
    for (const Value& base : bases ? items_of(bases.mapped()) : std::vector<Value>{}) {
      if (base->kind != Node::mapping) throw Error(base->line, "only a mapping can be merged");
      mapping.entries.insert(base->entries.begin(), base->entries.end());
    }
    return share(std::move(mapping));
  }

  Value anchored(const std::string& anchor, Value value) {
    if (!anchor.empty()) anchors_[anchor] = value;
    return value;
  }

  Value flow_collection(int level) {
    Node node{peek() == '[' ? Node::list : Node::mapping, at_.line};
    const char close = node.kind == Node::list ? ']' : '}';
    const auto read_value = [&] {
      skip_blanks();
      const std::string anchor = peek() == '&' ? label() : "";
      return anchored(anchor, flow_value(true, level + 1));
    };
    for (advance(), skip_blanks(); peek() != close; skip_blanks()) {
      if (node.kind == Node::list)
        node.items.push_back(read_value());
      else
        read_entry(node, true, read_value);
      if (peek() == ',')
        advance();
      else if (peek() != close)
        fail(std::string("expected ',' or '") + close + "'");
    }
    advance();
    return merged(std::move(node));
  }

  Value flow_value(bool in_flow, int level) {
    if (level > kMostLevels) fail("nested too deeply");
    if (peek() == '*') {
      const int line = at_.line;
      const std::string name = label();
      if (anchors_.count(name) == 0) throw Error(line, "no anchor is named " + name);
      return anchors_[name];
    }
    const Value value = is_among(peek(), "[{") ? flow_collection(level) : share(scalar(in_flow));
    skip_blanks();
    return value;
  }

  // What follows a key or a dash in column `owner`. A key's list may stand in the key's own column.
  Value block_value(int owner, bool of_key, int level) {
    if (level > kMostLevels) fail("nested too deeply");
    const int line = at_.line;
    skip_blanks();
    const std::string anchor = peek() == '&' && at_.column > owner ? label() : "";
    const int column = at_.column;
    if (at_end() || column + (of_key && at_mark('-')) <= owner)
      return anchored(anchor, share({Node::null, line}));
    if (!at_mark('-') && !at_key()) return anchored(anchor, flow_value(false, level));
    if (of_key && at_.line == line) fail("a nested list or mapping starts on a line of its own");

    Node node{at_mark('-') ? Node::list : Node::mapping, at_.line};
    while (!at_end() && at_.column == column && at_mark('-') == (node.kind == Node::list)) {
      if (node.kind == Node::list) {
        advance();
        node.items.push_back(block_value(column, false, level + 1));
      } else {
        read_entry(node, false, [&] { return block_value(column, true, level + 1); });
      }
    }
    if (!at_end() && at_.column > column) fail("unexpected text, or wrong indentation");
    return anchored(anchor, merged(std::move(node)));
  }

  std::string text_;
  Position at_;
  std::map<std::string, Value> anchors_;
};

}  // namespace

Value parse(std::string text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF", kNoBreakSpace = "\xC2\xA0";
  if (text.rfind(kByteOrderMark, 0) == 0) text.erase(0, kByteOrderMark.size());
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace, at)) != std::string::npos;)
    text.replace(at, kNoBreakSpace.size(), " ");
  if (text.find('\0') != std::string::npos) throw Error(1, "save the file as UTF-8 text");
  return Parser(std::move(text)).document();
}

std::vector<Value> items_of(const Value& value) {
  if (value->kind == Node::null) return {};
  return value->kind == Node::list ? value->items : std::vector<Value>{value};
}

}  // namespace hybrid::yaml
