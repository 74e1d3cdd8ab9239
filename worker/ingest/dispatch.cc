#include "worker/ingest/dispatch.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace weir {
namespace {

v1::Ack SendLines(Delivery delivery, const Sink& sink) {
  const std::vector<const v1::Grant*> jobs = delivery.job.jobs();
  for (const v1::Grant* each : jobs) {
    const v1::JobSpec& job = each->job();
    if (!IsUtf8(job.raw())) return Reject("payload: must be JSON or text, to go in a batch");
    std::string line(job.has_json() ? std::string(WithoutBom(job.json()))
                                    : nlohmann::json(job.raw()).dump());
    std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    delivery.input += line + "\n";
  }
  delivery.content_type = "application/x-ndjson";
  delivery.max_output = std::min(jobs.size() * (kMaxResultBytes + 2), kMaxBatchResultBytes);
  v1::Ack ack = sink(delivery, nullptr);
  if (ack.ending() != v1::Attempt::SUCCEEDED) return ack;
  const std::string_view output = WithoutBom(ack.result());
  const size_t lines =
      std::ranges::count(output, '\n') + (output.empty() || output.ends_with('\n') ? 0 : 1);
  if (lines != jobs.size()) {
    return Fail(fmt::format("the answer has {}, but the batch had {}; write one for each",
                            Count(lines, "line"), jobs.size()));
  }
  std::vector<v1::Ack> answers;
  for (const auto line : absl::StrSplit(absl::string_view(output.data(), output.size()), '\n')) {
    if (answers.size() < lines)
      answers.push_back(Succeed(std::string(absl::StripSuffix(line, "\r"))));
  }
  return Each(std::move(answers));
}

}  // namespace

JobHandler SinkHandler(std::shared_ptr<LocalRoots> roots, Sink sink, bool lines) {
  return [roots = std::move(roots), sink = std::move(sink), lines](RunningJob& job) {
    const v1::JobSpec& spec = job.grant().job();
    if (spec.file() || spec.type() == kIngestType) {
      return roots ? IngestFile(job, *roots, sink)
                   : Fail("to post files of a type other than ingest, give the worker --root");
    }
    Delivery delivery{job, job.grant(), std::bind_front(&RunningJob::Checkpoint, &job)};
    if (lines) return SendLines(std::move(delivery), sink);
    delivery.input = spec.has_json() ? spec.json() : spec.raw();
    if (spec.has_json()) delivery.content_type = "application/json";
    return sink(delivery, nullptr);
  };
}

}  // namespace weir
