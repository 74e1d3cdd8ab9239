// What a fetch sends: at first, and after each redirect.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/url.h"
#include "weir/v1/fetch.pb.h"
#include "worker/http/http.h"

namespace weir {

// An error names the field.
absl::StatusOr<HttpRequest> RequestOf(const v1::FetchPayload& payload);

absl::Status Follow(const v1::FetchTrail::Hop& hop, HttpRequest& request);

// A header that the worker adds from its own environment, so that it need not be in payloads.
struct SecretHeader {
  // Reads "HOST[:PORT]=NAME:VARIABLE".
  static absl::StatusOr<SecretHeader> Parse(const std::string& text);
  // Without a port it is only for https, or a job could have it sent in the clear.
  bool IsFor(const Origin& origin) const;

  std::string host;
  uint16_t port = 0;
  std::string name;
  std::string value;
};

}  // namespace weir
