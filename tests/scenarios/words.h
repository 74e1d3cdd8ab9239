#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"

namespace weir::testing {

// The arguments of a transcript's command: plain words, and options written NAME=VALUE. Spaces in
// brackets or quotes don't split. Mistakes throw std::runtime_error.
class Words {
 public:
  explicit Words(std::string_view text);

  // Each of these uses up what it returns.
  std::string Next();
  uint64_t NextNumber() { return ToNumber(Next()); }
  std::optional<std::string> Take(const std::string& name);
  std::string Text(const std::string& name) { return Take(name).value_or(""); }
  int64_t Number(const std::string& name, int64_t otherwise = 0);
  std::optional<Duration> Length(const std::string& name);
  // "a,b" or repeated options.
  std::vector<std::string> List(const std::string& name);
  bool Flag(const std::string& word) { return std::erase(plain_, word) > 0; }
  // All the options, as a YAML map.
  std::string Yaml();

  bool HasNext() const { return !plain_.empty(); }
  void CheckAllUsed() const;

  static int64_t ToNumber(const std::string& text);
  static Duration ToLength(const std::string& text);
  // "x*3" stands for "xxx".
  static std::string Expand(const std::string& text);

 private:
  std::vector<std::string> plain_;
  std::multimap<std::string, std::string> options_;
};

}  // namespace weir::testing
