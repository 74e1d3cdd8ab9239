// Every RPC, who may call it, and what it becomes. One that is not listed is not served.
#pragma once

#include <google/protobuf/descriptor.h>

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "coordinator/api/keys.h"
#include "coordinator/core/state/commands.h"

namespace weir::api {

// A unary call that has been authorized.
struct Call {
  std::string_view request;  // Serialized.
  Access access;
  std::chrono::system_clock::time_point deadline = std::chrono::system_clock::time_point::max();
  std::string address;  // The caller's, unless the method can't be audited.
};

// What a call can learn without asking the commit loop.
class Host {
 public:
  virtual ~Host() = default;

  virtual absl::Status CheckRoomForJobs(const v1::Config& config) const = 0;
  virtual absl::Status CheckCanStepDown() const = 0;
  virtual v1::GetCoordinatorResponse Describe(const v1::Config& config) const = 0;
  // With no slash at the end.
  virtual const std::string& public_url() const = 0;
};

struct Context : Call {
  const v1::Confinement& confinement() const {
    return access.key ? access.key->confinement() : v1::Confinement::default_instance();
  }

  ConfigPtr config;
  const Host* host = nullptr;
};

// A command for the core, with about how much memory it takes; or the answer, if it needs no core.
struct Pending {
  core::Command command;
  size_t bytes = 0;
};
using Prepared = std::variant<Pending, core::Response>;

struct Method {
  // The first two are unary. Each of the others has its own code in rpc/.
  enum class Kind : uint8_t {
    kQuick,
    kWaits,
    kSubmitStream,
    kWatch,
    kReadOutput,
    kWorkStream,
    kBackup,
    kUpload,
    kDownload,
    kPurge
  };

  const google::protobuf::MethodDescriptor& descriptor() const;
  // Whether its requests carry jobs.
  bool Submits() const;
  bool IsForWorkers() const { return roles == kWork; }
  bool IsUnary() const { return kind == Kind::kQuick || kind == Kind::kWaits; }
  bool MayBeAudited() const {
    return (roles & kDeclare) != 0 || ((roles & (kRead | kWork)) == 0 && !Submits());
  }

  const char* path;  // Such as "/weir.v1.Jobs/Submit".
  Roles roles;       // Any one of them is enough.
  Kind kind;
  absl::StatusOr<Prepared> (*prepare)(const Context&) = nullptr;  // Null for most streams.
};

std::span<const Method> Methods();
// Null if there is none.
const Method* FindMethod(std::string_view path);

}  // namespace weir::api
