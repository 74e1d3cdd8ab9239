#include "cli/command.h"
#include "cli/output.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

std::string LimitOf(const v1::PoolStats& pool) {
  const std::string rate = pool.rate().empty() ? "" : "a rate of " + pool.rate();
  const char* each = pool.per_tenant() ? " for each tenant" : pool.per_key() ? " for each key" : "";
  if (pool.limit() == 0)
    return fmt::format("pool {} has {}{}, and no limit", pool.name(), rate, each);
  return fmt::format("pool {} has a limit of {}{}{}{}, with {} in use", pool.name(), pool.limit(),
                     rate.empty() ? "" : " and ", rate, each, pool.used());
}

std::string LimitOf(const std::string& name, const v1::GetPoolResponse::Key& key) {
  const std::string rate = key.rate().empty() ? "" : "a rate of " + key.rate();
  if (key.limit() == kMaxWeight && !rate.empty())
    return fmt::format("pool {} has {}, and no limit", name, rate);
  return fmt::format("pool {} has a limit of {}{}{}, with {} in use", name, key.limit(),
                     rate.empty() ? "" : " and ", rate, key.used());
}

// After a SetPool or a ResetPool.
std::string SentenceAfter(const std::string& name, const auto& response) {
  if (response.has_key()) return LimitOf(Escape(name), response.key());
  if (name.find(':') != std::string::npos) return "pool " + Escape(name) + " was reset";
  return response.has_pool() ? LimitOf(response.pool()) : "pool " + name + " was removed";
}

constexpr const char* kPoolOrKey = "The pool, or NAME:KEY for one of its keys or tenants";

class PoolKeysCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, "The pool, or NAME:TEXT for its keys that have that text")
        .Coordinator()
        .Json()
        .Notes(
            "It shows up to 100 keys: those in trouble, the busiest, and then those that are set.");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const auto response, Client(globals.endpoint).GetPool(name_));
    Rows rows = {{"KEY", "USED", "LIMIT", "RATE", "QUEUED", "FROM"}};
    for (const v1::GetPoolResponse::Key& key : response.keys()) {
      rows.push_back({Escape(key.key()), std::to_string(key.used()),
                      key.limit() == kMaxWeight ? "-" : std::to_string(key.limit()),
                      key.rate().empty() ? "-" : key.rate(), std::to_string(key.queued()),
                      key.overridden() ? "pool set" : "config"});
    }
    globals.json || rows.size() == 1 ? PrintAs(globals.json, response, "no keys to show")
                                     : PrintTable(rows);
    return 0;
  }

  std::string name_;
};

class PoolSetCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, kPoolOrKey)
        .Add("--limit", limit_, "The most weight held at once")
        .Add("--rate", rate_, "The most weight granted in a period, like 100/1m")
        .Coordinator()
        .Json()
        .Notes(
            "They outlast restarts and reloads, until `weir pool reset`. Lowering one stops "
            "no job.");
  }

  Exit Run(const Globals& globals) override {
    if (!limit_ && rate_.empty()) return Invalid("give --limit, --rate or both");
    if (limit_ == 0U && !rate_.empty()) return Invalid("--limit: must be at least 1");
    WEIR_ASSIGN_OR_RETURN(const auto response,
                          Client(globals.endpoint).SetRate(name_, rate_, limit_.value_or(0)));
    PrintAs(globals.json, response, SentenceAfter(name_, response));
    return 0;
  }

  std::string name_;
  std::optional<uint32_t> limit_;
  std::string rate_;
};

class PoolResetCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, kPoolOrKey)
        .Coordinator()
        .Json()
        .Notes("A pool that is not in the config is removed. Keys are reset one at a time.");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const auto response, Client(globals.endpoint).ResetPool(name_));
    PrintAs(globals.json, response, SentenceAfter(name_, response));
    return 0;
  }

  std::string name_;
};

}  // namespace

std::unique_ptr<Command> NewPoolKeys() { return std::make_unique<PoolKeysCommand>(); }
std::unique_ptr<Command> NewPoolSet() { return std::make_unique<PoolSetCommand>(); }
std::unique_ptr<Command> NewPoolReset() { return std::make_unique<PoolResetCommand>(); }

}  // namespace weir::cli
