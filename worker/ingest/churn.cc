#include "worker/ingest/churn.h"

#include <fcntl.h>

#include <utility>

#include "common/fd.h"
#include "common/log.h"
#include "worker/ingest/file_job.h"

namespace weir {

bool Churn::IsRepeat(const std::string& path, const std::string& whole,
                     const std::stop_token& stop) {
  const auto [entry, is_first] = files_.try_emplace(path);
  if (is_first) return false;
  File& file = entry->second;
  const Fd content(open(whole.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  const std::string hash = HashOf(content.get(), stop).value_or("");
  if (std::exchange(file.hash, hash) != hash || hash.empty()) return false;
  if (!std::exchange(file.warned, true)) {
    Log(Level::kWarn,
        "not submitted again: its job has not succeeded, and only its metadata changes",
        {{"file", path}});
  }
  return true;
}

}  // namespace weir
