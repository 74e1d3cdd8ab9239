#include "coordinator/core/state/outgoing.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>

#include "coordinator/core/tables/records.h"

namespace weir::core {
namespace {

v1::WorkResponse& EmptyPart() {
  thread_local v1::WorkResponse part;  // Keeps its memory.
  part.Clear();
  return part;
}

void FillAllButSpec(const Granted& granted, v1::Grant& grant) {
  grant.set_token(granted.token);
  grant.set_job_id(granted.job_id);
  grant.set_attempt(granted.attempt);
  grant.set_waited_micros(std::max<int64_t>(0, granted.waited.count()));
  granted.memo.empty() ? grant.clear_memo() : grant.set_memo(granted.memo);
  grant.set_redirectable(granted.redirectable);
  granted.redirect ? grant.mutable_redirect()->CopyFrom(*granted.redirect) : grant.clear_redirect();
  grant.clear_resources();
  for (const Resource& each : granted.resources) grant.add_resources(each.Text());
  grant.clear_callback_key();
  if (const auto& key = granted.callback_key) grant.set_callback_key(key->data(), key->size());
  if (granted.timeout) {
    *grant.mutable_timeout() = ToProto(*granted.timeout);
  } else {
    grant.clear_timeout();
  }
}

}  // namespace

v1::Grant GrantOf(const Granted& granted) {
  v1::Grant grant;
  FillAllButSpec(granted, grant);
  *grant.mutable_job() = Parse<v1::JobSpec>(granted.spec);
  return grant;
}

void Outgoing::Confirm(const google::protobuf::RepeatedPtrField<v1::Ack>& acks) {
  v1::WorkResponse& part = EmptyPart();
  for (const v1::Ack& ack : acks) part.add_confirmed(ack.token());
  part.AppendToString(&bytes_);
  confirmed_ += acks.size();
  confirming_bytes_ += part.GetCachedSize();
}

void Outgoing::ConfirmStored(uint64_t token, uint32_t chunks) {
  v1::WorkResponse& part = EmptyPart();
  (*part.mutable_stored())[token] = chunks;
  part.AppendToString(&bytes_);
}

void Outgoing::Add(const Granted& granted) {
  // Never cleared, so that a grant allocates nothing.
  thread_local v1::WorkResponse part;
  thread_local v1::Grant& grant = *part.add_grants();
  thread_local google::protobuf::UnknownFieldSet& unparsed =
      *v1::Grant::GetReflection()->MutableUnknownFields(&grant);
  FillAllButSpec(granted, grant);
  if (granted.spec.empty()) {
    unparsed.Clear();
  } else {
    if (unparsed.empty()) unparsed.AddLengthDelimited(v1::Grant::kJobFieldNumber);
    unparsed.mutable_field(0)->mutable_length_delimited()->assign(granted.spec);
  }
  part.AppendToString(&bytes_);
}

void Outgoing::Add(v1::Grant grant) {
  v1::WorkResponse part;
  *part.add_grants() = std::move(grant);
  part.AppendToString(&bytes_);
}

void Outgoing::Add(const v1::Stop& stop) {
  v1::WorkResponse& part = EmptyPart();
  *part.add_stops() = stop;
  part.AppendToString(&bytes_);
}

void Outgoing::Add(const v1::Lease& lease) {
  v1::WorkResponse& part = EmptyPart();
  *part.mutable_lease() = lease;
  part.AppendToString(&bytes_);
}

}  // namespace weir::core
