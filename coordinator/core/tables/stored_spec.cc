#include "coordinator/core/tables/stored_spec.h"

#include <utility>

#include "common/fetch_jobs.h"
#include "common/limits.h"
#include "common/secrets.h"
#include "common/text.h"
#include "weir/store/records.pb.h"

namespace weir::core {
namespace {

bool IsDerivedKey(std::string_view type, std::string_view key) {
  return key.size() == type.size() + 1 + 2 * kDerivedKeyBytes && key.starts_with(type) &&
         key[type.size()] == ':' &&
         key.find_first_not_of("0123456789abcdef", type.size() + 1) == std::string::npos;
}

std::string Subject(const v1::JobSpec& spec) {
  if (const std::string url = UrlOf(spec); !url.empty()) return MaskedStart(url, kMaxSubjectBytes);
  if (!HasDerivedKey(spec)) return ShortenMiddle(MaskSecrets(spec.key()), kMaxSubjectBytes);
  if (spec.has_blob()) return "a payload of " + SizeText(spec.blob().size());
  return MaskedStart(spec.has_json() ? spec.json() : spec.raw(), kMaxSubjectBytes / 4);
}

void MovePayload(v1::JobSpec& from, v1::JobSpec& to) {
  from.has_json() ? to.set_json(std::move(*from.mutable_json()))
                  : to.set_raw(std::move(*from.mutable_raw()));
  from.clear_payload();
}

}  // namespace

StoredSpec StoredSpec::Of(v1::JobSpec& spec) {
  if (spec.json().size() + spec.raw().size() <= kMaxInlinePayloadBytes) {
    return {spec.SerializeAsString(), "", spec.blob().id(), spec.max_attempts() > 0};
  }
  store::SpecWithoutPayload row;
  row.set_subject(Subject(spec));
  v1::JobSpec payload;
  MovePayload(spec, payload);
  row.set_spec(spec.SerializeAsString());
  StoredSpec stored{row.SerializeAsString(), payload.SerializeAsString(), "",
                    spec.max_attempts() > 0};
  MovePayload(payload, spec);
  return stored;
}

v1::JobSpec StoredSpec::Whole() const {
  v1::JobSpec spec = SpecIn(row);
  WEIR_CHECK(spec.MergeFromString(payload));
  return spec;
}

v1::JobSpec SpecIn(std::string_view row) {
  return LacksPayload(row) ? Parse<v1::JobSpec>(Parse<store::SpecWithoutPayload>(row).spec())
                           : Parse<v1::JobSpec>(row);
}

void Specs::Add(uint64_t id, const StoredSpec& spec) {
  records_.Put(Table::kSpecs, NumberRow(id), spec.row);
  if (!spec.payload.empty()) records_.Put(Table::kPayloads, NumberRow(id), spec.payload);
}

void Specs::Delete(uint64_t id) {
  const std::string row = NumberRow(id);
  if (LacksPayload(records_.Get(Table::kSpecs, row).value_or("")))
    records_.Delete(Table::kPayloads, row);
  records_.Delete(Table::kSpecs, row);
}

std::optional<v1::JobSpec> Specs::Fields(uint64_t id) const {
  const std::optional<std::string_view> row = records_.Get(Table::kSpecs, NumberRow(id));
  return row ? std::optional(SpecIn(*row)) : std::nullopt;
}

// Serialized messages that are joined read as one.
std::string_view Specs::Serialized(uint64_t id) const {
  const std::string_view row = records_.Get(Table::kSpecs, NumberRow(id)).value();
  if (!LacksPayload(row)) return row;
  joined_ = Parse<store::SpecWithoutPayload>(row).spec();
  return joined_.append(records_.Get(Table::kPayloads, NumberRow(id)).value());
}

std::string Specs::SubjectOf(uint64_t id) const {
  const std::string_view row = records_.Get(Table::kSpecs, NumberRow(id)).value();
  return LacksPayload(row) ? Parse<store::SpecWithoutPayload>(row).subject() : Subject(SpecIn(row));
}

bool HasDerivedKey(const v1::JobSpec& spec) { return IsDerivedKey(spec.type(), spec.key()); }

bool KeyMentions(std::string_view type, const std::string& key, const std::string& text) {
  return IsDerivedKey(type, key) ? key == text : ContainsAnyCase(key, text);
}

}  // namespace weir::core
