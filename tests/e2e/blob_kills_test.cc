// Kills each process at each point of an upload and of a sweep. No job may then refer to a missing
// or damaged blob, and no blob may be left for good.
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "common/clock.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/store/store.h"
#include "tests/e2e/e2e.h"
#include "tests/harness/proxy.h"
#include "tests/harness/s3_server.h"
#include "weir/store/records.pb.h"

namespace weir::test::blob_kills {
namespace {

using enum Proxy::Way;

constexpr size_t kOnePart = 2 * kMiB;
constexpr size_t kTwoParts = 9 * kMiB + 100;

// Where a link is cut, so that the victim dies with that message on its way.
struct Point {
  const char* name;
  Proxy::Way way;
  const char* text;  // Null for the value's digest.
  size_t size = kTwoParts;
};

// Between a client or a worker and the coordinator.
constexpr auto kLinkPoints = std::to_array<Point>({
    {"the first bytes", kRequest, "<first>", kOnePart},
    {"the last bytes", kRequest, "<last>"},
    {"the upload's answer", kReply, nullptr, kOnePart},
    {"the submission or the ack", kRequest, nullptr, kOnePart},
});

// Between the coordinator and the bucket.
constexpr auto kBucketPoints = std::to_array<Point>({
    {"the start of a PUT", kRequest, "PUT /", kOnePart},
    {"the end of a PUT", kRequest, "<last>", kOnePart},
    {"a PUT's answer", kReply, "ETag:", kOnePart},
    {"CreateMultipartUpload", kRequest, "?uploads="},
    {"CreateMultipartUpload's answer", kReply, "<InitiateMultipartUploadResult"},
    {"the middle of the first part", kRequest, "<middle>"},
    {"the first part's answer", kReply, "ETag:"},
    {"the end of the last part", kRequest, "<last>"},
    {"CompleteMultipartUpload", kRequest, "<CompleteMultipartUpload"},
    {"CompleteMultipartUpload's answer", kReply, "<CompleteMultipartUploadResult"},
});

// A value of two parts is swept half-way through its upload, and one of one part after its job.
constexpr auto kSweepPoints = std::to_array<Point>({
    {"ListMultipartUploads", kRequest, "?prefix="},
    {"ListMultipartUploads' answer", kReply, "<ListMultipartUploadsResult"},
    {"AbortMultipartUpload", kRequest, "DELETE /"},
    {"AbortMultipartUpload's answer", kReply, "204 No Content"},
    {"DeleteObject", kRequest, "DELETE /", kOnePart},
    {"DeleteObject's answer", kReply, "204 No Content", kOnePart},
});

enum class Role : uint8_t { kClient, kWorker, kCoordinator, kBucket };
using enum Role;

// Each mark is there twice, as the head of an HTTP/2 frame may split one.
std::string ValueOf(size_t size) {
  std::string bytes(size, 'x');
  bytes.replace(0, 14, "<first><first>");
  bytes.replace(size / 2, 16, "<middle><middle>");
  return bytes.replace(size - 12, 12, "<last><last>");
}

class BlobKills : public testing::Test {
 protected:
  void Start() {
    fleet.StartCoordinator(config + "types: {result: {backoff: {initial: 1ms}}}", environment);
    if (!link) link.emplace(fleet.address());
  }

  void KillCoordinator() {
    fleet.coordinator().Signal(SIGKILL);
    fleet.coordinator().Wait();
  }

  void Arm(Proxy& proxy, const Point& point) {
    const Sha256::Sum sum = Sha256().Add(ValueOf(point.size)).Finish();
    proxy.CutAt(point.way,
                point.text != nullptr ? point.text : std::string(sum.begin(), sum.end()));
  }

  // Has a client upload a new job's payload, or a worker its result.
  Process& StartUpload(Role uploader, size_t size) {
    const std::string file = fleet.Path(std::to_string(size));
    if (!std::filesystem::exists(file)) fleet.Write(file, ValueOf(size));
    const std::string key = std::to_string(++uploads);
    if (uploader == kClient)
      return fleet.Start(
          {"submit", "t", "--key", key, "--file", file, "--address", link->address()});
    job = fleet.Submit("result", key);
    return fleet.Start(
        {"worker", "--type", "result", "--address", link->address(), "--", "cat", file});
  }

  // What the link still holds arrives afterwards, unless the bucket has died.
  void KillOnceCut(Proxy& proxy, const Point& point, Role victim, Process* uploader = nullptr) {
    Eventually(point.name, [&] { return proxy.IsCut(); });
    if (victim == kCoordinator) {
      KillCoordinator();
    } else if (victim == kBucket) {
      proxy.HangUp();  // The server takes too long to start for it to be killed each time.
    } else {
      uploader->Signal(SIGKILL);
      uploader->Wait();
    }
    proxy.Set(Proxy::Link::kWhole);
    if (victim == kCoordinator) Start();
  }

  void KillInUploads(Proxy& proxy, std::span<const Point> points, Role uploader, Role victim) {
    for (const Point& point : points) {
      SCOPED_TRACE(point.name);
      Arm(proxy, point);
      Process& process = StartUpload(uploader, point.size);
      KillOnceCut(proxy, point, victim, &process);
      if (uploader == kWorker && victim != kWorker) {
        EXPECT_TRUE(fleet.Finished(job).result() == ValueOf(point.size));
        process.Signal(SIGKILL);
      }
      process.Wait();
      if (uploader == kWorker)
        Must(fleet.client().Cancel(job));  // Or the next worker would get it.
    }
  }

  void KillOnTheLink() {
    for (const Role uploader : {kClient, kWorker}) {
      KillInUploads(*link, kLinkPoints, uploader, uploader);
      KillInUploads(*link, kLinkPoints, uploader, kCoordinator);
    }
  }

  void AwaitBlobs(size_t count) const {
    Eventually(fmt::format("there are {} blobs", count),
               [&] { return Must(fleet.client().Stats()).blobs().count() == count; });
  }

  // The store counts the time since its last commit as time for which it was down.
  void RestartHoursLater() {
    KillCoordinator();
    {
      const auto data = Must(Store::Open(fleet.Path("data")));
      auto meta = core::Parse<store::Meta>(data->Get(core::Table::kMeta, core::kMetaRow).value());
      meta.set_wall(meta.wall() - Duration(2 * kKeepUnusedBlobFor).count());
      core::Changes changes;
      changes[static_cast<size_t>(core::Table::kMeta)][core::kMetaRow] = meta.SerializeAsString();
      data->Commit(changes);
    }
    Start();
  }

  // Lets the sweeper finish, checks the blobs that jobs refer to, and returns their ids.
  Words SweepAndCheck() {
    RestartHoursLater();
    const Client client = fleet.client().WithReferences();
    std::vector<std::pair<uint64_t, v1::Blob>> held;
    const auto add = [&](const v1::Job& listed) {
      const v1::Job whole = Must(client.Get(listed.id()));
      if (whole.spec().has_blob()) held.emplace_back(whole.id(), whole.spec().blob());
      if (whole.has_result_blob()) held.emplace_back(whole.id(), whole.result_blob());
      return true;
    };
    EXPECT_EQ(client.List({}, add), absl::OkStatus());
    EXPECT_GE(held.size(), kLinkPoints.size());
    AwaitBlobs(held.size());
    Words ids;
    for (const auto& [id, blob] : held) {
      EXPECT_TRUE(Must(client.Download(id, blob, Transfer())) == ValueOf(blob.size())) << id;
      ids.push_back(blob.id());
    }
    return ids;
  }

  Fleet fleet;
  std::string config;
  Words environment;
  std::optional<Proxy> link;
  int uploads = 0;
  uint64_t job = 0;  // Of the last worker.
};

TEST_F(BlobKills, LeaveTheDataFolderWithJustWhatJobsHave) {
  Start();
  KillOnTheLink();
  const Words held = SweepAndCheck();
  Words files;
  for (const auto& file : std::filesystem::directory_iterator(fleet.Path("data/blobs")))
    files.push_back(file.path().filename());
  EXPECT_THAT(files, UnorderedElementsAreArray(held));
}

TEST_F(BlobKills, LeaveABucketWithJustWhatJobsHave) {
  const S3Server s3(fleet.Path("s3"));
  s3.Request("PUT", "/journal/entry", "of a cluster");
  Proxy bucket(s3.address());
  config = "blobs: s3://bucket\n";
  environment = s3.environment(bucket.address());
  Start();

  for (const Role victim : {kCoordinator, kBucket}) {
    for (const Point& point : kSweepPoints) {
      SCOPED_TRACE(point.name);
      Arm(bucket, point);
      if (point.size == kTwoParts) {
        Arm(*link, kLinkPoints[1]);
        KillOnceCut(*link, kLinkPoints[1], kClient, &StartUpload(kClient, point.size));
      } else {
        const uint64_t id = Must(fleet.client().Submit(RawJob("t", ValueOf(point.size)))).id();
        ASSERT_EQ(fleet.client().Delete(id), absl::OkStatus());
      }
      KillOnceCut(bucket, point, victim);
      AwaitBlobs(0);
    }
  }
  EXPECT_THAT(s3.Keys(), ElementsAre("journal/entry"));
  EXPECT_THAT(s3.Uploads(), testing::IsEmpty());

  KillOnTheLink();
  KillInUploads(bucket, kBucketPoints, kClient, kClient);
  KillInUploads(bucket, kBucketPoints, kWorker, kWorker);
  KillInUploads(bucket, kBucketPoints, kClient, kCoordinator);
  KillInUploads(bucket, kBucketPoints, kWorker, kBucket);
  const Words held = SweepAndCheck();
  Words names;
  for (const std::string& key : s3.Keys()) names.push_back(key.substr(key.rfind('/') + 1));
  EXPECT_THAT(names, UnorderedElementsAreArray(held + Words{"entry"}));
  EXPECT_THAT(s3.Uploads(), testing::IsEmpty());
}

}  // namespace
}  // namespace weir::test::blob_kills
