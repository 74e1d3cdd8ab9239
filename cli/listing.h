#pragma once

#include <optional>

#include "cli/command.h"
#include "cli/output.h"

namespace weir::cli {

// Prints messages as a table or as JSON, up to --limit.
class Listing {
 public:
  void Declare(Flags& flags) {
    flags.Add("--limit", limit_,
              "The most to list, or 0 for all; the default is 50, or all with --json");
  }

  // Returns whether to go on.
  bool Add(bool json, const google::protobuf::Message& message, std::vector<std::string> row) {
    constexpr uint32_t kDefaultRows = 50;
    const uint32_t limit = limit_.value_or(json ? 0 : kDefaultRows);
    more_ = ++seen_ > limit && limit > 0;
    if (!more_) json ? PrintJson(message) : rows_.push_back(std::move(row));
    return !more_;
  }

  // What has not been printed as JSON.
  void PrintRows(std::vector<std::string> headings, const char* none) {
    rows_.insert(rows_.begin(), std::move(headings));
    seen_ == 0 ? PrintLine(none) : PrintTable(rows_);
    if (more_) PrintLine("there are more; raise --limit to see them");
  }

 private:
  std::optional<uint32_t> limit_;
  Rows rows_;
  uint64_t seen_ = 0;
  bool more_ = false;
};

}  // namespace weir::cli
