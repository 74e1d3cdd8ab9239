#include "common/config.h"

#include <gtest/gtest.h>

#include <map>

#include "common/settings.h"
#include "common/status.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using Variables = std::map<std::string, std::string>;

Environment With(const Variables& variables) {
  return [variables](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  };
}

v1::Config Parsed(const std::string& yaml, const Variables& variables = {}) {
  return ParseConfig(yaml, "weir.yaml", With(variables)).value();
}

std::string ErrorOf(const std::string& yaml, const Variables& variables = {}) {
  return MessageOf(ParseConfig(yaml, "weir.yaml", With(variables)).status());
}

TEST(Config, NoFileGivesTheBuiltInSetup) {
  for (const char* yaml : {"", "\n\n", "# nothing\n", "---\n", "pools:\ntypes:\n"}) {
    const v1::Config config = Parsed(yaml);
    EXPECT_EQ(FromProto(config.lease()), 15s);
    EXPECT_EQ(config.pools().at("ingest").limit(), 3);
    EXPECT_EQ(config.pools().at("sources").limit(), 2);
    EXPECT_TRUE(config.pools().at("host").per_key());
    EXPECT_EQ(SettingsOfType(config, "ingest").remember_for, kForever);
    EXPECT_EQ(SettingsOfType(config, "fetch").timeout, 15s);
    EXPECT_EQ(SettingsOfType(config, "other").timeout, 30min);
    EXPECT_EQ(SettingsOfType(config, "other").max_overloads, 20);
  }
}

TEST(Config, MemoryIsASize) {
  EXPECT_FALSE(Parsed("").has_memory());
  for (const char* size : {"1610612736", "1.5GiB", "1.5 gib", "1536Mi", "1572864KiB"}) {
    EXPECT_EQ(Parsed(std::string("memory: ") + size).memory(), 1'610'612'736) << size;
  }
  EXPECT_EQ(Parsed("memory: 512MB").memory(), 512'000'000);
  EXPECT_EQ(Parsed("min_free_bytes: 1G").min_free_bytes(), 1'000'000'000);
  EXPECT_EQ(ErrorOf("memory: 512"),
            "weir.yaml:1: memory: must be at least 64MiB, and is 512 bytes");
  for (const std::string size : {"50%", "-1GB", "1,5GB", "GiB", "2 gigs", "99999999TiB"}) {
    EXPECT_EQ(ErrorOf("memory: " + size),
              "weir.yaml:1: memory: \"" + size +
                  "\" is not a size, like 2GiB, 512MB or a number of bytes");
  }
}

TEST(Config, AStrayCommaIsAnError) {
  for (const char* yaml : {"\n,", "\n, lease: 1s", "\n{lease: 1s},\n", "---\n[a],"}) {
    EXPECT_TRUE(ErrorOf(yaml).starts_with("weir.yaml:2: invalid YAML: a stray comma"))
        << ErrorOf(yaml);
  }
}

TEST(Config, MapsAreMergedAndListsReplaced) {
  const v1::Config config = Parsed(R"(
pools: {ingest: 8, gpu: 1, host: {breaker: false}}
types: {ingest: {pools: [gpu], cooldown: true}})");
  EXPECT_EQ(config.pools().at("ingest").limit(), 8);
  EXPECT_TRUE(config.pools().at("ingest").has_breaker());
  EXPECT_FALSE(config.pools().at("host").has_breaker());
  const TypeSettings ingest = SettingsOfType(config, "ingest");
  ASSERT_EQ(ingest.claims.size(), 1);
  EXPECT_EQ(ingest.claims[0].pool(), "gpu");
  EXPECT_EQ(ingest.on_duplicate, v1::TypeConfig::REPLACE);
  EXPECT_EQ(ingest.cooldown, 60s);
}

TEST(Config, FetchTakesItsHostFromTheUrlWhileItClaimsThatPool) {
  const auto has_rule = [](const std::string& claims) {
    const v1::Config config = Parsed("types: {fetch: {pools: " + claims + "}}");
    return config.types().at("fetch").pool_keys().contains("host");
  };
  EXPECT_TRUE(has_rule("[host]"));
  EXPECT_TRUE(has_rule("[host=2]"));
  EXPECT_FALSE(has_rule("[sources]"));
  EXPECT_FALSE(has_rule("['host:proxy']"));
}

TEST(Config, LineEndsByteOrderMarksAndLetterCaseDontMatter) {
  const std::string yaml =
      "\xef\xbb\xbfLease: 5S\r\n\r\nPOOLS:\r\n  Gpu:\r\n    Limit: 2\r\n    per_key: TRUE\r\n\r\n"
      "types:\r\n  a:\r\n    on_duplicate: Replace\r\n";
  const v1::Config config = Parsed(yaml);
  EXPECT_EQ(FromProto(config.lease()), 5s);
  EXPECT_EQ(config.pools().at("Gpu").limit(), 2);
  EXPECT_TRUE(config.pools().at("Gpu").per_key());
  EXPECT_EQ(config.types().at("a").on_duplicate(), v1::TypeConfig::REPLACE);
  EXPECT_EQ(ErrorOf(yaml + "    timeout: 0s\r\n"),
            "weir.yaml:11: types.a.timeout: must be more than 0s");
}

TEST(Config, ErrorsGiveFileLineFieldAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"pools:\n  gpu: 1\ntypes:\n  embed:\n    pools: [gpus]",
       R"(5: types.embed.pools: no pool named "gpus" (did you mean "gpu"?))"},
      {"\npools:\n  gpu: {limt: 1}", R"(3: pools.gpu.limt: unknown field (did you mean "limit"?))"},
      {"pools: {a: {limit: 1, adaptive: {ceiling: 2}}}",
       "1: pools.a.adaptive.ceiling: unknown field; the fields are min"},
      {"lease: 1s\nlease: 2s", "2: lease: already set on line 1"},
      {"lease: 15",
       R"(1: lease: "15" is not a duration; write it like 500ms, 15s, 1h30m, 7d or forever)"},
      {"lease: 1ms", "1: lease: must be at least 100ms"},
      {"lease:", "1: lease: expected a single value"},
      {"lease: 1s\n---\nlease: 2s", "3: a second YAML document starts here; the config is one"},
      {"- a", R"(1: expected fields, like "lease: ...")"},
      {"pools: [a]", R"(1: pools: expected entries, like "name: ...")"},
      {"pools:\n  a:", "2: pools.a: needs a limit or a rate"},
      {"pools:\n  a: 0", "2: pools.a.limit: must be from 1 to 1000000000"},
      {"pools: {a: {limit: -1}}", R"(1: pools.a.limit: "-1" is not a positive whole number)"},
      {"pools: {a: {limit: 4294967297}}", "1: pools.a.limit: 4294967297 is over 4294967295"},
      {"pools: {a: {limit: 1, per_key: maybe}}",
       R"(1: pools.a.per_key: "maybe" is not true or false)"},
      {"pools: {a: {limit: 1, burst: 2}}", "1: pools.a.burst: needs a rate"},
      {"pools: {a: {limit: 1, overrides: {k: 2}}}",
       "1: pools.a.overrides: needs per_key: true or per_tenant: true"},
      {"pools:\n  host:\n    overrides:\n      a.test: {limit: 0}",
       "4: pools.host.overrides.a.test.limit: must be from 1 to 1000000000"},
      {"pools: {a: {limit: 1, adaptive: {min: 2}}}",
       "1: pools.a.adaptive.min: must be at most the limit, 1"},
      {"pools: {a b: 1}",
       R"(1: pools.a b: "a b" is not a name; use letters, digits, '_', '-' and '.')"},
      {"types: {a: {pools: ingest}}", "1: types.a.pools: expected a list, like [a, b]"},
      {"types: {a: {pools: [ingest=4]}}",
       R"(1: types.a.pools: weight 4 is over the limit of pool "ingest", 3)"},
      {"types: {a: {on_duplicate: skip}}",
       R"(1: types.a.on_duplicate: "skip" is not one of join, replace, allow)"},
      {"types:\n  a:\n    batch:\n      max: 8\n      max_weight:\n        ingets: 9",
       R"(6: types.a.batch.max_weight.ingets: no pool named "ingets" (did you mean "ingest"?))"},
      {"types: {a: {batch: {max: 8, max_weight: {ingest: 0}}}}",
       "1: types.a.batch.max_weight.ingest: must be from 1 to 1000000000"},
      {"types: {a: {batch: {max: 8, max_weight: {ingest: [1]}}}}",
       "1: types.a.batch.max_weight.ingest: expected a single value"},
      {"types: {a: {batch: {max: 8, max_weight: 9}}}",
       R"(1: types.a.batch.max_weight: expected entries, like "name: ...")"},
      {"types: {a: {batch: {across_tenants: true}}}",
       "1: types.a.batch.max: must be from 1 to 1000"},
      {"types: {a: {resources: [whisper]}}",
       R"(1: types.a.resources: "whisper" must be NAME[:KEY]=SIZE, where the size is a whole )"
       "number from 1 to 1000000000"},
      {"types: {a: {load_timeout: 0s}}", "1: types.a.load_timeout: must be more than 0s"},
      {"types: {a: {max_delay: 1s}}", "1: types.a.max_delay: needs a debounce"},
      {"types: {a: {on_duplicate: allow, cache_for: 1s}}",
       "1: types.a.cache_for: needs keys, which on_duplicate: allow turns off"},
      {"types: {a: {pool_keys: {host: {field: x}}}}",
       R"(1: types.a.pool_keys.host: the type's pools must list "host", without a key)"},
  };
  for (const auto& [yaml, error] : cases) EXPECT_EQ(ErrorOf(yaml), "weir.yaml:" + error);
  EXPECT_TRUE(ErrorOf("lease: 1s\npools: {a: ]").starts_with("weir.yaml:2: invalid YAML: "));
}

TEST(Config, AnAliasOfItselfIsAnError) {
  EXPECT_TRUE(
      ErrorOf("pools: &p {a: {overrides: *p}}").ends_with("the file expands to too many fields"));
}

TEST(Config, VariablesBeatTheFile) {
  const v1::Config config = Parsed("pools: {ingest: 9, sources: 9}\ntypes: {fetch: {timeout: 9s}}",
                                   {{"INGEST_MAX_CONCURRENCY", "5"},
                                    {"MAX_CONCURRENT_SOURCES", "6"},
                                    {"SOURCE_TIMEOUT_SECONDS", "2.5"}});
  EXPECT_EQ(config.pools().at("ingest").limit(), 5);
  EXPECT_EQ(config.pools().at("sources").limit(), 6);
  EXPECT_EQ(SettingsOfType(config, "fetch").timeout, 2500ms);
  EXPECT_EQ(*DefaultSlots(With({})), 4);
  EXPECT_EQ(*DefaultSlots(With({{"SOURCE_POOL_WORKERS", "7"}})), 7);
}

TEST(Config, IngestConcurrencyBelowOneBecomesOne) {
  for (const char* value : {"0", "-3"}) {
    EXPECT_EQ(Parsed("", {{"INGEST_MAX_CONCURRENCY", value}}).pools().at("ingest").limit(), 1);
  }
}

TEST(Config, SpaceAroundAVariableDoesntMatter) {
  const v1::Config config =
      Parsed("", {{"INGEST_MAX_CONCURRENCY", " 5\r"}, {"SOURCE_TIMEOUT_SECONDS", " 5\r"}});
  EXPECT_EQ(config.pools().at("ingest").limit(), 5);
  EXPECT_EQ(SettingsOfType(config, "fetch").timeout, 5s);
}

TEST(Config, BadVariablesAreNamed) {
  EXPECT_EQ(ErrorOf("", {{"INGEST_MAX_CONCURRENCY", "many"}}),
            R"(INGEST_MAX_CONCURRENCY: "many" is not a whole number from 1 to 1000000000)");
  EXPECT_EQ(ErrorOf("", {{"MAX_CONCURRENT_SOURCES", "0"}}),
            R"(MAX_CONCURRENT_SOURCES: "0" is not a whole number from 1 to 1000000000)");
  for (const std::string value : {"0", "-1", "5m", "nan", "0.00000001"}) {
    EXPECT_EQ(ErrorOf("", {{"SOURCE_TIMEOUT_SECONDS", value}}),
              "SOURCE_TIMEOUT_SECONDS: \"" + value + "\" is not a number of seconds above 0");
  }
  EXPECT_EQ(MessageOf(DefaultSlots(With({{"SOURCE_POOL_WORKERS", "0"}})).status()),
            R"(SOURCE_POOL_WORKERS: "0" is not a whole number from 1 to 10000)");
}

TEST(Config, UnreadableFilesAreNamed) {
  const std::string folder = ::testing::TempDir();
  EXPECT_EQ(MessageOf(ReadConfigFile(folder).status()),
            "cannot read " + folder + ": Is a directory");
  EXPECT_EQ(MessageOf(ReadConfigFile(folder + "no/weir.yaml").status()),
            "cannot read " + folder + "no/weir.yaml: No such file or directory");
}

TEST(Config, LinesMayEndInALoneCarriageReturn) {
  EXPECT_EQ(FromProto(Parsed("# ours\rlease: 5s\r").lease()), 5s);
  EXPECT_TRUE(ErrorOf("# ours\r\rlease: x\r").starts_with("weir.yaml:3: lease: "));
}

TEST(Config, AMergeKeyAddsWhatTheMapAndEarlierSourcesLack) {
  const v1::Config config = Parsed(R"(
x-slow: &slow {timeout: 1h, max_attempts: 2}
x-base: &base {<<: *slow, max_attempts: 3, max_overloads: 4}
x-pools: &pools {a: 1, b: 2}
pools: {<<: *pools, b: 3}
types:
  t: {Timeout: 1m, <<: [*base, {max_attempts: 9, max_queued: 5}]}
)");
  const TypeSettings type = SettingsOfType(config, "t");
  EXPECT_EQ(type.timeout, 1min);
  EXPECT_EQ(type.max_attempts, 3);
  EXPECT_EQ(type.max_overloads, 4);
  EXPECT_EQ(type.max_queued, 5);
  EXPECT_EQ(config.pools().at("a").limit(), 1);
  EXPECT_EQ(config.pools().at("b").limit(), 3);
}

TEST(Config, AMergeKeyIsBounded) {
  EXPECT_EQ(ErrorOf("types: {t: {<<: 1}}"),
            "weir.yaml:1: types.t: << takes an alias of fields, like <<: *common");
  EXPECT_EQ(ErrorOf("types: {t: &t {<<: *t}}"),
            "weir.yaml:1: types.t: << leads to itself, or over 32 deep");
  std::string bomb = "x-0: &a0 {}\n";
  for (int i = 1; i < 30; ++i)
    bomb += fmt::format("x-{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n", i, i - 1);
  EXPECT_TRUE(ErrorOf(bomb + "<<: *a29").ends_with("the file expands to too many fields"));
}

TEST(Config, ATypesWeightFitsItsPoolsWholeRate) {
  EXPECT_TRUE(ErrorOf("pools: {p: {rate: 5/1m}}\ntypes: {t: {pools: [p=6]}}")
                  .ends_with(R"(weight 6 is over the whole rate of pool "p", 5)"));
}

}  // namespace
}  // namespace weir
