#include "tests/sim/output_checker.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "common/limits.h"
#include "tests/sim/batches.h"

namespace weir::sim {
namespace {

// A few are so large that they fill rows and responses.
v1::Chunk ChunkOf(uint64_t token, uint32_t index) {
  constexpr std::array kKinds = {v1::Chunk::TEXT, v1::Chunk::JSON, v1::Chunk::BYTES};
  v1::Chunk chunk;
  chunk.set_data(fmt::format("{}.{}", token, index));
  if (token % 61 == 0) chunk.mutable_data()->append(100 * kKiB, '0');
  chunk.set_kind(kKinds[(token + index) % kKinds.size()]);
  return chunk;
}

uint64_t BytesOf(const Output& output) {
  uint64_t bytes = 0;
  for (const auto& [token, count] : output) {
    for (uint32_t i = 0; i < count; ++i)
      bytes += ChunkOf(token, i).data().size() + kChunkOverheadBytes;
  }
  return bytes;
}

}  // namespace

void CheckNoGapInOutput(const v1::Job& job) {
  for (const v1::Attempt& attempt : job.errors()) {
    Require(!attempt.error().starts_with("output.first"), Rule::kOutputWhole,
            "job {} has lost stored chunks: {}", job.id(), attempt.error());
  }
}

void OutputChecker::Started(const v1::Grant& grant) {
  Grant& own = grants_[grant.token()] = {.job_id = grant.job_id()};
  for (const v1::Grant* one : JobsIn(grant)) last_token_[one->job_id()] = grant.token();
  if (const std::string& checkpoint = grant.checkpoint(); !checkpoint.empty()) {
    const uint64_t token = std::stoull(checkpoint.substr(checkpoint.rfind(' ')));
    const Grant& earlier = grants_.at(token);
    own.before = UpTo(token, checkpoint == SavedIn(token) ? earlier.keep : earlier.emitted);
    if (!own.before.empty()) world_.Count("grants that keep output");
  }
  Require(grant.output_bytes() == BytesOf(own.before), Rule::kOutputWhole,
          "job {} keeps {} bytes of output, not the {} of {}", grant.job_id(), grant.output_bytes(),
          BytesOf(own.before), own.before);
}

v1::Chunk OutputChecker::NextChunk(uint64_t token) {
  world_.Count("chunks emitted");
  return ChunkOf(token, grants_.at(token).emitted++);
}

void OutputChecker::Read(const v1::ReadOutputResponse& response, Output& had) const {
  if (response.restarted()) {
    world_.Count("readers restarted");
    had.clear();
  }
  for (const v1::Emitted& emitted : response.output()) {
    const uint64_t token = emitted.token();
    uint32_t index = emitted.first();
    Require(grants_.contains(token) && had == UpTo(token, index), Rule::kOutputWhole,
            "a reader gets chunk {} of token {} after {}", index, token, had);
    for (const v1::Chunk& chunk : emitted.chunks()) {
      const v1::Chunk right = ChunkOf(token, index);
      Require(index < grants_.at(token).emitted && chunk.data() == right.data() &&
                  chunk.kind() == right.kind(),
              Rule::kOutputWhole, "a reader gets {:.20} as chunk {} of token {}", chunk.data(),
              index, token);
      ++index;
      world_.Count("chunks read");
    }
    had = UpTo(token, index);
  }
}

void OutputChecker::CheckEnd(const v1::Job& job, const Output& had) {
  const uint64_t id = job.id();
  world_.Count("outputs read to the end");
  CheckNoGapInOutput(job);
  const Output& first = endings_.emplace(std::pair(id, job.retries()), had).first->second;
  Require(had == first, Rule::kOutputWhole, "readers of job {} end with {} and with {}", id, first,
          had);
  Require(had.empty() || grants_.at(had.back().first).job_id == id, Rule::kOutputWhole,
          "a reader of job {} ends with {}, which is another's", id, had);
  if (!last_token_.contains(id)) return;
  const uint64_t token = last_token_.at(id);
  const bool whole = HasEndedByItself(job);
  const Output due = UpTo(token, whole ? grants_.at(token).emitted : 0);
  Require(whole ? had == due : std::ranges::includes(had, due), Rule::kOutputWhole,
          "a reader of job {} ends with {}, not {}", id, had, due);
}

Output OutputChecker::UpTo(uint64_t token, uint32_t count) const {
  Output output = grants_.at(token).before;
  if (count > 0) output.emplace_back(token, count);
  return output;
}

}  // namespace weir::sim
