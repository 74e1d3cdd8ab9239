#include "tests/scenarios/words.h"

#include <stdexcept>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/status.h"

namespace weir::testing {
namespace {

std::vector<std::string> Split(std::string_view text) {
  std::vector<std::string> words(1);
  int depth = 0;
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '{' || c == '[')) ++depth;
    if (!quoted && (c == '}' || c == ']')) --depth;
    if (c == ' ' && depth == 0 && !quoted) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

}  // namespace

Words::Words(std::string_view text) {
  for (const std::string& word : Split(text)) {
    const size_t end = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
    if (end != std::string::npos && word[end] == '=') {
      options_.emplace(word.substr(0, end), word.substr(end + 1));
    } else {
      plain_.push_back(word);
    }
  }
}

std::string Words::Next() {
  if (plain_.empty()) throw std::runtime_error("an argument is missing");
  std::string word = plain_.front();
  plain_.erase(plain_.begin());
  return word;
}

std::optional<std::string> Words::Take(const std::string& name) {
  const auto first = options_.lower_bound(name);
  if (first == options_.end() || first->first != name) return std::nullopt;
  const std::string value = options_.extract(first).mapped();
  return value.starts_with('"') ? value.substr(1, value.size() - 2) : value;
}

int64_t Words::Number(const std::string& name, int64_t otherwise) {
  const std::optional<std::string> text = Take(name);
  return text ? ToNumber(*text) : otherwise;
}

std::optional<Duration> Words::Length(const std::string& name) {
  const std::optional<std::string> text = Take(name);
  return text ? std::optional(ToLength(*text)) : std::nullopt;
}

std::vector<std::string> Words::List(const std::string& name) {
  std::vector<std::string> items;
  while (const std::optional<std::string> text = Take(name)) {
    for (const auto item : absl::StrSplit(*text, ',')) items.emplace_back(item);
  }
  return items;
}

std::string Words::Yaml() {
  std::string yaml;
  for (const auto& [name, value] : std::exchange(options_, {})) {
    yaml += fmt::format("{}{}: {}", yaml.empty() ? "" : ", ", name, value);
  }
  return yaml;
}

void Words::CheckAllUsed() const {
  if (!plain_.empty()) throw std::runtime_error("unexpected argument " + plain_.front());
  if (!options_.empty()) throw std::runtime_error("unexpected option " + options_.begin()->first);
}

int64_t Words::ToNumber(const std::string& text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) throw std::runtime_error(text + " is not a number");
  return number;
}

std::string Words::Expand(const std::string& text) {
  return text.starts_with("x*") ? std::string(ToNumber(text.substr(2)), 'x') : text;
}

Duration Words::ToLength(const std::string& text) {
  if (text.starts_with('-')) return -ToLength(text.substr(1));
  const absl::StatusOr<Duration> length = ParseDuration(text);
  if (!length.ok()) throw std::runtime_error(MessageOf(length.status()));
  return *length;
}

}  // namespace weir::testing
