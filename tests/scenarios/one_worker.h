#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "common/limits.h"
#include "tests/scenarios/rig.h"

namespace weir::testing {

// A rig with one worker, for the type "job".
class OneWorker : public Rig {
 public:
  OneWorker(const std::string& yaml, uint32_t slots) {
    WEIR_CHECK(PowerOn(ConfigFrom(yaml).value()).ok());
    worker.offer.hello.add_types("job");
    worker.offer.hello.add_waiting_types("job");
    worker.offer.hello.set_slots(slots);
    Connect(worker);
  }

  // Jobs like `like`, each with its own key. `vary` is given each, and its number from 1.
  void Submit(size_t count, v1::JobSpec like = {},
              const std::function<void(v1::JobSpec&, uint64_t)>& vary = {}) {
    like.set_type("job");
    while (count > 0) {
      std::vector<v1::JobSpec> jobs(std::min(count, kMaxJobsPerRequest), like);
      for (v1::JobSpec& job : jobs) {
        job.set_key(std::to_string(++submitted_));
        if (vary) vary(job, submitted_);
      }
      count -= jobs.size();
      const auto response = Ask<v1::SubmitResponse>(Prepare(std::move(jobs)));
      ASSERT_EQ(response->answers().rbegin()->outcome(), v1::Answer::CREATED);
    }
  }

  void End(uint64_t token, v1::Attempt::Ending ending, Duration work = {}) {
    v1::Ack ack;
    ack.set_work_micros(work.count());
    ack.set_token(token);
    ack.set_ending(ending);
    Acknowledge(worker, ack);
  }

  // In one message.
  void SucceedAll() {
    core::Acknowledge done;
    for (const auto& [token, grant] : std::exchange(worker.held, {})) {
      v1::Ack& ack = *done.acks.Add();
      ack.set_token(token);
      ack.set_ending(v1::Attempt::SUCCEEDED);
    }
    Send(std::move(done), worker.stream);
  }

  const v1::Grant& Oldest() const { return worker.held.begin()->second; }

  Agent& worker = agent("w1");

 private:
  uint64_t submitted_ = 0;
};

}  // namespace weir::testing
