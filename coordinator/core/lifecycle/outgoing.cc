#include "coordinator/core/lifecycle/outgoing.h"

#include <google/protobuf/unknown_field_set.h>

#include <utility>

namespace weir::core {
namespace {

v1::WorkResponse& EmptyPart() {
  thread_local v1::WorkResponse part;  // Keeps its memory.
  part.Clear();
  return part;
}

}  // namespace

void Outgoing::Confirm(const google::protobuf::RepeatedPtrField<v1::Ack>& acks) {
  v1::WorkResponse& part = EmptyPart();
  for (const v1::Ack& ack : acks) part.add_confirmed(ack.token());
  part.AppendToString(&bytes_);
  confirmed_ += acks.size();
}

void Outgoing::Add(v1::Grant grant, std::string_view spec) {
  static const google::protobuf::Reflection& reflection = *v1::Grant::GetReflection();
  if (!spec.empty()) {
    reflection.MutableUnknownFields(&grant)->AddLengthDelimited(v1::Grant::kJobFieldNumber,
                                                                std::string(spec));
  }
  v1::WorkResponse& part = EmptyPart();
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
