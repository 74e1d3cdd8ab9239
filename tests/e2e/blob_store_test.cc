// Large values in the coordinator's own folder.
#include "tests/e2e/blob_store.h"

#include <filesystem>
#include <future>
#include <list>

#include "common/client/channel.h"
#include "common/config.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "common/status.h"
#include "tests/e2e/curl.h"
#include "weir/v1/admin.grpc.pb.h"
#include "weir/v1/jobs.grpc.pb.h"

namespace weir::test::blob_store {
namespace {

TEST_F(BlobStore, AValueOutlastsACrashAndGoesWithItsJob) {
  fleet.StartCoordinator();
  const std::string bytes = Noise(3 * kMiB + 5);
  const v1::Blob blob = Must(Upload(bytes));
  const Sha256::Sum sum = Sha256().Add(bytes).Finish();
  EXPECT_EQ(blob.sha256(), std::string(sum.begin(), sum.end()));
  const uint64_t job = Must(Submit(blob));
  KillCoordinator();
  fleet.StartCoordinator();

  EXPECT_TRUE(Must(Download(job, blob)) == bytes);
  EXPECT_TRUE(Get(job, blob).body == bytes);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(fleet.Path("data/blobs")).permissions(), perms::owner_all);
  EXPECT_EQ(std::filesystem::status(fleet.Path("data/blobs/" + blob.id())).permissions(),
            perms::owner_read | perms::owner_write);

  Delete(job);
  AwaitBlobs(0);
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_THAT(Download(job, blob), IsError(kNotFound, "no such value"));
  EXPECT_EQ(Get(job, blob).status, 404);
}

TEST_F(BlobStore, ABadOrAbandonedUploadLeavesNothing) {
  fleet.StartCoordinator("max_value: 2MiB");
  EXPECT_THAT(Uploading(Me(), 2 * kMiB + 1).Finish(), IsError(kOutOfRange, "max_value"));
  EXPECT_THAT(Uploading(Me(), 3).Send("ab").Finish(), IsError(kInvalidArgument, "short of"));
  EXPECT_THAT(Uploading(Me(), 3).Send("abcd", 3).Finish(), IsError(kInvalidArgument, "more than"));
  EXPECT_THAT(Uploading(Me(), 2 * kMiB).Send(Noise(2 * kMiB), 2 * kMiB).Finish(),
              IsError(kInvalidArgument, "for one message"));
  AwaitBlobs(0);
  Uploading abandoned(Me(), 2 * kMiB);
  abandoned.Send(Noise(kMiB));
  Eventually("it has a file", [&] { return Files().size() == 1; });
  abandoned.context.TryCancel();
  AwaitBlobs(0);
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(BlobStore, DamageIsNeverServedAsWhole) {
  fleet.StartCoordinator();
  std::string bytes = Noise(2 * kMiB + 1);
  const v1::Blob blob = Must(Upload(bytes));
  const uint64_t job = Must(Submit(blob));
  const std::string file = "data/blobs/" + blob.id();
  fleet.Write(file, bytes.substr(0, kMiB));
  EXPECT_THAT(Download(job, blob), IsError(kDataLoss, "damaged"));
  ++bytes[7];
  fleet.Write(file, bytes);
  EXPECT_THAT(Download(job, blob), IsError(kDataLoss, "damaged"));
  EXPECT_LT(Get(job, blob).body.size(), bytes.size());
  std::filesystem::remove(fleet.Path(file));
  EXPECT_THAT(Download(job, blob), IsError(kDataLoss, "missing"));
  EXPECT_THAT(Get(job, blob).body, HasSubstr("DATA_LOSS"));
  Delete(job);
  AwaitBlobs(0);
}

TEST_F(BlobStore, AReferenceIsNoPermission) {
  fleet.StartCoordinator("", {"WEIR_API_KEYS=submit:the-secret-key-of-a:name=a:tenants=a "
                              "submit:the-secret-key-of-b:name=b:tenants=b"});
  key = "the-secret-key-of-a";
  const v1::Blob blob = Must(Upload("of a"));
  const uint64_t job = Must(Submit(blob));
  EXPECT_EQ(Get(job, blob).body, "of a");

  key = "the-secret-key-of-b";
  EXPECT_THAT(Submit(blob), IsError(kNotFound, "no such blob"));
  EXPECT_THAT(Download(job, blob), IsError(kNotFound, "no such value"));
  EXPECT_THAT(Download(Must(Submit(Must(Upload("of b")))), blob), IsError(kNotFound, "no such"));
  EXPECT_EQ(Get(job, blob).status, 404);
}

TEST_F(BlobStore, UploadsInFlightCountAgainstTheDisk) {
  const uint64_t free = std::filesystem::space(fleet.Path("")).available;
  const uint64_t size = std::min(free / 4, uint64_t{32} << 30);
  fleet.StartCoordinator(fmt::format("max_value: 64GiB\nmin_free_bytes: {}", free - size / 2 * 3));
  Uploading first(Me(), size);
  Eventually("it has a file", [&] { return Files().size() == 1; });
  EXPECT_THAT(Uploading(Me(), size).Finish(), IsError(kResourceExhausted, "min_free_bytes"));
  fleet.Submit("t", "small");
  EXPECT_THAT(first.Finish(), IsError(kInvalidArgument, "short of"));
  EXPECT_THAT(Uploading(Me(), size).Finish(), IsError(kInvalidArgument, "short of"));
}

TEST_F(BlobStore, StalledUploadsMakeOthersWaitButHoldUpNoJobAndNoStop) {
  fleet.StartCoordinator();
  std::list<Uploading> stalled;
  while (stalled.size() < kMaxTransfers) stalled.emplace_back(Me(), 1);
  AwaitBlobs(kMaxTransfers);
  auto waiting = std::async(std::launch::async, [&] { return Upload("x"); });
  fleet.Submit("t", "small");
  EXPECT_EQ(waiting.wait_for(200ms), std::future_status::timeout);
  EXPECT_EQ(stalled.front().Send("x").Finish().status(), absl::OkStatus());
  EXPECT_EQ(waiting.get().status(), absl::OkStatus());

  const Time start = SteadyNow();
  fleet.coordinator().Signal(SIGTERM);
  EXPECT_EQ(fleet.coordinator().Wait(), 0);
  EXPECT_LT(SteadyNow() - start, 20s);
}

TEST_F(BlobStore, ACallerThatDoesNotReadBlobsGetsAnErrorAndNeverAnEmptyValue) {
  fleet.StartCoordinator();
  v1::Jobs::Stub stub(NewChannel(Me()));
  const auto ask =
      [&]<typename Request, typename Response>(
          grpc::Status (v1::Jobs::Stub::*method)(grpc::ClientContext*, const Request&, Response*),
          const Request& request) -> absl::StatusOr<Response> {
    grpc::ClientContext context;
    Response response;
    WEIR_RETURN_IF_ERROR(FromGrpc((stub.*method)(&context, request, &response)));
    return response;
  };
  v1::GetRequest get;
  get.set_id(Must(Submit(Must(Upload("x")))));
  EXPECT_THAT(ask(&v1::Jobs::Stub::Get, get), IsError(kFailedPrecondition, "job 1 has a payload"));

  const std::string file = fleet.Write("result", Noise(2 * kMiB));
  fleet.StartWorker("large", {"cat", file});
  const auto refused = IsError(kFailedPrecondition, "job 2 has a result of 2");
  v1::CallRequest call;
  call.mutable_job()->set_type("large");
  EXPECT_THAT(ask(&v1::Jobs::Stub::Call, call), refused);
  get.set_id(2);
  EXPECT_THAT(ask(&v1::Jobs::Stub::Get, get), refused);
  v1::WaitRequest wait;
  wait.set_id(2);
  EXPECT_THAT(ask(&v1::Jobs::Stub::Wait, wait), refused);
  wait.set_reads_blobs(true);
  EXPECT_EQ(Must(ask(&v1::Jobs::Stub::Wait, wait)).job().result_blob().size(), 2 * kMiB);
  v1::WatchRequest watch;
  watch.add_ids(2);
  const auto never = [](const v1::WatchResponse& /*response*/) { return false; };
  EXPECT_THAT(fleet.client().Watch(watch, never).ToString(),
              HasSubstr("FAILED_PRECONDITION: job 2 has a result"));
  EXPECT_THAT(Curl(fleet.url() + "/weir.v1.Jobs/Get", {"--data", R"({"id": 2})"}).body,
              HasSubstr("`reads_blobs`"));

  v1::JobSpec after = RawJob("next", "");
  after.add_after(2);
  v1::ListOutcomesRequest outcomes;
  outcomes.set_id(Must(fleet.client().Submit(after)).id());
  EXPECT_THAT(ask(&v1::Jobs::Stub::ListOutcomes, outcomes), refused);
  outcomes.set_summary(true);
  EXPECT_EQ(ask(&v1::Jobs::Stub::ListOutcomes, outcomes).status(), absl::OkStatus());
}

TEST_F(BlobStore, AScheduleCannotHaveOne) {
  fleet.StartCoordinator();
  v1::ScheduleConfig schedule;
  schedule.set_cron("0 0 * * *");
  schedule.mutable_job()->set_type("t");
  *schedule.mutable_job()->mutable_blob() = Must(Upload("x"));
  EXPECT_THAT(fleet.client().SetSchedule("s", schedule), IsError(kInvalidArgument, "`blob`"));
  v1::DeclareRequest declared;
  (*declared.mutable_types())["t"] = {};
  (*declared.mutable_schedules())["s"] = schedule;
  grpc::ClientContext context;
  v1::DeclareResponse response;
  EXPECT_THAT(
      v1::Admin::Stub(NewChannel(Me())).Declare(&context, declared, &response).error_message(),
      HasSubstr("`blob`"));
}

TEST(BlobSettings, AreChecked) {
  const auto parse = [](const std::string& yaml) {
    return ParseConfig(yaml, "weir.yaml", [](const char*) { return std::nullopt; });
  };
  EXPECT_EQ(Must(parse("max_value: 2GiB\nblobs: s3://b/")).max_value(), uint64_t{2} << 30);
  for (const std::string size : {"1048575", "65GiB"}) {
    EXPECT_THAT(parse("max_value: " + size), IsError(kInvalidArgument, "from 1MiB to 64GiB"));
  }
  for (const char* url : {"/srv/blobs", "s3://", "s3://b//p", "s3://b/../c", "s3://h:9000/b"}) {
    EXPECT_THAT(parse(fmt::format("blobs: '{}'", url)), IsError(kInvalidArgument, "blobs: "));
  }
}

TEST_F(BlobStore, AnUploadThatACrashCutShortIsStillOnRecord) {
  fleet.StartCoordinator();
  Uploading cut(Me(), 2 * kMiB);
  cut.Send(Noise(kMiB));
  Eventually("it has a file", [&] { return Files().size() == 1; });
  KillCoordinator();
  EXPECT_FALSE(cut.Finish().ok());
  fleet.StartCoordinator();
  EXPECT_EQ(Must(fleet.client().Stats()).blobs().count(), 1);
  v1::Blob partial;
  partial.set_id(Files().at(0));
  partial.set_size(2 * kMiB);
  partial.set_sha256(std::string(32, 'x'));
  EXPECT_THAT(Submit(partial), IsError(kNotFound, "no such blob"));
}

}  // namespace
}  // namespace weir::test::blob_store
