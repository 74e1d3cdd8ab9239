#include "coordinator/core/tables/overrides.h"

#include <algorithm>

namespace weir::core {

void Overrides::Load() {
  row_ = records_.Read<store::Overrides>(Table::kMeta, kOverridesRow).value_or(store::Overrides());
}

void Overrides::SetLimit(const std::string& pool, uint32_t limit) {
  (*row_.mutable_limits())[pool] = limit;
  records_.Write(Table::kMeta, kOverridesRow, row_);
}

void Overrides::SetRate(const std::string& pool, const std::string& rate) {
  (*row_.mutable_rates())[pool] = rate;
  records_.Write(Table::kMeta, kOverridesRow, row_);
}

void Overrides::Reset(const std::string& pool) {
  row_.mutable_limits()->erase(pool);
  row_.mutable_rates()->erase(pool);
  records_.Write(Table::kMeta, kOverridesRow, row_);
}

v1::PoolConfig Overrides::OfKey(const std::string& pool, const std::string& key) const {
  return records_.Read<v1::PoolConfig>(Table::kMeta, kSetKeyRows + ScopedRow(pool, key))
      .value_or(v1::PoolConfig());
}

void Overrides::SetKey(const std::string& pool, const std::string& key, const v1::PoolConfig& own) {
  const std::string row = kSetKeyRows + ScopedRow(pool, key);
  own.ByteSizeLong() == 0 ? records_.Delete(Table::kMeta, row)
                          : records_.Write(Table::kMeta, row, own);
}

void Overrides::VisitKeys(
    absl::FunctionRef<void(const std::string& pool, const std::string& key, const v1::PoolConfig&)>
        visit) const {
  const std::string prefix = kSetKeyRows;
  records_.Scan(Table::kMeta, {prefix, PastPrefix(prefix)},
                [&](std::string_view row, std::string_view value) {
                  const auto [pool, key] = SplitRow(row.substr(prefix.size()));
                  visit(pool, key, Parse<v1::PoolConfig>(value));
                  return true;
                });
}

void Overrides::SetDeclared(const v1::Config& declared) {
  *row_.mutable_declared() = declared;
  records_.Write(Table::kMeta, kOverridesRow, row_);
}

void Overrides::AddFileType(const std::string& type) {
  SetMember(*row_.mutable_file_types(), type, true);
}

void Overrides::SetPoolPaused(const std::string& pool, bool paused) {
  SetMember(*row_.mutable_paused_pools(), pool, paused);
}

void Overrides::SetTypePaused(const std::string& type, bool paused) {
  SetMember(*row_.mutable_paused_types(), type, paused);
}

void Overrides::SetMember(Names& names, const std::string& name, bool member) {
  names.erase(std::remove(names.begin(), names.end(), name), names.end());
  if (member) *names.Add() = name;
  records_.Write(Table::kMeta, kOverridesRow, row_);
}

}  // namespace weir::core
