#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/v1/workers.pb.h"

namespace weir::core {

// A WorkResponse that is serialized as it is built. Serialized messages that are joined read as
// one.
class Outgoing {
 public:
  void Confirm(const google::protobuf::RepeatedPtrField<v1::Ack>& acks);
  // `spec` is the serialized job, if the grant has one. It goes out unparsed.
  void Add(v1::Grant grant, std::string_view spec);
  void Add(const v1::Stop& stop);
  void Add(const v1::Lease& lease);

  const std::string& bytes() const { return bytes_; }
  size_t confirmed() const { return confirmed_; }

 private:
  std::string bytes_;
  size_t confirmed_ = 0;
};

}  // namespace weir::core
