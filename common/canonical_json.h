#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace weir {

// Something to look up during the same pass.
struct JsonField {
  std::string_view path;  // Names within nested objects, joined by dots.
  bool found = false;
  std::optional<std::string> text;  // Of a string, or the canonical one of a number.
};

// One spelling for all the JSON texts that mean the same, and never one for two that differ: object
// keys sorted by their bytes, no whitespace, minimal escapes, and numbers as exact decimals.
// Derived keys are hashes of this, so it must never change.
//
// Refuses invalid JSON, a key repeated in an object, and nesting beyond kMaxJsonDepth.
absl::StatusOr<std::string> CanonicalJson(std::string_view json, std::span<JsonField> fields = {});

}  // namespace weir
