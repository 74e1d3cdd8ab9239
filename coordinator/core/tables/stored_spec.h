#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "coordinator/core/tables/records.h"
#include "weir/v1/job.pb.h"

namespace weir::core {

// A JobSpec as it is stored. A large payload stands apart, so that the other fields are cheap to
// read.
struct StoredSpec {
  // `spec` is as it was afterwards.
  static StoredSpec Of(v1::JobSpec& spec);
  v1::JobSpec Whole() const;

  std::string row;      // For kSpecs.
  std::string payload;  // For kPayloads. Empty if `row` has it.
  std::string blob;     // Its id, if the payload is one.
  bool has_max_attempts = true;
};

// These take a row of kSpecs.
inline bool LacksPayload(std::string_view row) { return row.starts_with('\x12'); }
// Without the payload, if that is apart.
v1::JobSpec SpecIn(std::string_view row);

// Every job's spec, on the disk alone.
class Specs {
 public:
  explicit Specs(Records& records) : records_(records) {}

  void Add(uint64_t id, const StoredSpec& spec);
  // The job may have none.
  void Delete(uint64_t id);

  bool Has(uint64_t id) const { return records_.Has(Table::kSpecs, id); }
  // It lacks a large payload.
  std::optional<v1::JobSpec> Fields(uint64_t id) const;

  // The rest are for a job that exists.
  v1::JobSpec Whole(uint64_t id) const { return Parse<v1::JobSpec>(Serialized(id)); }
  // The same, unparsed. It lasts until any table is next used.
  std::string_view Serialized(uint64_t id) const;
  // A line that says what the job is about, with secrets masked.
  std::string SubjectOf(uint64_t id) const;

 private:
  Records& records_;
  mutable std::string joined_;
};

// The bytes of a payload's hash that a derived key has.
inline constexpr size_t kDerivedKeyBytes = 16;
bool HasDerivedKey(const v1::JobSpec& spec);
// Whether a search finds the key. A derived key is no text, so it is found only whole.
bool KeyMentions(std::string_view type, const std::string& key, const std::string& text);

}  // namespace weir::core
