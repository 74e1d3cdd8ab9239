#pragma once

#include <array>
#include <string>

#include "tests/sim/host.h"
#include "tests/sim/menu.h"

namespace weir::sim {

inline constexpr std::array kSignalNames = {"a", "b"};

// A signal's value begins with its name, and no two requests have the same.
inline std::string NameIn(const std::string& value) { return value.substr(0, 1); }

// Those who send signals. They repeat some requests, as after a lost answer.
class Senders {
 public:
  Senders(World& world, Host& host, Menu& menu) : world_(world), host_(host), menu_(menu) {}

  void Send(uint64_t job_id, const std::string& name);
  // This job is about to wait. Its signals come early, late or never, and by its id, its key or a
  // callback.
  void Expect(const v1::Grant& grant, const std::string& name);

 private:
  void Send(v1::SendSignalRequest request, const std::string& name, const core::Caller& from);

  World& world_;
  Host& host_;
  Menu& menu_;
  uint64_t sent_ = 0;
  uint64_t callbacks_ = 0;
};

}  // namespace weir::sim
