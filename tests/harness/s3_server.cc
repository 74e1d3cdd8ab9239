#include "tests/harness/s3_server.h"

#include <fmt/core.h>

#include <fstream>
#include <tuple>
#include <utility>

#include "tests/harness/fleet.h"
#include "tests/harness/sockets.h"

namespace weir::test {
namespace {

constexpr std::array kS3Services = {"master", "volume", "filer", "s3"};
constexpr const char* kS3KeyId = "AKIDWEIR";
constexpr const char* kS3Secret = "a/secret+for:tests";

Words KeysIn(const std::string& xml) {
  const std::string tag = "<Key>";
  Words keys;
  for (size_t at = xml.find(tag); at != std::string::npos; at = xml.find(tag, at)) {
    at += tag.size();
    keys.push_back(xml.substr(at, xml.find('<', at) - at));
  }
  return keys;
}

}  // namespace

S3Server::S3Server(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::filesystem::create_directories(folder_);
  std::ofstream(folder_ / "s3.json") << fmt::format(
      R"({{"identities": [{{"name": "weir", "actions": ["Admin"],
           "credentials": [{{"accessKey": "{}", "secretKey": "{}"}}]}}]}})",
      kS3KeyId, kS3Secret);
  {
    std::array<Fd, std::tuple_size_v<decltype(ports_)>> held;
    for (size_t i = 0; i < ports_.size(); ++i) std::tie(held[i], ports_[i]) = Listen();
  }
  Start();
  // After its first write, it holds up the others until it is 15 s old.
  for (int writes = 0; writes < 2; ++writes) {
    Eventually("it takes a write", [this] { return Request("PUT", "/first", "x").empty(); });
  }
  Request("DELETE", "/first");
}

S3Server::~S3Server() {
  Kill();
  // It has no flags for where most of these go.
  for (size_t i = 0; i < ports_.size(); ++i) {
    std::error_code ignored;
    std::filesystem::remove(fmt::format("/tmp/seaweedfs-{}-{}{}.sock", kS3Services[i / 2],
                                        i % 2 == 0 ? "" : "grpc-", ports_[i]),
                            ignored);
  }
}

void S3Server::Start() {
  Words command = {"weed",
                   "-logtostderr",
                   "server",
                   "-dir=" + folder_.string(),
                   "-ip=127.0.0.1",
                   "-ip.bind=127.0.0.1",
                   "-master.peers=none",
                   "-master.telemetry=false",
                   "-metricsPort=0",
                   "-master.volumeSizeLimitMB=256",
                   "-volume.max=32",
                   "-volume.minFreeSpace=0",
                   "-s3",
                   "-s3.port.iceberg=0",
                   "-s3.config=" + (folder_ / "s3.json").string()};
  for (size_t i = 0; i < ports_.size(); ++i) {
    command.push_back(
        fmt::format("-{}.port{}={}", kS3Services[i / 2], i % 2 == 0 ? "" : ".grpc", ports_[i]));
  }
  process_.emplace(command);
  process_->Await("Start Seaweed S3 API Server");
  Eventually("the bucket exists", [this] {
    Request("PUT", "");
    return Request("GET", "").find("<ListBucketResult") != std::string::npos;
  });
}

std::string S3Server::address() const {
  return fmt::format("127.0.0.1:{}", ports_[ports_.size() - 2]);
}

Words S3Server::environment(const std::string& through) {
  return {"AWS_ENDPOINT_URL=http://" + through, fmt::format("AWS_ACCESS_KEY_ID={}", kS3KeyId),
          fmt::format("AWS_SECRET_ACCESS_KEY={}", kS3Secret)};
}

Words S3Server::Keys() const { return KeysIn(Request("GET", "?list-type=2")); }

Words S3Server::Uploads() const { return KeysIn(Request("GET", "?uploads=")); }

std::string S3Server::Request(const std::string& method, const std::string& path,
                              const std::string& body) const {
  Process curl(
      Words{"curl", "--silent", "--request", method, "--aws-sigv4", "aws:amz:us-east-1:s3",
            "--user", fmt::format("{}:{}", kS3KeyId, kS3Secret), "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD", "http://" + address() + "/bucket" + path} +
          (body.empty() ? Words() : Words{"--data-binary", "@-"}),
      {}, body);
  curl.Wait();
  return curl.out();
}

}  // namespace weir::test
