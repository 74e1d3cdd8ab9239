#include "cli/serving.h"

#include <sys/prctl.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "common/config.h"
#include "common/limits.h"
#include "common/open_files.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/command.h"
#include "worker/fetch/handler.h"
#include "worker/ingest/dispatch.h"
#include "worker/ingest/sinks.h"

namespace weir::cli {

absl::StatusOr<std::unique_ptr<Guardian>> StartGuardian(const Globals& globals,
                                                        WorkerOptions& options, bool foreground) {
  options.instance = NewInstance();
  const auto on_death = [endpoint = options.endpoint, instance = options.instance] {
    return ReportDeath(endpoint, instance).ok();  // Otherwise the lease frees the permits.
  };
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Guardian> guardian,
                        Guardian::Start({globals.command_line, foreground, on_death}));
  options.on_lease = [self = guardian.get()](auto kill_at) { self->SetKillAt(kill_at); };
  return guardian;
}

void HandlerFlags::Declare(Flags& flags) {
  flags.Add("--slots", slots, "How many jobs a worker runs at once; also SOURCE_POOL_WORKERS, or 4")
      .Add("--capacity", capacity,
           "What the sizes of its jobs' resources may come to; by default, one job's at a time")
      .Add("--root", roots,
           "files: [WATCHED=]DIR, where this worker has a watched folder; it opens no other")
      .Add("--post", post, "A URL to POST each payload or file to, in place of a command")
      .Add("--revision", revision,
           "Change it when the results change, so that the cache does not give the old ones")
      .Add("--batch", batch,
           "Take jobs in batches, one JSON payload a line, and answer line for line")
      .Add("--hide-key,!--no-hide-key", hide_key,
           "Keep the API key from the command; --no-hide-key passes it on")
      .Add("--output", output, "fetch: a folder to save bodies in, whatever their size")
      .Add("--allow-net", allowed,
           "fetch: a network that is not public but may be reached, like 10.0.0.0/8")
      .Add("--secret-header", secrets,
           "fetch: HOST=NAME:VARIABLE adds that header from the environment")
      .Add("--ca", ca_file, "fetch and --post: a PEM file of certificate authorities to trust");
}

absl::StatusOr<uint32_t> HandlerFlags::Slots() const {
  WEIR_ASSIGN_OR_RETURN(const uint32_t wanted, slots ? *slots : DefaultSlots(ProcessEnvironment));
  if (wanted < 1 || wanted > kMaxSlots) return Invalid("--slots: must be from 1 to {}", kMaxSlots);
  if ((wanted + 4) * kFilesForEachSlot <= MostOpenFiles()) return wanted;
  return Invalid(
      "--slots: {} need more than the {} open files that are allowed; raise `ulimit -Hn`", wanted,
      MostOpenFiles());
}

absl::Status HandlerFlags::Check(bool fetches, bool has_command) const {
  if (!has_command && post.empty() && (batch || !roots.empty()))
    return Invalid("--root and --batch need a command or --post");
  if (!has_command && post.empty() && !revision.empty())
    return Invalid("--revision needs a command or --post");
  if (!has_command && post.empty() && capacity > 0)
    return Invalid("--capacity needs a command or --post");
  if (!post.empty() && has_command) return Invalid("give either --post or a command");
  if (!fetches && !(output.empty() && allowed.empty() && secrets.empty())) {
    return Invalid(
        "--output, --allow-net and --secret-header are for the type fetch, with no command");
  }
  if (ca_file.empty() || access(ca_file.c_str(), R_OK) == 0) return absl::OkStatus();
  return SystemError("--ca: cannot read " + Quote(ca_file));
}

absl::StatusOr<std::unique_ptr<Guardian>> HandlerFlags::StartGuardian(
    const Globals& globals, WorkerOptions& options) const {
  const std::string& key = options.endpoint.api_key;
  if (!hide_key && !key.empty()) setenv("WEIR_API_KEY", key.c_str(), /*replace=*/1);
  if (!hide_key || globals.command_line.empty()) return cli::StartGuardian(globals, options);

  // A command runs as the same user, so it could also read this process's first environment, and
  // its memory.
  std::map<const char*, std::string> hidden;
  for (const char* name : {"WEIR_API_KEY", "WEIR_API_KEYS", "WEIR_ETCD_USER"}) {
    char* value = std::getenv(name);
    if (value == nullptr) continue;
    hidden[name] = value;
    explicit_bzero(value, std::strlen(value));
    unsetenv(name);
  }
  if ((!hidden.empty() || !key.empty()) && prctl(PR_SET_DUMPABLE, 0) != 0)
    return SystemError("--hide-key");
  absl::StatusOr<std::unique_ptr<Guardian>> guardian = cli::StartGuardian(globals, options);
  for (const auto& [name, value] : hidden) setenv(name, value.c_str(), /*replace=*/1);
  return guardian;
}

absl::Status HandlerFlags::AddTo(Worker& worker, const std::string& type, bool for_files,
                                 const Guardian& guardian) const {
  const auto local = std::make_shared<LocalRoots>();
  for (const std::string& text : roots) WEIR_RETURN_IF_ERROR(At("--root", local->Add(text)));
  const absl::StatusOr<Sink> sink = post.empty() ? CommandSink(guardian) : PostSink(post, ca_file);
  WEIR_RETURN_IF_ERROR(At("--post", sink.status()));
  const bool opens_files = for_files || post.empty() || !roots.empty();
  const JobHandler handler = SinkHandler(opens_files ? local : nullptr, *sink, batch);
  batch&& type != kIngestType ? worker.HandleBatches(type, handler)
                              : worker.HandleJobs(type, handler);
  return absl::OkStatus();
}

void HandlerFlags::SetOptions(const std::vector<std::string>& types, WorkerOptions& options) const {
  options.references = true;
  options.capacity = capacity;
  for (const std::string& type : types) options.revisions[type] = revision;
}

absl::StatusOr<Handler> HandlerFlags::ForFetch(const Endpoint& endpoint) const {
  FetchOptions options{.endpoint = endpoint, .output = output, .ca_file = ca_file};
  for (const std::string& text : allowed) {
    const absl::StatusOr<Network> network = Network::Parse(text);
    WEIR_RETURN_IF_ERROR(At("--allow-net", network.status()));
    options.allowed.push_back(*network);
  }
  for (const std::string& text : secrets) {
    const absl::StatusOr<SecretHeader> secret = SecretHeader::Parse(text);
    WEIR_RETURN_IF_ERROR(At("--secret-header", secret.status()));
    options.secrets.push_back(*secret);
  }
  return FetchHandler(std::move(options));
}

}  // namespace weir::cli
