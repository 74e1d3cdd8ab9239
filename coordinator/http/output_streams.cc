#include "coordinator/http/output_streams.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/host_memory.h"
#include "common/limits.h"
#include "common/open_files.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/http/events.h"
#include "coordinator/http/public.h"

namespace weir::http {
namespace {

constexpr int kCheckStreamEveryMs = 1'000;
constexpr unsigned kReconnectMs = 500;
constexpr unsigned kReconnectIfFullMs = 5'000;

// Each has a thread and two files, and must leave enough for everything else.
size_t MostHttpStreams() {
  return std::min<uint64_t>({kMaxHttpStreams, HostMemory() / kMiB, MostOpenFiles() / 8});
}

// The delay varies, so that the readers of a lost leader don't all come back at once. Meanwhile
// they must hold no idle connections, which other requests need.
//
// Only an event ends in a blank line, since some clients take any such line for an empty event.
WebResponse EventStream(unsigned reconnect_ms) {
  return {.body = fmt::format("retry: {}\n", reconnect_ms + std::random_device()() % reconnect_ms),
          .type = "text/event-stream",
          .headers = {{"X-Accel-Buffering", "no"}, {"Connection", "close"}}};
}

WebResponse ComeBack(const char* why, unsigned reconnect_ms = kReconnectMs) {
  WebResponse response = EventStream(reconnect_ms);
  response.body += fmt::format(": {}\n", why);
  return response;
}

WebResponse NotServing() { return ComeBack("the coordinator can't serve this just now"); }

// What one connection's thread sends, piece by piece.
struct OpenStream {
  // Empty at the end. After a silence, it is a comment.
  absl::StatusOr<std::string> Next() {
    for (const Time by = SteadyNow() + kEventKeepAliveEvery; !ended && is_allowed();) {
      if (OutputFeed::Item item = feed->Next()) {
        ended = !item->ok() || (*item)->state() != v1::Job::STATE_UNSPECIFIED;
        WEIR_RETURN_IF_ERROR(item->status());
        std::string events = EventsOf(**item);
        if (!std::exchange(began, true) || !events.empty()) return events;
        continue;
      }
      if (SteadyNow() >= by) {
        began = true;
        return ":\n";
      }
      std::array<pollfd, 2> files = {{{ready->get(), POLLIN}, {socket, POLLRDHUP}}};
      poll(files.data(), files.size(), kCheckStreamEveryMs);
      ended = files[1].revents != 0;
      if (eventfd_t count = 0; files[0].revents != 0) eventfd_read(ready->get(), &count);
    }
    return "";
  }

  Quota::Place place;
  int socket = -1;
  std::function<bool()> is_allowed;
  std::shared_ptr<const Fd> ready;
  std::unique_ptr<OutputFeed> feed;
  bool began = false;  // Its first piece may be empty too.
  bool ended = false;
};

bool IsFinalRefusal(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsInvalidArgument(status) ||
         absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status);
}

}  // namespace

OutputStreams::OutputStreams(api::CurrentTerm& current)
    : current_(current), places_(MostHttpStreams(), kMaxHttpStreamsPerJob) {}

WebResponse OutputStreams::OfLink(const WebRequest& request) {
  const std::optional<core::UrlTokens> tokens = TokensOf(current_);
  if (!tokens) return ForAnySite(NotServing());
  const std::string token = request.path.substr(kOutputPrefix.size());
  const std::optional<core::UrlTokens::Output> link = tokens->ReadOutput(token);
  if (!link) return NoSuchUrl();
  const auto is_valid = [until = link->expires_at] { return WallNow() < until; };
  if (!is_valid()) return NoSuchUrl();
  absl::StatusOr<WebResponse> response =
      Start(request, {.job_id = link->owner.job_id, .token = token, .is_allowed = is_valid});
  if (response.ok()) return ForAnySite(*std::move(response));
  if (absl::IsNotFound(response.status())) return NoSuchUrl();
  return ForAnySite(absl::IsInvalidArgument(response.status())
                        ? WebResponse{400, "the cursor is not the id of an event\n"}
                        : NotServing());
}

absl::StatusOr<WebResponse> OutputStreams::OfJob(const WebRequest& request,
                                                 const std::string& key) {
  Reading reading{.key = key};
  WEIR_ASSIGN_OR_RETURN(reading.access, current_.keys.Authorize(key, kRoles));
  const std::vector<std::string> parts = absl::StrSplit(request.path, '/');
  if (parts.size() != 4 || !absl::SimpleAtoi(parts[2], &reading.job_id))
    return Invalid("the path must be /jobs/ID/output");
  reading.is_allowed = [this, key, first = reading.access] {
    return current_.keys.Reauthorize(key, kRoles, first).ok();
  };
  return Start(request, std::move(reading));
}

absl::StatusOr<WebResponse> OutputStreams::Start(const WebRequest& request, Reading reading) {
  std::string cursor = request.Header("Last-Event-ID");
  if (cursor.empty()) cursor = request.Parameter("cursor");
  // Or a browser would reconnect for ever.
  if (cursor == kIdOfEnd) return WebResponse{.status = 204, .headers = {{"Connection", "close"}}};
  v1::ReadOutputRequest read;
  reading.token.empty() ? read.set_id(reading.job_id) : read.set_url_token(reading.token);
  if (cursor != kIdOfStart) read.set_cursor(ToUtf8(cursor));
  read.set_follow(true);

  const auto stream = std::make_shared<OpenStream>(OpenStream{
      places_.Take(std::to_string(reading.job_id)), request.Socket(), std::move(reading.is_allowed),
      std::make_shared<const Fd>(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))});
  if (!stream->place || !*stream->ready)
    return ComeBack("too many streams are open", kReconnectIfFullMs);
  request.MakeLasting();
  auto feed = feeds_.Open(std::move(read), reading.key, reading.access,
                          [ready = stream->ready] { eventfd_write(ready->get(), 1); });
  if (!feed.ok()) return NotServing();
  stream->feed = *std::move(feed);

  absl::StatusOr<std::string> first = stream->Next();
  if (IsFinalRefusal(first.status())) return first.status();
  if (!first.ok()) return NotServing();
  WebResponse response = EventStream(kReconnectMs);
  response.body += *first;
  // After an error the reader comes back, and is then refused if need be.
  response.more = [stream] { return stream->Next().value_or(""); };
  return response;
}

}  // namespace weir::http
