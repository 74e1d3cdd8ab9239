#pragma once

#include <string>
#include <utility>

#include "coordinator/core/tables/handle.h"
#include "coordinator/core/tables/types.h"

namespace weir::core {

// What a job or a holder needs in order to start, as it is stored: type, tenant and own claims.
// All that need the same share one. What it comes to under the current config is policy, which
// lifecycle/lanes.h adds.
class Needs : public Counted {
 public:
  Needs(std::string bytes, Handle<Type> type) : bytes_(std::move(bytes)), type_(std::move(type)) {}
  virtual ~Needs() = default;

  // A serialized store::Needs.
  const std::string& bytes() const { return bytes_; }
  // Null for holders.
  Type* type() const { return type_.get(); }

  virtual void OnUnused() = 0;

 private:
  const std::string bytes_;
  const Handle<Type> type_;
};

}  // namespace weir::core
