// The commands that submit jobs, read them and act on them.
#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "tests/scenarios/story.h"

namespace weir::testing {
namespace {

template <typename Request>
Request About(uint64_t id) {
  Request request;
  request.set_id(id);
  return request;
}

}  // namespace

std::vector<v1::JobSpec> Story::ReadJobs(Words& words) {
  v1::JobSpec spec;
  spec.set_type(words.Take("type").value_or(OwnTypes().front()));
  spec.set_key(words.Text("key"));
  spec.set_version(words.Text("version"));
  spec.set_cooldown_key(words.Text("cooldown_key"));
  spec.set_tenant(words.Text("tenant"));
  spec.set_traceparent(words.Text("traceparent"));
  spec.set_priority(static_cast<int32_t>(words.Number("priority")));
  spec.set_max_attempts(words.Number("max_attempts"));
  for (const std::string& claim : words.List("pool")) spec.add_pools(claim);
  for (const std::string& resource : words.List("resources")) spec.add_resources(resource);
  if (const auto delay = words.Length("delay")) *spec.mutable_delay() = ToProto(*delay);
  if (const auto expires = words.Length("expires")) *spec.mutable_expires() = ToProto(*expires);
  if (const auto timeout = words.Length("timeout")) *spec.mutable_timeout() = ToProto(*timeout);

  if (const auto deadline = words.Length("deadline")) *spec.mutable_deadline() = ToProto(*deadline);
  if (const auto at = words.Length("at")) *spec.mutable_at() = ToProto(kFirstWallTime + *at);
  for (const std::string& id : words.List("after")) spec.add_after(Words::ToNumber(id));
  for (const std::string& n : words.List("after_positions"))
    spec.add_after_positions(Words::ToNumber(n));
  spec.set_even_if_failed(words.Flag("--even-if-failed"));
  spec.set_sequence(Words::Expand(words.Text("sequence")));
  spec.set_skip_failed(words.Flag("--skip-failed"));
  spec.set_file(words.Flag("--file"));
  spec.set_revision(words.Text("revision"));
  spec.set_fresh(words.Flag("--fresh"));
  const std::vector<std::string> keeps = words.List("keeps");
  std::vector<v1::JobSpec> jobs;
  do {
    const std::string word = words.Next();
    if (word.find_first_of("{[\"") == 0) {
      jobs.emplace_back(spec).set_json(word);
    } else if (word.starts_with('@')) {
      *jobs.emplace_back(spec).mutable_blob() = BlobNamed(word.substr(1));
    } else if (const size_t dots = word.find(".."); dots != std::string::npos) {
      const int64_t last = Words::ToNumber(word.substr(dots + 2));
      for (int64_t i = Words::ToNumber(word.substr(0, dots)); i <= last; ++i) {
        jobs.emplace_back(spec).set_raw(std::to_string(i));
      }
    } else {
      jobs.emplace_back(spec).set_raw(Words::Expand(word));
    }
  } while (words.HasNext());
  for (size_t i = 0; i < keeps.size(); ++i) {
    const size_t dot = keeps[i].find('.');
    jobs.at(i).mutable_keeps()->set_wait(Words::ToNumber(keeps[i].substr(0, dot)));
    jobs.at(i).mutable_keeps()->set_position(Words::ToNumber(keeps[i].substr(dot + 1)));
  }
  return jobs;
}

void Story::Submit(std::string_view arguments) {
  std::vector<v1::JobSpec> jobs;
  bool unserved = false;
  std::string id;
  std::vector<uint64_t> within;
  for (const auto part : absl::StrSplit(std::string(arguments), " | ")) {
    Words words({part.data(), part.size()});
    unserved |= words.Flag("--unserved");
    id += words.Text("request_id");
    if (const auto token = words.Take("within")) within.push_back(Words::ToNumber(*token));
    std::ranges::move(ReadJobs(words), std::back_inserter(jobs));
    words.CheckAllUsed();
  }
  core::Submit submit = rig().Prepare(std::move(jobs));
  submit.parts = {{submit.jobs.size(), {}, std::string(arguments), within}};
  if (!id.empty()) submit.parts[0].id = core::DigestOfKey(id);
  Ask<v1::SubmitResponse>(std::move(submit), [&](const auto& response) {
    Say(Render(response.answers()));
    if (unserved) Say({fmt::format("unserved=[{}]", fmt::join(response.unserved_types(), ", "))});
  });
}

void Story::List(Words& words) {
  v1::ListRequest request;
  *request.mutable_filter() = ReadFilter(words);
  request.set_page_size(words.Number("page_size"));
  do {
    const v1::ListRequest page = request;
    request.clear_page_token();
    Ask<v1::ListResponse>(page, [&](const auto& response) {
      std::vector<uint64_t> ids;
      for (const v1::Job& job : response.jobs()) ids.push_back(job.id());
      Say({Ranges(ids)});
      request.set_page_token(response.next_page_token());
    });
  } while (!request.page_token().empty());
}

bool Story::RunClient(const std::string& verb, Words& words) {
  if (verb == "call") {
    const core::CallId call = Caller(words.Next());
    const bool cancel = words.Flag("--cancel-if-abandoned");
    const uint64_t within = words.Number("within");
    core::Submit submit = rig().Prepare(ReadJobs(words));
    if (within != 0) submit.parts = {{.size = 1, .within = {within}}};
    submit.cancel_if_abandoned = cancel;
    submit.wait = true;
    rig().Send(std::move(submit), call);
  } else if (verb == "wait") {
    const core::CallId call = Caller(words.Next());
    rig().Send(About<v1::WaitRequest>(words.NextNumber()), call);
  } else if (verb == "hang-up") {
    const std::string name = words.Next();
    for (const auto& [call, caller] : callers_) {
      if (caller == name) rig().Send(core::Hangup(), call);
    }
  } else if (verb == "get") {
    Ask<v1::GetResponse>(About<v1::GetRequest>(words.NextNumber()),
                         [&](const auto& response) { Say({Render(response.job())}); });
  } else if (verb == "list") {
    List(words);
  } else if (verb == "explain") {
    Ask<v1::ExplainResponse>(About<v1::ExplainRequest>(words.NextNumber()), [&](const auto& why) {
      Say({fmt::format("{}", fmt::join(why.reasons(), " | "))});
    });
  } else if (verb == "explain-hold") {
    v1::ExplainHoldRequest request;
    request.set_instance(words.Next());
    Ask<v1::ExplainHoldResponse>(request, [&](const auto& why) {
      Say({fmt::format("{}", fmt::join(why.reasons(), " | "))});
    });
  } else if (verb == "cancel") {
    auto request = About<v1::CancelRequest>(words.NextNumber());
    request.set_force(words.Flag("--force"));
    Ask<v1::CancelResponse>(request, [](const auto&) {});
  } else if (verb == "retry") {
    v1::RetryRequest request;
    if (words.Flag("--counted")) request.set_page_token(start_token_);
    request.set_from_start(words.Flag("--from-start"));
    if (words.HasNext()) {
      request.set_id(words.NextNumber());
    } else {
      *request.mutable_filter() = ReadFilter(words);
    }
    Ask<v1::RetryResponse>(request, [&](const auto& response) { Say(Render(response.answers())); });
  } else {
    return false;
  }
  return true;
}

}  // namespace weir::testing
