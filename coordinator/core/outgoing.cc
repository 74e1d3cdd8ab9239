#include "coordinator/core/outgoing.h"

#include <google/protobuf/io/coded_stream.h>

#include <array>

namespace weir::core {
namespace {

using Output = google::protobuf::io::CodedOutputStream;

enum WireType : uint8_t { kVarint = 0, kDelimited = 2 };

// A field's tag, and then its value or its length.
class Head {
 public:
  Head(int number, WireType type, uint64_t value)
      : size_(Output::WriteVarint64ToArray(
                  value, Output::WriteTagToArray(number << 3 | type, bytes_.data())) -
              bytes_.data()) {}

  std::string_view view() const { return {reinterpret_cast<const char*>(bytes_.data()), size_}; }

 private:
  std::array<uint8_t, 15> bytes_{};
  size_t size_;
};

}  // namespace

void Outgoing::Confirm(uint64_t token) {
  bytes_ += Head(v1::WorkResponse::kConfirmedFieldNumber, kVarint, token).view();
  ++confirmed_;
}

void Outgoing::Add(const v1::Grant& grant, std::string_view spec) {
  const Head job(v1::Grant::kJobFieldNumber, kDelimited, spec.size());
  const std::string_view head = spec.empty() ? "" : job.view();
  AddField(v1::WorkResponse::kGrantsFieldNumber, grant, head.size() + spec.size());
  bytes_.append(head).append(spec);
}

void Outgoing::Add(const v1::Stop& stop) { AddField(v1::WorkResponse::kStopsFieldNumber, stop); }

void Outgoing::Add(const v1::Lease& lease) { AddField(v1::WorkResponse::kLeaseFieldNumber, lease); }

// The caller appends `more` bytes of the message's fields.
void Outgoing::AddField(int number, const google::protobuf::MessageLite& message, size_t more) {
  const size_t size = message.ByteSizeLong();
  bytes_ += Head(number, kDelimited, size + more).view();
  const size_t start = bytes_.size();
  bytes_.resize(start + size);
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes_.data() + start));
}

}  // namespace weir::core
