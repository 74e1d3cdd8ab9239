#include "common/canonical_json.h"

#include <gtest/gtest.h>

#include <set>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

std::string Canonical(std::string_view json) {
  const absl::StatusOr<std::string> canonical = CanonicalJson(json);
  return canonical.ok() ? *canonical : "error: " + MessageOf(canonical.status());
}

// Stored keys are hashes of these exact bytes.
TEST(CanonicalJson, SpellingsOfOneValueShareOneForm) {
  const std::vector<std::vector<std::string>> groups = {
      {"1", "1.0", "1e0", "10e-1", "0.001E+3", " 1\r\n"},
      {"0", "-0", "0.0", "-0.0e7", "0e99999999999"},
      {"-12.5", "-1250e-2", "-12.500"},
      {"0.000001", "1e-6"},
      {"1e-7", "0.0000001"},
      {"100000000000000000000", "1e20"},
      {"1e+21", "1000000000000000000000"},
      {"18446744073709551615", "1.8446744073709551615e19"},
      {"-9223372036854775809", "-9223372036854775809.0"},
      {"1.5e+400", "15e399"},
      {"1e-9999", "10e-10000"},
      {R"("a/é😀")", R"("\u0061\/\u00E9\ud83d\ude00")"},
      {R"("\n\"\\\u0000\u001f")", R"("\u000a\u0022\u005C\u0000\u001F")"},
      {"[[],{},null,true]", "[ [ ] , { } , null , true ]"},
      {R"({"":0,"a":{"b":{"x":[{"p":1,"q":2}],"y":":"}},"é":{}})",
       R"({"\u00e9":{},"a":{"b":{"y":":","x":[{"q":2,"p":1}]}},"":0})"},
  };
  for (const auto& group : groups) {
    for (const std::string& spelling : group) EXPECT_EQ(Canonical(spelling), group[0]) << spelling;
  }
}

TEST(CanonicalJson, DifferentValuesAreNeverMerged) {
  std::set<std::string> seen;
  for (const char* json : {"9007199254740992",
                           "9007199254740993",
                           "0.1",
                           "0.10000000000000000000000001",
                           "1",
                           "-1",
                           "10",
                           "1e-400",
                           "0",
                           R"("1")",
                           "[1]",
                           "[1,2]",
                           "[2,1]",
                           "[12]",
                           "[[1],2]",
                           "[[1,2]]",
                           "{}",
                           "[]",
                           "null",
                           R"({"a":null})",
                           R"({"A":null})",
                           R"("\u00e9")",
                           R"("e\u0301")",
                           R"(["a","b"])",
                           R"(["a\",\"b"])"}) {
    EXPECT_TRUE(seen.insert(CanonicalJson(json).value()).second) << json;
  }
}

TEST(CanonicalJson, InvalidJsonIsRefusedInPrintableWords) {
  using namespace std::string_literals;
  for (const std::string& json : {""s, "{"s, "[1,]"s, "01"s, "1 2"s, "NaN"s, "{a:1}"s, "1\0 2"s,
                                  "\"\xff\""s, "\"\n\""s, R"("\ud800")"s, "1 // one"s}) {
    const std::string said = Canonical(json);
    EXPECT_TRUE(said.starts_with("error: invalid JSON: ")) << said;
    EXPECT_EQ(Escape(said), said);
  }
}

TEST(CanonicalJson, RepeatedKeysAreRefused) {
  EXPECT_EQ(Canonical(R"([{"x":{"a":1,"b":2,"\u0061":1}}])"),
            R"(error: the object key "a" is repeated)");
  EXPECT_EQ(Canonical(R"({"a":{"a":1}})"), R"({"a":{"a":1}})");
}

TEST(CanonicalJson, AFieldIsFoundOnlyByItsWholePathThroughObjects) {
  const auto look_up = [](std::string_view json, std::string_view path) -> std::string {
    JsonField field{path};
    EXPECT_TRUE(CanonicalJson(json, {&field, 1}).ok());
    return field.text.value_or(field.found ? "(neither)" : "(missing)");
  };
  EXPECT_EQ(look_up(R"({"b":{"a":1},"a":"x\u0079","c":{"a":2}})", "a"), "xy");
  EXPECT_EQ(look_up(R"({"z":0,"a":{"c":[1],"b":1.50e1},"b":2})", "a.b"), "15");
  EXPECT_EQ(look_up(R"({"a":123456789012345678901})", "a"), "123456789012345678901");
  for (const char* json :
       {R"({"a":["x"]})", R"({"a":{"a":"x"}})", R"({"a":null})", R"({"a":true})"}) {
    EXPECT_EQ(look_up(json, "a"), "(neither)") << json;
  }
  for (const char* json : {R"({"a":[{"b":1}]})", R"([{"a":{"b":1}}])", R"({"c":{"a":{"b":1}}})",
                           R"({"a.b":1})", R"({"a":1,"b":2})", R"("a")"}) {
    EXPECT_EQ(look_up(json, "a.b"), "(missing)") << json;
  }
}

TEST(CanonicalJson, NestingIsBounded) {
  const std::string deepest = std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']');
  EXPECT_EQ(Canonical(deepest), deepest);
  EXPECT_EQ(Canonical("[" + deepest + "]"), "error: JSON is nested more than 128 deep");
  EXPECT_EQ(Canonical(std::string(kMiB, '[')), "error: JSON is nested more than 128 deep");
}

}  // namespace
}  // namespace weir
