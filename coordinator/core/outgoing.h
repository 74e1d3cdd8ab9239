#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/v1/workers.pb.h"

namespace weir::core {

// A WorkResponse that is serialized as it is built, so that a stored JobSpec goes out unparsed.
class Outgoing {
 public:
  void Confirm(uint64_t token);
  // `spec` is the serialized job, if the grant has one.
  void Add(const v1::Grant& grant, std::string_view spec);
  void Add(const v1::Stop& stop);
  void Add(const v1::Lease& lease);

  const std::string& bytes() const { return bytes_; }
  size_t confirmed() const { return confirmed_; }

 private:
  void AddField(int number, const google::protobuf::MessageLite& message, size_t more = 0);

  std::string bytes_;
  size_t confirmed_ = 0;
};

}  // namespace weir::core
