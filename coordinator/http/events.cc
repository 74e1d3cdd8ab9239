#include "coordinator/http/events.h"

#include <fmt/format.h>

#include <cstdint>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "common/text.h"

namespace weir::http {
namespace {

// The parser skips a byte-order mark and stops at a NUL, which a browser's does not.
bool IsJsonText(const std::string& text) {
  return WithoutBom(text).size() == text.size() && text.find('\0') == std::string::npos &&
         nlohmann::json::accept(text);
}

std::string EventDataOf(const v1::Chunk& chunk) {
  const std::string& data = chunk.data();
  if (chunk.kind() == v1::Chunk::BYTES) return '"' + absl::Base64Escape(data) + '"';
  const std::string json =
      chunk.kind() == v1::Chunk::JSON && IsJsonText(data)
          ? data
          : nlohmann::json(data).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  // In valid JSON the first two are only ever white space, and the others only in strings. Some
  // clients take those for line ends too.
  return absl::StrReplaceAll(json, {{"\n", ""},
                                    {"\r", ""},
                                    {"\u0085", "\\u0085"},
                                    {"\u2028", "\\u2028"},
                                    {"\u2029", "\\u2029"}});
}

}  // namespace

std::string EventsOf(const v1::ReadOutputResponse& response) {
  std::string text;
  if (response.restarted())
    text = fmt::format("event: restart\nid: {}\ndata: {{}}\n\n", kIdOfStart);
  for (const v1::Emitted& emitted : response.output()) {
    uint64_t count = emitted.first();
    for (const v1::Chunk& chunk : emitted.chunks()) {
      if (chunk.kind() == v1::Chunk::BYTES) text += "event: bytes\n";
      text += fmt::format("id: {}-{}\ndata: {}\n\n", emitted.token(), ++count, EventDataOf(chunk));
    }
  }
  if (response.state() != v1::Job::STATE_UNSPECIFIED) {
    text += fmt::format("event: end\nid: {}\ndata: {{\"state\":\"{}\"}}\n\n", kIdOfEnd,
                        v1::Job::State_Name(response.state()));
  }
  return text;
}

}  // namespace weir::http
