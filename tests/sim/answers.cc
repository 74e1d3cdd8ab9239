// Which answers a submission or a retry may get.
#include <algorithm>

#include "tests/sim/job_book.h"

namespace weir::sim {
namespace {

using v1::Answer;

// Equal payloads differ only in their spaces.
std::string Canonical(std::string json) {
  std::erase(json, ' ');
  return json;
}

std::string KeyOf(const v1::JobSpec& spec) {
  std::string derived = Canonical(spec.json());
  for (const std::string& text : spec.resources()) derived += "/" + text.substr(0, text.find('='));
  return spec.type() + "/" + spec.tenant() + "/" + (spec.key().empty() ? derived : spec.key());
}

std::string CooldownKeyOf(const v1::JobSpec& spec) {
  return spec.cooldown_key().empty()
             ? KeyOf(spec)
             : spec.type() + "/" + spec.tenant() + "/" + spec.cooldown_key();
}

}  // namespace

void JobBook::Submit(const v1::JobSpec& spec, const Answer& answer) {
  if (answer.outcome() == Answer::REFUSED) return CheckRefusal(spec, answer);
  const uint64_t id = answer.id();
  const bool keyless = terms_.TypeOf(spec).on_duplicate() == v1::TypeConfig::ALLOW;
  const std::string name = keyless ? std::to_string(id) : KeyOf(spec);
  const Key& key = keys_[name];

  const Job* newest = key.newest == 0 || keyless ? nullptr : &jobs_.at(key.newest);
  const bool unchanged = newest != nullptr && newest->version_counts && !spec.version().empty() &&
                         newest->spec.version() == spec.version();
  if (answer.outcome() == Answer::UNCHANGED) {
    return Require(unchanged && id == key.newest, Rule::kNothingLost,
                   "a new version of {} is dropped as that of job {}", name, id);
  }
  Require(!unchanged || MayBeSwept(*newest), Rule::kNothingLost, "the version of {} is forgotten",
          name);

  if (answer.outcome() == Answer::DUPLICATE) return Join(spec, key, id);
  if (answer.outcome() == Answer::CREATED) {
    Require(jobs_.empty() || id > jobs_.rbegin()->first, Rule::kNothingLost, "id {} is reused", id);
    accepted_at_[CooldownKeyOf(spec)] = terms_.now;
  } else if (answer.outcome() != Answer::REPLACED) {
    return CheckSkip(spec, key, answer);
  }
  Enter(id, spec, name);
}

void JobBook::Retry(uint64_t source, const Answer& answer) {
  if (answer.outcome() == Answer::REFUSED) return;
  const uint64_t id = answer.id();
  Require(jobs_.contains(source), Rule::kOneOutcome, "job {} is retried, but unknown", source);
  const Job job = jobs_.at(source);
  const Key& key = keys_.at(job.key);
  if (job.state == v1::Job::QUEUED && job.attempts > 0 && id == source) {  // Its backoff ends.
    touched.insert(id);
    return;
  }
  Require(job.state == v1::Job::FAILED || job.state == v1::Job::CANCELLED, Rule::kOneOutcome,
          "job {} is retried, but is {}", source, v1::Job::State_Name(job.state));
  if (answer.outcome() == Answer::DUPLICATE) return Join(job.spec, key, id);
  Require(source == key.newest || terms_.TypeOf(job.spec).on_duplicate() != v1::TypeConfig::REPLACE,
          Rule::kOneJobPerKey, "job {} is retried, and would run after the newer job {}", source,
          key.newest);
  Enter(id, job.spec, job.key);
}

// As a job of its own, or in place of the key's waiting job if that is `id`.
void JobBook::Enter(uint64_t id, const v1::JobSpec& spec, const std::string& name) {
  Key& key = keys_.at(name);
  const bool replaces = terms_.TypeOf(spec).on_duplicate() == v1::TypeConfig::REPLACE;
  if (unfinished_.contains(id)) {
    Require(replaces && key.waiting == id, Rule::kOneJobPerKey,
            "job {} is replaced, but is not the waiting job of {}", id, name);
  } else {
    Require(key.waiting == 0 && (key.running == 0 || replaces), Rule::kOneJobPerKey,
            "job {} is created beside an unfinished job of {}", id, name);
    Require(!IsFull(spec), Rule::kBounded, "job {} is over max_queued or memory", id);
  }
  const Time entered_at = unfinished_.contains(id) ? jobs_.at(id).entered_at : terms_.now;
  jobs_[id] = {.spec = spec,
               .key = name,
               .priority = spec.priority(),
               .expires_at = ExpiryOf(spec),
               .entered_at = entered_at};
  jobs_[id].spec.clear_claims_added();
  key.waiting = key.newest = id;
  unfinished_.insert(id);
  touched.insert(id);
}

void JobBook::Join(const v1::JobSpec& spec, const Key& key, uint64_t id) {
  Require(terms_.TypeOf(spec).on_duplicate() == v1::TypeConfig::JOIN && unfinished_.contains(id) &&
              (id == key.waiting || id == key.running),
          Rule::kNothingLost, "a submission is dropped as a duplicate of job {}", id);
  Job& job = jobs_.at(id);
  job.priority = std::max(job.priority, spec.priority());
  if (id == key.waiting) job.expires_at = std::max(job.expires_at, ExpiryOf(spec));
  touched.insert(id);
}

void JobBook::CheckSkip(const v1::JobSpec& spec, const Key& key, const Answer& answer) const {
  const v1::TypeConfig& type = terms_.TypeOf(spec);
  if (answer.outcome() == Answer::COOLDOWN) {
    const auto last = accepted_at_.find(CooldownKeyOf(spec));
    return Require(type.on_duplicate() != v1::TypeConfig::REPLACE && last != accepted_at_.end() &&
                       terms_.now < last->second + FromProto(type.cooldown()),
                   Rule::kNothingLost, "a submission is dropped outside any cooldown");
  }
  const Job* job = answer.id() == key.newest && key.newest != 0 ? &jobs_.at(key.newest) : nullptr;
  Require(job != nullptr && job->state == v1::Job::SUCCEEDED && job->result == answer.result() &&
              Canonical(job->spec.json()) == Canonical(spec.json()) &&
              job->spec.version() == spec.version() &&
              terms_.now < job->finished_at + FromProto(type.cache_for()),
          Rule::kNothingLost, "job {} is no cached answer to this submission", answer.id());
}

void JobBook::CheckRefusal(const v1::JobSpec& spec, const Answer& answer) const {
  const bool overload = answer.code() == static_cast<int>(absl::StatusCode::kResourceExhausted);
  Require(overload ? IsFull(spec) : IsTooHeavy(spec), Rule::kBounded,
          "a submission within every limit is refused: {}", answer.error());
}

bool JobBook::IsTooHeavy(const v1::JobSpec& spec) const {
  return std::ranges::any_of(terms_.ClaimsOf(spec, {}), [&](const Claim& claim) {
    return claim.weight > terms_.LimitOf(claim);
  });
}

bool JobBook::IsFull(const v1::JobSpec& spec) const {
  const v1::TypeConfig& type = terms_.TypeOf(spec);
  const uint64_t alike = std::ranges::count_if(
      unfinished_, [&](uint64_t id) { return jobs_.at(id).spec.type() == spec.type(); });
  return unfinished_.size() >= terms_.config->max_queued() ||
         (terms_.memory_full && unfinished_.size() >= kFloors.jobs) ||
         (type.has_max_queued() && alike >= type.max_queued());
}

Time JobBook::ExpiryOf(const v1::JobSpec& spec) const {
  const v1::TypeConfig& type = terms_.TypeOf(spec);
  if (spec.has_expires()) return terms_.now + FromProto(spec.expires());
  return type.has_expires() ? terms_.now + FromProto(type.expires()) : kNever;
}

}  // namespace weir::sim
