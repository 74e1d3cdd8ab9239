// Reading jobs, keys and the audit log. The work for one page is bounded.
#pragma once

#include "coordinator/core/lifecycle/context.h"

namespace weir::core {

absl::StatusOr<v1::GetResponse> Read(const Context& c, const v1::Confinement& key,
                                     const v1::GetRequest& request);
absl::StatusOr<v1::ListResponse> Read(const Context& c, const v1::Confinement& key,
                                      const v1::ListRequest& request);
absl::StatusOr<v1::ListKeysResponse> Read(const Context& c, const v1::Confinement& key,
                                          const v1::ListKeysRequest& request);
absl::StatusOr<v1::CountResponse> Read(const Context& c, const v1::Confinement& key,
                                       const v1::CountRequest& request);
absl::StatusOr<v1::ListAuditResponse> Read(const Context& c, const v1::Confinement& key,
                                           const v1::ListAuditRequest& request);

}  // namespace weir::core
