#pragma once

#include <memory>
#include <string>

#include "weir/v1/admin.pb.h"

namespace weir::core {

// Who a call or a stream is from.
struct Caller {
  const v1::ApiKey& api_key() const { return key ? *key : v1::ApiKey::default_instance(); }
  const v1::Confinement& confinement() const { return api_key().confinement(); }

  std::shared_ptr<const v1::ApiKey> key;  // Null if the coordinator has none.
  std::string address;                    // Only for calls that may be audited.
  bool reads_blobs = true;                // As its request says, if that has such a field.
};

}  // namespace weir::core
