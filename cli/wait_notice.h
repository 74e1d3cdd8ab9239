#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "weir/client.h"

namespace weir::cli {

// Says on stderr why a wait is taking long: after a few seconds, and then every minute.
// Thread-safe.
class WaitNotice {
 public:
  WaitNotice();
  WaitNotice(const WaitNotice&) = delete;
  WaitNotice& operator=(const WaitNotice&) = delete;
  ~WaitNotice();

  // Each starts a wait, in place of any other.
  void ForJob(const Client& client, uint64_t id);
  void ForHolder(const Client& client, const std::string& instance);
  void End();

 private:
  struct Shared;

  // `why` is called on another thread, and may return nothing to say.
  void Begin(std::function<std::string()> why);

  const std::shared_ptr<Shared> shared_;
};

}  // namespace weir::cli
