#include "common/spec.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/clock.h"
#include "common/limits.h"
#include "common/resources.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

constexpr size_t kSha256Bytes = 32;
constexpr int64_t kYear2200 = 7'258'118'400;

absl::Status CheckSize(std::string_view bytes, size_t max_bytes) {
  if (bytes.size() <= max_bytes) return absl::OkStatus();
  return Invalid("{} bytes is over the limit of {}", bytes.size(), max_bytes);
}

absl::Status CheckDurations(const v1::JobSpec& spec) {
  const Duration delay = FromProto(spec.delay());
  if (delay < Duration::zero()) return Invalid("delay: must be at least 0s");
  if (spec.has_timeout() && FromProto(spec.timeout()) <= Duration::zero()) {
    return Invalid("timeout: must be more than 0s");
  }
  WEIR_RETURN_IF_ERROR(CheckStartsInTime(spec, delay, "the delay"));
  return At("at", CheckTime(spec.at()));
}

}  // namespace

absl::Status CheckStartsInTime(const v1::JobSpec& spec, Duration wait, const char* cause) {
  const bool expires = spec.has_expires() && FromProto(spec.expires()) <= wait;
  if (!expires && (!spec.has_deadline() || FromProto(spec.deadline()) > wait))
    return absl::OkStatus();
  return Invalid("{}: must be more than {} of {}, or the job could never start",
                 expires ? "expires" : "deadline", cause, FormatDuration(wait));
}

absl::Status CheckTime(const google::protobuf::Timestamp& time) {
  if (time.seconds() < 0 || time.seconds() >= kYear2200)
    return Invalid("must be in the years 1970 to 2199");
  if (time.nanos() < 0 || time.nanos() > 999'999'999)
    return Invalid("nanos must be from 0 to 999999999");
  return absl::OkStatus();
}

absl::Status CheckName(std::string_view name) {
  if (name.empty()) return Invalid("a name is required");
  WEIR_RETURN_IF_ERROR(CheckSize(name, kMaxNameBytes));
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (std::ranges::all_of(name, allowed)) return absl::OkStatus();
  return Invalid("{} is not a name; use letters, digits, '_', '-' and '.'", Quote(name));
}

absl::Status CheckText(std::string_view text, size_t max_bytes) {
  if (text.empty()) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(CheckSize(text, max_bytes));
  return IsUtf8(text) ? absl::OkStatus() : Invalid("{} is not UTF-8", Quote(text));
}

absl::StatusOr<store::Claim> ParseClaim(const std::string& text) {
  const size_t equals = std::min(text.rfind('='), text.size());
  const size_t colon = std::min(text.find(':'), equals);
  store::Claim claim;
  claim.set_pool(text.substr(0, colon));
  if (colon < equals) claim.set_key(text.substr(colon + 1, equals - colon - 1));
  uint32_t weight = 1;
  if (equals < text.size() &&
      (!absl::SimpleAtoi(text.substr(equals + 1), &weight) || weight < 1 || weight > kMaxWeight)) {
    return Invalid("the weight in {} must be a whole number from 1 to {}", Quote(text), kMaxWeight);
  }
  claim.set_weight(weight);
  WEIR_RETURN_IF_ERROR(CheckName(claim.pool()));
  WEIR_RETURN_IF_ERROR(CheckText(claim.key(), kMaxKeyBytes));
  return claim;
}

absl::StatusOr<Claims> ParseClaims(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  if (std::cmp_greater(texts.size(), kMaxClaims)) {
    return Invalid("{} claims is over the limit of {}", texts.size(), kMaxClaims);
  }
  Claims claims;
  for (const std::string& text : texts) {
    WEIR_ASSIGN_OR_RETURN(store::Claim claim, ParseClaim(text));
    for (const store::Claim& earlier : claims) {
      if (earlier.pool() == claim.pool() && earlier.key() == claim.key()) {
        return Invalid("{} is claimed twice; claim it once, with a weight", Quote(claim.pool()));
      }
    }
    claims.Add(std::move(claim));
  }
  return claims;
}

absl::Status CheckTraceparent(std::string_view text) {
  const auto is_hex = [&](size_t start, size_t size) {
    return text.substr(start, size).find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  const auto is_id = [&](size_t start, size_t size) {
    return is_hex(start, size) && text.find_first_not_of('0', start) < start + size &&
           text[start + size] == '-';
  };
  if (text.size() == 55 && text.starts_with("00-") && is_id(3, 32) && is_id(36, 16) &&
      is_hex(53, 2))
    return absl::OkStatus();
  return Invalid(
      "{} is not 00-TRACE-SPAN-FLAGS, of 32, 16 and 2 lower-case hex digits, with ids that are not "
      "0",
      Quote(text));
}

absl::Status CheckSpec(const v1::JobSpec& spec) {
  WEIR_RETURN_IF_ERROR(At("type", CheckName(spec.type())));
  WEIR_RETURN_IF_ERROR(At("payload", CheckText(spec.json(), kMaxPayloadBytes)));
  WEIR_RETURN_IF_ERROR(At("payload", CheckSize(spec.raw(), kMaxPayloadBytes)));
  WEIR_RETURN_IF_ERROR(At("key", CheckText(spec.key(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("version", CheckText(spec.version(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("cooldown_key", CheckText(spec.cooldown_key(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("sequence", CheckText(spec.sequence(), kMaxSequenceBytes)));
  WEIR_RETURN_IF_ERROR(At("tenant", CheckText(spec.tenant(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("revision", CheckText(spec.revision(), kMaxNameBytes)));
  if (spec.has_blob() &&
      (spec.blob().sha256().size() != kSha256Bytes || !CheckName(spec.blob().id()).ok()))
    return Invalid("payload: the blob must be as Blobs.Upload gave it");
  if (!spec.traceparent().empty()) {
    WEIR_RETURN_IF_ERROR(At("traceparent", CheckTraceparent(spec.traceparent())));
  }
  for (const std::string& claim : spec.pools()) {
    WEIR_RETURN_IF_ERROR(At("pools", CheckText(claim, kMaxClaimBytes)));
  }
  if (!spec.resources().empty())
    WEIR_RETURN_IF_ERROR(At("resources", ParseResources(spec.resources()).status()));
  if (const size_t after = spec.after_size() + spec.after_positions_size(); after > kMaxAfter) {
    return Invalid("after: {} jobs is over the limit of {}", after, kMaxAfter);
  }
  if (spec.even_if_failed() && !HasAfter(spec)) return Invalid("even_if_failed: needs `after`");
  return CheckDurations(spec);
}

}  // namespace weir
