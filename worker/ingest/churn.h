#pragma once

#include <map>
#include <stop_token>
#include <string>

namespace weir {

// Ends the loop of a sink that fails, but touches its file: each attempt would bring a new version,
// and with it fresh attempts. A sink that succeeds is stopped by its memo instead.
class Churn {
 public:
  // Counts a change. True if it is at least the third without a success, and the content is the
  // same as at the last. `whole` is where to read it.
  bool IsRepeat(const std::string& path, const std::string& whole, const std::stop_token& stop);
  void Forget(const std::string& path) { files_.erase(path); }

 private:
  struct File {
    std::string hash;  // From its second change on.
    bool warned = false;
  };

  std::map<std::string, File> files_;
};

}  // namespace weir
