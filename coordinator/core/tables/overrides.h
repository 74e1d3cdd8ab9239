#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"

namespace weir::core {

// What operators have changed at run time: limits, rates and pauses; which types take files; and
// what apps have declared. They outlast restarts and reloads.
class Overrides {
 public:
  using Names = google::protobuf::RepeatedPtrField<std::string>;

  explicit Overrides(Records& records) : records_(records) {}

  void Load();

  const google::protobuf::Map<std::string, uint32_t>& limits() const { return row_.limits(); }
  const google::protobuf::Map<std::string, std::string>& rates() const { return row_.rates(); }
  const v1::Config& declared() const { return row_.declared(); }
  const Names& file_types() const { return row_.file_types(); }
  const Names& paused_pools() const { return row_.paused_pools(); }
  const Names& paused_types() const { return row_.paused_types(); }

  void SetLimit(const std::string& pool, uint32_t limit);
  void SetRate(const std::string& pool, const std::string& rate);
  // The pool goes back to the config's limit and rate.
  void Reset(const std::string& pool);
  // The limit and the rate of one key, which has neither if it has not been set.
  v1::PoolConfig OfKey(const std::string& pool, const std::string& key) const;
  void SetKey(const std::string& pool, const std::string& key, const v1::PoolConfig& own);
  void VisitKeys(absl::FunctionRef<void(const std::string& pool, const std::string& key,
                                        const v1::PoolConfig&)>
                     visit) const;
  void SetDeclared(const v1::Config& declared);
  void AddFileType(const std::string& type);
  void SetPoolPaused(const std::string& pool, bool paused);
  void SetTypePaused(const std::string& type, bool paused);

 private:
  void SetMember(Names& names, const std::string& name, bool member);

  Records& records_;
  store::Overrides row_;
};

}  // namespace weir::core
