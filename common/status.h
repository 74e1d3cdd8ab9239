// Errors: absl::Status for what can happen, WEIR_CHECK for what cannot.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define WEIR_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::weir::CheckFailed(__FILE__, __LINE__, #condition))

#define WEIR_RETURN_IF_ERROR(expression) \
  if (absl::Status weir_status = (expression); !weir_status.ok()) return weir_status

#define WEIR_JOIN_TOKENS(a, b) a##b
#define WEIR_TEMPORARY(line) WEIR_JOIN_TOKENS(weir_result_, line)
#define WEIR_ASSIGN_OR_RETURN(target, expression)                               \
  auto WEIR_TEMPORARY(__LINE__) = (expression);                                 \
  if (!WEIR_TEMPORARY(__LINE__).ok()) return WEIR_TEMPORARY(__LINE__).status(); \
  target = *std::move(WEIR_TEMPORARY(__LINE__))

namespace weir {

[[noreturn]] inline void CheckFailed(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
  std::abort();
}

using Code = absl::StatusCode;

template <typename... Args>
absl::Status Error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
absl::Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Error(Code::kInvalidArgument, format, std::forward<Args>(args)...);
}

inline std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

[[gnu::cold]] inline absl::Status ErrorAt(std::string_view where, const absl::Status& error) {
  return Error(error.code(), "{}: {}", where, MessageOf(error));
}

// Puts "where: " before an error's message.
inline absl::Status At(std::string_view where, const absl::Status& status) {
  return status.ok() ? absl::OkStatus() : ErrorAt(where, status);
}

// "what: " and the description of `error`.
inline absl::Status SystemError(std::string_view what, int error = errno) {
  return Error(Code::kFailedPrecondition, "{}: {}", what, std::generic_category().message(error));
}

}  // namespace weir
