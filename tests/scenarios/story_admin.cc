// The commands that declare, read stats, and steer pools and types.
#include <fmt/format.h>

#include <algorithm>

#include "common/yaml_reader.h"
#include "tests/scenarios/story.h"

namespace weir::testing {

void Story::Declare(std::string_view arguments) {
  const size_t yaml = std::min(arguments.find('{'), arguments.size());
  v1::Config config;
  WEIR_CHECK(YamlReader("").Merge(std::string(arguments.substr(yaml)), config).ok());
  Words words(arguments.substr(0, yaml));
  const api::Roles roles = words.Flag("--no-role") ? api::kSubmit : api::kDeclare;
  v1::DeclareRequest request;
  request.set_only_if_new(words.Flag("--if-new"));
  for (const std::string& name : words.List("forget_pools")) request.add_forget_pools(name);
  for (const std::string& name : words.List("forget_types")) request.add_forget_types(name);
  words.CheckAllUsed();
  *request.mutable_pools() = config.pools();
  *request.mutable_types() = config.types();
  *request.mutable_schedules() = config.schedules();
  Ask<v1::DeclareResponse>(Request(request, roles), [&](const auto& response) {
    for (const std::string& field : response.overruled()) Say({field + " is overruled"});
  });
}

void Story::Stats(const std::string& name) {
  Ask<v1::StatsResponse>(v1::StatsRequest(), [&](const auto& stats) {
    const auto say = [&](const auto& items) {
      for (const auto& item : items) {
        if (item.name() == name) Say({Render(item)});
      }
    };
    say(stats.pools());
    say(stats.types());
    say(stats.workers());
    say(stats.tenants());
    say(stats.resources());
    if (name == "blobs") Say({Render(stats.blobs())});
    if (name != "stuck") return;
    for (const v1::StuckGrant& stuck : stats.stuck_grants()) Say({Render(stuck)});
  });
}

bool Story::RunAdmin(const std::string& verb, Words& words) {
  const auto show = [&](const auto& response) {
    Say({response.has_pool() ? Render(response.pool()) : "removed"});
  };
  if (verb == "stats") {
    while (words.HasNext()) Stats(words.Next());
  } else if (verb == "suggestions") {
    const bool in_words = words.Flag("--text");
    Ask<v1::StatsResponse>(v1::StatsRequest(), [&](const auto& stats) {
      for (const v1::Suggestion& each : stats.suggestions())
        Say({in_words ? each.text() : Render(each)});
    });
  } else if (verb == "usable") {
    const std::string name = words.Next();
    Ask<v1::StatsResponse>(v1::StatsRequest(), [&](const auto& stats) {
      for (const v1::TypeStats& type : stats.types()) {
        if (type.name() == name) Say({std::to_string(type.usable_slots())});
      }
    });
  } else if (verb == "history") {
    v1::GetHistoryRequest request;
    request.set_pool(words.Next());
    Ask<v1::GetHistoryResponse>(request, [&](const auto& history) {
      for (const auto& step : history.steps()) Say({Render(step)});
    });
  } else if (verb == "release") {
    v1::ReleaseRequest request;
    request.set_token(words.Number("token"));
    request.set_force(words.Flag("--force"));
    Ask<v1::ReleaseResponse>(request, [](const auto&) {});
  } else if (verb == "set-pool") {
    v1::SetPoolRequest request;
    request.set_name(words.Next());
    request.set_limit(words.Number("limit"));
    request.set_rate(words.Text("rate"));
    request.set_key(words.Text("key"));
    Ask<v1::SetPoolResponse>(request, show);
  } else if (verb == "reset-pool") {
    v1::ResetPoolRequest request;
    request.set_name(words.Next());
    request.set_key(words.Text("key"));
    Ask<v1::ResetPoolResponse>(request, show);
  } else if (verb == "pause" || verb == "resume") {
    v1::SetPausedRequest request;
    if (const auto pool = words.Take("pool")) request.set_pool(*pool);
    if (const auto type = words.Take("type")) request.set_type(*type);
    request.set_paused(verb == "pause");
    Ask<v1::SetPausedResponse>(request, [](const auto&) {});
  } else {
    return false;
  }
  return true;
}

}  // namespace weir::testing
