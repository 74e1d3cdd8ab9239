#include "coordinator/api/parse.h"

#include <google/protobuf/io/coded_stream.h>

#include "common/limits.h"
#include "common/status.h"

namespace weir::api {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Input = google::protobuf::io::CodedInputStream;

// A tag is a field's number, and then one of these in its last three bits.
enum WireType : uint8_t { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };
WireType TypeOf(uint32_t tag) { return static_cast<WireType>(tag & 7); }

// Passes the value that follows `tag`, or the whole of its group. False if that is damaged.
bool SkipValue(Input& input, uint32_t tag) {
  for (int groups = 0; tag != 0; tag = input.ReadTag()) {
    bool ok = true;
    switch (TypeOf(tag)) {
      case kVarint: {
        uint64_t ignored = 0;
        ok = input.ReadVarint64(&ignored);
        break;
      }
      case kDelimited: {
        int size = 0;
        ok = input.ReadVarintSizeAsInt(&size) && input.Skip(size);
        break;
      }
      case kFixed64:
        ok = input.Skip(8);
        break;
      case kFixed32:
        ok = input.Skip(4);
        break;
      case kStartGroup:
        ++groups;
        break;
      case kEndGroup:
        ok = groups-- > 0;
        break;
      default:
        ok = false;
    }
    if (!ok || groups == 0) return ok;
  }
  return false;
}

// Adds to `count`, and stops once that is over the limit. Damage is left for the parser to find.
void CountFields(Input& input, const Descriptor& type, size_t& count) {
  for (uint32_t tag = 0; count <= kMaxRequestFields && (tag = input.ReadTag()) != 0; ++count) {
    const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    const bool delimited = TypeOf(tag) == kDelimited;
    const int start = input.CurrentPosition();
    if (delimited && field != nullptr && field->message_type() != nullptr) {
      const Input::Limit outer = input.ReadLengthAndPushLimit();
      CountFields(input, *field->message_type(), count);
      input.PopLimit(outer);
    } else if (!SkipValue(input, tag)) {
      return;
    } else if (field == nullptr ? !delimited : field->is_packable()) {
      count += input.CurrentPosition() - start;  // Packed numbers or a group: up to one a byte.
    }
  }
}

}  // namespace

absl::Status ParseRequest(std::string_view bytes, google::protobuf::Message& request) {
  const Descriptor& type = *request.GetDescriptor();
  size_t count = 0;
  if (bytes.size() > kMaxRequestFields) {
    Input input(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
    CountFields(input, type, count);
  }
  if (count > kMaxRequestFields) {
    return Invalid(
        "the {} is over the limit of {} fields; a request takes up to {} jobs, each with up to {} "
        "claims",
        type.name(), kMaxRequestFields, kMaxJobsPerRequest, kMaxClaims);
  }
  if (request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return Invalid("not a {}; is every string field UTF-8?", type.name());
}

}  // namespace weir::api
