#include "coordinator/http/events.h"

#include <gtest/gtest.h>

#include <string>

namespace weir::http {
namespace {

void ExpectEventData(v1::Chunk::Kind kind, const std::string& given, const std::string& sent) {
  v1::ReadOutputResponse response;
  v1::Emitted& emitted = *response.add_output();
  emitted.set_token(41);
  emitted.set_first(6);
  v1::Chunk& chunk = *emitted.add_chunks();
  chunk.set_kind(kind);
  chunk.set_data(given);
  EXPECT_EQ(EventsOf(response), "id: 41-7\ndata: " + sent + "\n\n");
}

TEST(ServerSentEvents, TextIsOneLineWhateverItHolds) {
  ExpectEventData(v1::Chunk::TEXT, "", R"("")");
  ExpectEventData(v1::Chunk::TEXT, "\r\n\nid: 9", R"("\r\n\nid: 9")");
  ExpectEventData(v1::Chunk::TEXT, "\xe2\x80\xa8\xc2\x85", "\"\\u2028\\u0085\"");
  ExpectEventData(v1::Chunk::KIND_UNSPECIFIED, "a\xe2\n", "\"a\xef\xbf\xbd\\n\"");
}

TEST(ServerSentEvents, JsonKeepsItsSpelling) {
  ExpectEventData(v1::Chunk::JSON, "{\"b\": 1.50,\r\n\n\"a\": 123456789012345678901}",
                  R"({"b": 1.50,"a": 123456789012345678901})");
}

TEST(ServerSentEvents, WhatOnlyClaimsToBeJsonIsSentAsText) {
  using std::string_literals::operator""s;
  ExpectEventData(v1::Chunk::JSON, "", R"("")");
  ExpectEventData(v1::Chunk::JSON, "1\n\nevent: end", R"("1\n\nevent: end")");
  ExpectEventData(v1::Chunk::JSON, "1\0x"s, "\"1\\u0000x\"");
  ExpectEventData(v1::Chunk::JSON, "\xef\xbb\xbf[]", "\"\xef\xbb\xbf[]\"");
  ExpectEventData(v1::Chunk::JSON, "\"\xff\"", "\"\\\"\xef\xbf\xbd\\\"\"");
  ExpectEventData(v1::Chunk::JSON, std::string(1'000'000, '['),
                  '"' + std::string(1'000'000, '[') + '"');
}

}  // namespace
}  // namespace weir::http
