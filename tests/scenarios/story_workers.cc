// The commands of workers and permit holders.
#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "tests/scenarios/story.h"

namespace weir::testing {

void Story::Connect(Words& words, bool holder) {
  Agent& agent = rig().agent(words.Next());
  v1::Hello& hello = agent.offer.hello;
  const bool is_new = hello.stream_number() == 0;
  if (holder) {
    agent.offer.holder = true;
    v1::PermitSpec& permit = agent.offer.permit.emplace();
    for (const std::string& claim : words.List("pool")) permit.add_pools(claim);
    permit.set_priority(static_cast<int32_t>(words.Number("priority")));
    permit.set_tenant(words.Text("tenant"));
    for (const std::string& token : words.List("within")) permit.add_within(Words::ToNumber(token));
  } else if (is_new) {
    const std::vector<std::string> types = words.List("type");
    for (const std::string& type : types.empty() ? OwnTypes() : types) hello.add_types(type);
    hello.set_slots(words.Number("slots", 1));
    if (!words.Flag("--no-waits")) *hello.mutable_waiting_types() = hello.types();
    hello.set_reads_blobs(!words.Flag("--no-blobs"));
    if (const auto revision = words.Take("revision")) {
      for (const std::string& type : hello.types()) (*hello.mutable_revisions())[type] = *revision;
    }
    if (words.Flag("--batch")) *hello.mutable_batch_types() = hello.types();
    hello.set_capacity(words.Number("capacity"));
    if (words.Flag("--loads")) hello.mutable_loaded();
  }
  if (words.Flag("--late")) hello.set_stream_number(hello.stream_number() - 2);
  if (agent.stream != 0) callers_[agent.stream] = agent.name() + "'s other stream";
  rig().Connect(agent);
}

void Story::Loaded(Agent& agent, Words& words) {
  const std::vector<std::string> has = words.List("has");
  const Duration took = words.Length("took").value_or(Duration());
  auto& had = *agent.offer.hello.mutable_loaded()->mutable_resources();
  v1::Loaded loaded;
  for (const std::string& text : has) {
    loaded.add_resources(text);
    if (std::ranges::count(had, text) > 0) continue;
    v1::Loaded::Load& load = *loaded.add_loads();
    load.set_resource(text.substr(0, text.rfind('=')));
    *load.mutable_took() = ToProto(took);
  }
  had = loaded.resources();
  rig().Send(core::Acknowledge{.loaded = std::move(loaded)}, agent.stream);
}

void Story::Work(uint64_t count) {
  std::vector<uint64_t> ran;
  while (ran.size() < count) {
    std::map<uint64_t, Agent*> next;
    for (auto& [name, agent] : rig().agents()) {
      if (agent.stream != 0 && !agent.held.empty()) next[agent.held.begin()->first] = &agent;
    }
    if (next.empty()) break;
    const auto [token, agent] = *next.begin();
    ran.push_back(agent->held.at(token).job_id());
    v1::Ack ack;
    ack.set_token(token);
    ack.set_ending(v1::Attempt::SUCCEEDED);
    rig().Acknowledge(*agent, ack);
  }
  events_.clear();
  Say({"ran " + Ranges(ran)});
}

bool Story::RunWorker(const std::string& verb, Words& words) {
  const auto named = [&]() -> Agent& { return rig().agents().at(words.Next()); };
  if (verb == "connect" || verb == "hold") {
    Connect(words, verb == "hold");
  } else if (verb == "disconnect") {
    rig().Disconnect(named());
  } else if (verb == "silence") {
    named().silent = true;
  } else if (verb == "drain") {
    rig().Send(core::Acknowledge{.draining = true}, named().stream);
  } else if (verb == "leave" || verb == "die") {
    Agent& agent = named();
    agent.held.clear();
    if (agent.stream != 0) rig().Disconnect(agent);
    v1::LeaveRequest request;
    request.set_instance(agent.name());
    request.set_crashed(verb == "die");
    Ask<v1::LeaveResponse>(request, [](const auto&) {});
  } else if (verb == "loaded") {
    Loaded(named(), words);
  } else if (verb == "held") {
    for (const auto& [token, grant] : named().held) {
      const std::string& trace = grant.job().traceparent();
      Say({fmt::format("job {} payload={}{}{}", grant.job_id(), grant.job().json(),
                       grant.job().raw(), trace.empty() ? "" : " traceparent=" + trace)});
    }
  } else if (verb == "work") {
    Work(words.HasNext() ? words.NextNumber() : UINT64_MAX);
  } else {
    return false;
  }
  return true;
}

std::pair<Agent*, uint64_t> Story::Sender(const std::string& who) {
  const auto is_job = [&](const v1::Grant& grant) { return std::to_string(grant.job_id()) == who; };
  Agent* sender = nullptr;
  uint64_t newest = 0;
  for (auto& [name, agent] : rig().agents()) {
    if (name == who) sender = &agent;
    for (const auto& [token, grant] : agent.held) {
      const bool matches =
          name == who || is_job(grant) || std::ranges::any_of(grant.batch(), is_job);
      if (!matches || token < newest) continue;
      sender = &agent;
      newest = token;
    }
  }
  if (sender == nullptr || sender->stream == 0) {
    throw std::runtime_error("no connected worker is, or holds, " + who);
  }
  return {sender, newest};
}

bool Story::RunAck(const std::string& verb, Words& words) {
  using v1::Attempt;
  const std::map<std::string, Attempt::Ending> endings = {
      {"succeed", Attempt::SUCCEEDED},     {"fail", Attempt::FAILED},
      {"reject", Attempt::REJECTED},       {"overload", Attempt::OVERLOADED},
      {"hand-back", Attempt::HANDED_BACK}, {"redirect", Attempt::REDIRECTED},
      {"time-out", Attempt::TIMED_OUT},    {"lose", Attempt::LOST},
      {"stopped", Attempt::CANCELLED},     {"garble", Attempt::EXPIRED}};
  if (!endings.contains(verb)) return false;
  const std::string who = words.Next();
  v1::Ack ack;
  ack.set_ending(endings.at(verb));
  if (const std::string result = words.Text("result"); result.starts_with('@')) {
    *ack.mutable_result_blob() = BlobNamed(result.substr(1));
  } else {
    ack.set_result(Words::Expand(result));
  }
  ack.set_memo(Words::Expand(words.Text("memo")));
  ack.set_forget(words.Flag("--forget"));
  ack.set_no_retry(words.Flag("--no-retry"));
  ack.set_interrupted(words.Flag("--interrupted"));
  ack.set_run_alone(words.Flag("--run-alone"));
  for (const std::string& claim : words.List("claims")) ack.add_claims(claim);
  for (const std::string& resource : words.List("resources")) ack.add_resources(resource);
  ack.set_load_failed(words.Text("load_failed"));
  ack.set_error(words.Text("error"));
  ack.set_pool(words.Text("pool"));
  ack.mutable_redirect()->set_host(words.Text("host"));
  ack.mutable_redirect()->set_state(Words::Expand(words.Text("state")));
  *ack.mutable_retry_after() = ToProto(words.Length("retry_after").value_or(Duration()));

  for (const std::string& each : words.List("each")) ack.add_batch()->set_ending(endings.at(each));
  for (v1::Ack& each : *ack.mutable_batch()) *each.mutable_claims() = ack.claims();
  if (const auto weight = words.Take("used")) {
    v1::Use& use = *ack.add_used();
    use.set_pool(ack.pool());
    use.set_weight(Words::ToNumber(*weight));
  }
  const auto [sender, token] = Sender(who);
  ack.set_token(words.Number("token", static_cast<int64_t>(token)));
  rig().Acknowledge(*sender, std::move(ack));
  return true;
}

}  // namespace weir::testing
