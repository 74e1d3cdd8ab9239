#include "coordinator/core/tables/types.h"

#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::core {

void Types::Configure(ConfigPtr config, const Overrides::Names& paused) {
  config_ = std::move(config);
  for (const auto& [name, type] : types_) {
    type->settings_ = SettingsOfType(*config_, name);
    type->paused_ = false;
  }
  for (const auto& entry : config_->types()) Add(entry.first);
  for (const std::string& name : paused) Add(name).paused_ = true;
}

absl::StatusOr<Handle<Type>> Types::Use(const std::string& name) {
  if (const auto found = types_.find(name); found != types_.end()) {
    return Handle(found->second.get());
  }
  if (types_.size() >= kMaxTypes) {
    std::erase_if(types_, [&](const auto& entry) {
      const Type& type = *entry.second;
      return !type.in_use() && !type.paused_ && !config_->types().contains(type.name_);
    });
  }
  if (types_.size() < kMaxTypes) return Handle(&Add(name));
  return Error(
      Code::kResourceExhausted,
      "type: {} would be over the limit of {} types in use; use fewer types, and tell jobs "
      "apart by key",
      Quote(name), kMaxTypes);
}

Type& Types::Add(const std::string& name) {
  std::unique_ptr<Type>& type = types_[name];
  if (!type) {
    type = std::make_unique<Type>();
    type->name_ = name;
    type->settings_ = SettingsOfType(*config_, name);
  }
  return *type;
}

}  // namespace weir::core
