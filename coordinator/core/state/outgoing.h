#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/resources.h"
#include "weir/v1/workers.pb.h"

namespace weir::core {

// What a v1::Grant says. A holder's has only a token.
struct Granted {
  uint64_t token = 0;
  uint64_t job_id = 0;
  uint32_t attempt = 0;
  Duration waited{};
  std::optional<Duration> timeout;
  std::string memo;
  bool redirectable = false;
  std::optional<v1::Redirect> redirect;
  std::span<const Resource> resources;
  std::optional<std::array<char, 32>> callback_key;
  std::string_view spec;  // Serialized. It goes out unparsed.
};

v1::Grant GrantOf(const Granted& granted);

// A WorkResponse that is serialized as it is built. Serialized messages that are joined read as
// one.
class Outgoing {
 public:
  void Confirm(const google::protobuf::RepeatedPtrField<v1::Ack>& acks);
  void ConfirmStored(uint64_t token, uint32_t chunks);
  void Add(const Granted& granted);
  void Add(v1::Grant grant);
  void Add(const v1::Stop& stop);
  void Add(const v1::Lease& lease);

  const std::string& bytes() const { return bytes_; }
  size_t confirmed() const { return confirmed_; }
  bool only_confirms() const { return confirming_bytes_ == bytes_.size(); }

 private:
  std::string bytes_;
  size_t confirmed_ = 0;
  size_t confirming_bytes_ = 0;
};

}  // namespace weir::core
