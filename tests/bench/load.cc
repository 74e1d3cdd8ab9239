#include "tests/bench/load.h"

#include <fmt/compile.h>

#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <random>

namespace weir::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load, first, warmup, jobs, bytes, batch, callers, pause_ms,
                                   awaits, limit, workers, work_ms, children, connections, shape,
                                   customers, customer_limit, distinct, backlog, tenants, sequences,
                                   burst, outcome, api_key, address, ledger)

namespace {

constexpr size_t kNoiseBytes = 1 << 20;

std::string Noise() {
  std::minstd_rand random;
  std::string noise(2 * kNoiseBytes, ' ');
  for (char& letter : noise) letter = static_cast<char>('a' + random() % 26);
  return noise;
}

std::string Members(size_t bytes) {
  std::string members;
  for (size_t name = bytes; members.size() + 64 < bytes; --name) {
    members += fmt::format(R"("{:07}":1.50,)", name);
  }
  return members;
}

}  // namespace

std::string ToJson(const Load& load) { return nlohmann::json(load).dump(); }

Load LoadFromJson(const std::string& json) { return nlohmann::json::parse(json).get<Load>(); }

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string Payload(const Load& load, size_t number) {
  static const std::string noise = Noise();
  static const std::string members = load.shape == Shape::kWide ? Members(load.bytes) : "";
  std::string json(load.bytes, '"');
  char* text = fmt::format_to(json.data(), FMT_COMPILE(R"({{"n":{},"customer":{},{}"text":")"),
                              number, number % load.customers, members);
  noise.copy(text, json.data() + load.bytes - 2 - text, number * load.bytes % kNoiseBytes);
  json.back() = '}';
  return json;
}

size_t NumberIn(const char* payload) {
  return std::strtoull(payload + sizeof R"({"n":)" - 1, nullptr, 10);
}

}  // namespace weir::bench
