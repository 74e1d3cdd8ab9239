// The commands for keys, filters, deletion, watches and the audit log.
#include <fmt/format.h>

#include <stdexcept>

#include "absl/strings/ascii.h"
#include "tests/scenarios/story.h"

namespace weir::testing {

v1::Filter Story::ReadFilter(Words& words) {
  v1::Filter filter;
  filter.set_type(words.Text("type"));
  filter.set_key(words.Text("key"));
  filter.set_text(words.Text("text"));
  filter.set_sequence(words.Text("sequence"));
  filter.set_parent(words.Number("parent"));
  filter.set_min_id(words.Number("min_id"));
  filter.set_unfinished(words.Flag("--unfinished"));
  if (const auto id = words.Take("max_id")) filter.set_max_id(Words::ToNumber(*id));
  if (const auto tenant = words.Take("tenant")) filter.set_tenant(*tenant);
  if (const auto since = words.Length("since"))
    *filter.mutable_since() = ToProto(kFirstWallTime + *since);
  if (const auto until = words.Length("until"))
    *filter.mutable_until() = ToProto(kFirstWallTime + *until);
  v1::Job::State state{};
  const std::string name = absl::AsciiStrToUpper(words.Take("state").value_or("state_unspecified"));
  if (!v1::Job::State_Parse(name, &state)) throw std::runtime_error(name + " is not a state");
  filter.set_state(state);
  return filter;
}

void Story::Watch(Words& words) {
  const std::string name = words.Next();
  core::CallId stream = 0;
  for (const auto& [call, caller] : callers_) {
    if (caller == name) stream = call;
  }
  core::Watch watch{.first = !words.Flag("--more")};
  v1::WatchRequest& request = watch.message;
  for (const std::string& id : words.List("forget")) request.add_forget(Words::ToNumber(id));
  request.set_only_endings(words.Flag("--only-endings"));
  if (words.Flag("--resume")) request.set_cursor(cursors_.at(name));
  while (words.HasNext()) request.add_ids(words.NextNumber());
  if (watch.first && request.ids().empty()) *request.mutable_filter() = ReadFilter(words);
  const core::CallId from = watch.first ? Caller(name) : stream;
  rig().Send(std::move(watch), from);
}

bool Story::RunTeams(const std::string& verb, Words& words) {
  if (verb == "as") {
    const auto key = std::make_shared<v1::ApiKey>();
    key->set_name(words.Next());
    v1::Confinement& confinement = *key->mutable_confinement();
    for (const std::string& name : words.List("tenants")) confinement.add_tenants(name);
    for (const std::string& name : words.List("types")) confinement.add_types(name);
    for (const std::string& name : words.List("pools")) confinement.add_pools(name);
    rig_.caller = {key};
  } else if (verb == "count") {
    v1::CountRequest request;
    *request.mutable_filter() = ReadFilter(words);
    Ask<v1::CountResponse>(request, [&](const auto& response) {
      start_token_ = response.start_token();
      Say({Render(response)});
    });
  } else if (verb == "cancel-all") {
    v1::CancelRequest request;
    if (words.Flag("--counted")) request.set_page_token(start_token_);
    *request.mutable_filter() = ReadFilter(words);
    Ask<v1::CancelResponse>(
        request, [&](const auto& response) { Say({fmt::format("{} in all", response.count())}); });
  } else if (verb == "delete") {
    v1::DeleteRequest request;
    if (words.Flag("--again")) request.set_page_token(delete_token_);
    if (words.Flag("--counted")) request.set_page_token(start_token_);
    if (words.HasNext()) {
      request.set_id(words.NextNumber());
    } else {
      *request.mutable_filter() = ReadFilter(words);
    }
    const core::CallId call = Caller("delete");
    rig().Send(request, call);
  } else if (verb == "keys") {
    v1::ListKeysRequest request;
    request.set_type(words.Next());
    request.set_tenant(words.Text("tenant"));
    Ask<v1::ListKeysResponse>(request, [&](const auto& response) {
      for (const auto& key : response.keys())
        Say({fmt::format("{} of job {}", key.key(), key.job_id())});
    });
  } else if (verb == "audit") {
    v1::ListAuditRequest request;
    request.set_text(words.Text("text"));
    Ask<v1::ListAuditResponse>(request, [&](const auto& response) {
      for (const v1::AuditEntry& entry : response.entries()) Say({Render(entry)});
    });
  } else if (verb == "watch") {
    Watch(words);
  } else {
    return false;
  }
  return true;
}

}  // namespace weir::testing
