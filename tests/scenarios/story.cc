#include "tests/scenarios/story.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace weir::testing {

Story::Story(std::string yaml) : yaml_(std::move(yaml)) {
  const auto note = [this](const Events& seen) {
    events_.insert(events_.end(), seen.begin(), seen.end());
  };
  rig_.on_log = [note](const core::LogLine& line) { note(Render(line)); };
  rig_.on_message = [this, note](const core::Message& message, Agent* agent) {
    if (const auto* response = std::get_if<core::Response>(&message.body)) {
      const auto* watched = dynamic_cast<const v1::WatchResponse*>(response->get());
      if (watched != nullptr) cursors_[callers_.at(message.to)] = watched->cursor();
      if (const auto* page = dynamic_cast<const v1::DeleteResponse*>(response->get()))
        delete_token_ = page->next_page_token();
      if (const auto* dead = dynamic_cast<const store::BlobRecords*>(response->get()))
        dead_blobs_ = *dead;
    }
    note(Render(message, agent != nullptr ? agent->name() : callers_.at(message.to)));
  };
}

std::string Story::Run(std::string_view command) {
  Words words(command);
  const std::string verb = words.Next();
  if (verb == "submit") {
    Submit(command.substr(verb.size()));
  } else if (verb == "declare") {
    Declare(command.substr(verb.size()));
  } else if (RunConfig(verb, words) || RunMachine(verb, words) || RunClient(verb, words) ||
             RunWorker(verb, words) || RunAck(verb, words) || RunAdmin(verb, words) ||
             RunPipeline(verb, words) || RunSchedule(verb, words) || RunTeams(verb, words) ||
             RunBlobs(verb, words) || RunSignals(verb, words)) {
    words.CheckAllUsed();
  } else {
    throw std::runtime_error("unknown command " + verb);
  }
  Say(std::exchange(events_, {}));
  return fmt::format("{}", fmt::join(std::exchange(reply_, {}), "; "));
}

Rig& Story::rig() {
  if (!started_) PowerOn();
  if (!rig_.IsOn()) throw std::runtime_error("the coordinator is off");
  return rig_;
}

std::string Story::Yaml() const {
  if (!yaml_.empty()) return yaml_;
  std::string yaml = "{" + settings_;
  for (const auto& [section, entries] : sections_) {
    yaml += section + "s: {";
    for (const auto& [name, fields] : entries) yaml += fmt::format("{}: {{{}}}, ", name, fields);
    yaml += "}, ";
  }
  return yaml + "}";
}

std::vector<std::string> Story::OwnTypes() {
  std::vector<std::string> names;
  for (const auto& entry : rig().core().config()->types()) {
    if (entry.first != "ingest" && entry.first != "fetch") names.push_back(entry.first);
  }
  std::ranges::sort(names);
  if (names.empty()) names.emplace_back("job");
  return names;
}

bool Story::RunConfig(const std::string& verb, Words& words) {
  if (verb == "pool" || verb == "type" || verb == "schedule" || verb == "tenant") {
    sections_[verb][words.Next()] = words.Yaml();
  } else if (verb == "remove") {
    auto& section = sections_.at(words.Next());
    section.erase(words.Next());
  } else if (verb == "config") {
    settings_ = words.Yaml() + ", ";
  } else if (verb == "reload") {
    const absl::StatusOr<ConfigPtr> config = ConfigFrom(Yaml());
    if (!config.ok()) throw std::runtime_error(MessageOf(config.status()));
    rig().Send(core::Reload{*config});
  } else {
    return false;
  }
  return true;
}

void Story::PowerOn(Duration loading) {
  started_ = true;
  const absl::StatusOr<ConfigPtr> config = ConfigFrom(Yaml());
  if (!config.ok()) throw std::runtime_error(MessageOf(config.status()));
  if (const absl::Status status = rig_.PowerOn(*config, loading); !status.ok())
    return Say({Render(status)});
  Ask<v1::StatsResponse>(v1::StatsRequest(), [&](const auto& stats) {
    for (const v1::PoolStats& pool : stats.pools()) {
      if (pool.used() > 0) Say({fmt::format("{} {}/{}", pool.name(), pool.used(), pool.limit())});
    }
  });
}

bool Story::RunMachine(const std::string& verb, Words& words) {
  if (verb == "advance") {
    rig().Advance(Words::ToLength(words.Next()));
  } else if (verb == "stall") {
    rig().Stall(Words::ToLength(words.Next()));
  } else if (verb == "free-bytes") {
    rig().SetFreeBytes(std::stoull(words.Next()));
  } else if (verb == "used-memory") {
    rig().SetUsedMemory(std::stoull(words.Next()));
  } else if (verb == "step-clock") {
    rig_.StepWallClock(Words::ToLength(words.Next()));
  } else if (verb == "power-cut" || verb == "restart") {
    if (verb == "restart") rig().Send(core::PrepareStop());
    rig().PowerOff();
    rig_.Advance(words.Length("down").value_or(Duration()));
    PowerOn(words.Length("loading").value_or(Duration()));
  } else if (verb == "power-on") {
    PowerOn();
  } else if (verb == "disk") {
    Say({rig_.disk().Census()});
  } else {
    return false;
  }
  return true;
}

core::CallId Story::Caller(const std::string& name) {
  return callers_.emplace(rig().NewCall(), name).first->first;
}

}  // namespace weir::testing
