#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/clock.h"
#include "common/fd.h"
#include "tests/harness/process.h"

namespace weir::test {

// The scarce thing: an HTTP server on loopback that knows how much is really in use. A visit is a
// GET of "/NAME" or "/NAME?POOL=WEIGHT&...", and lasts until it is answered or its caller hangs up.
class Upstream {
 public:
  struct Behaviour {
    // Answer by itself after this long. Otherwise visits wait for Answer.
    std::optional<Duration> work;
    size_t capacity = SIZE_MAX;  // Answer 503 above this many.
    bool ignores_hangups = false;
  };

  Upstream();
  ~Upstream();

  void Behave(const Behaviour& behaviour);
  std::string Url(const std::string& name) const;
  // A command that visits under the name of its file or key, and succeeds if the answer is a 200.
  Words Command(const std::string& weights = "") const;

  void AwaitActive(size_t count);
  void AwaitVisits(size_t count);
  // Answers the oldest visit, once there is one. The body is "body of NAME".
  void Answer(const std::string& status = "200 OK");
  void AnswerWith(const std::string& bytes);

  size_t active() const;
  // The most that was in use at once: of a pool, or by default the number of visits.
  int64_t peak(const std::string& pool = "") const;
  Words visits() const;
  size_t refused() const;

 private:
  struct Visit {
    Fd socket;
    std::string request;
    std::string name;
    std::map<std::string, int64_t> weights;  // Empty until it has begun.
    Time ends_at = kNever;
  };
  using Visits = std::list<Visit>;

  void Serve();
  void Hear(Visits::iterator visit);
  void Begin(Visits::iterator visit);
  void End(Visits::iterator visit, const std::string& status, const std::string& bytes = "");
  void Await(std::unique_lock<std::mutex>& lock, const std::string& what,
             const std::function<bool()>& holds);

  Fd listener_;
  const Fd wake_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Behaviour behaviour_;
  Visits arriving_;
  Visits active_;
  std::map<std::string, int64_t> used_;
  std::map<std::string, int64_t> peaks_;
  Words names_;
  size_t refused_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::test
