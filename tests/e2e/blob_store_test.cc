// The coordinator's side of large values, called with nothing but the generated stubs.
#include <atomic>
#include <filesystem>
#include <future>
#include <list>
#include <map>
#include <random>

#include "absl/strings/escaping.h"
#include "common/client/channel.h"
#include "common/config.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "common/status.h"
#include "coordinator/blobs/s3.h"
#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "tests/harness/s3_server.h"
#include "tests/harness/web.h"
#include "weir/v1/admin.grpc.pb.h"
#include "weir/v1/blobs.grpc.pb.h"
#include "weir/v1/jobs.grpc.pb.h"

namespace weir::test::blob_store {
namespace {

using testing::IsEmpty;
using enum absl::StatusCode;

constexpr size_t kTwoParts = 8 * kMiB + 1;  // In a bucket.

std::string Noise(size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

MATCHER_P2(IsError, code, text, "") {
  *result_listener << arg.status();
  return arg.status().code() == code && arg.status().message().find(text) != std::string::npos;
}

// An upload that is still open.
class Uploading {
 public:
  Uploading(const Endpoint& endpoint, uint64_t size) : stub_(NewChannel(endpoint)) {
    AddApiKey(endpoint, context);
    writer_ = stub_.Upload(&context, &response_);
    v1::UploadRequest first;
    first.set_size(size);
    writer_->Write(first);
  }

  Uploading& Send(const std::string& bytes, size_t each = kMiB) {
    v1::UploadRequest part;
    for (size_t at = 0; at < bytes.size(); at += each) {
      part.set_data(bytes.substr(at, each));
      writer_->Write(part);
    }
    return *this;
  }

  absl::StatusOr<v1::Blob> Finish() {
    writer_->WritesDone();
    WEIR_RETURN_IF_ERROR(FromGrpc(writer_->Finish()));
    return response_.blob();
  }

  grpc::ClientContext context;

 private:
  v1::Blobs::Stub stub_;
  v1::UploadResponse response_;
  std::unique_ptr<grpc::ClientWriter<v1::UploadRequest>> writer_;
};

class BlobStore : public testing::Test {
 protected:
  Endpoint Me() const {
    Endpoint endpoint(fleet.address());
    endpoint.api_key = key;
    return endpoint;
  }

  absl::StatusOr<v1::Blob> Upload(const std::string& bytes) const {
    return Uploading(Me(), bytes.size()).Send(bytes).Finish();
  }

  absl::StatusOr<uint64_t> Submit(const v1::Blob& blob) const {
    v1::JobSpec job;
    job.set_type("t");
    *job.mutable_blob() = blob;
    WEIR_ASSIGN_OR_RETURN(const v1::Answer answer, Client(Me()).Submit(job));
    return answer.id();
  }

  absl::StatusOr<std::string> Download(uint64_t job, const v1::Blob& blob) const {
    v1::Blobs::Stub stub(NewChannel(Me()));
    grpc::ClientContext context;
    AddApiKey(Me(), context);
    v1::DownloadRequest request;
    request.set_job_id(job);
    request.set_id(blob.id());
    const auto reader = stub.Download(&context, request);
    std::string bytes;
    for (v1::DownloadResponse part; reader->Read(&part);) bytes += part.data();
    WEIR_RETURN_IF_ERROR(FromGrpc(reader->Finish()));
    return bytes;
  }

  Reply Get(uint64_t job, const v1::Blob& blob) const {
    return Curl(fmt::format("{}/blobs/{}/{}", fleet.url(), job, blob.id()),
                {"--header", "X-API-Key: " + key});
  }

  void Delete(uint64_t job) const { ASSERT_EQ(Client(Me()).Delete(job), absl::OkStatus()); }

  void AwaitBlobs(uint64_t count) const {
    Eventually(fmt::format("there are {} blobs", count),
               [&] { return Must(Client(Me()).Stats()).blobs().count() == count; });
  }

  void KillCoordinator() {
    fleet.coordinator().Signal(SIGKILL);
    fleet.coordinator().Wait();
  }

  Words Files() const {
    Words names;
    std::error_code missing;
    for (const auto& each : std::filesystem::directory_iterator(fleet.Path("data/blobs"), missing))
      names.push_back(each.path().filename());
    return names;
  }

  Fleet fleet;
  std::string key;
};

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

TEST(BlobSettings, SayWhereABucketIs) {
  std::map<std::string, std::string> variables = {{"AWS_REGION", "eu-west-1"}};
  const blobs::S3 s3([&](const char* name) {
    return variables.contains(name) ? std::optional(variables[name]) : std::nullopt;
  });
  EXPECT_EQ(s3.UrlOf("docs"), "https://docs.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(s3.UrlOf("my.docs"), "https://s3.eu-west-1.amazonaws.com/my.docs");
  variables["AWS_ENDPOINT_URL"] = "http://127.0.0.1:1/";
  EXPECT_EQ(s3.UrlOf("docs"), "http://127.0.0.1:1/docs");
  variables["AWS_ENDPOINT_URL_S3"] = "http://127.0.0.1:2";
  EXPECT_EQ(s3.UrlOf("docs"), "http://127.0.0.1:2/docs");
}

class Bucket : public BlobStore {
 protected:
  void KeepsValuesUnderAnOddPrefixUntilTheirJobsGo();
  void SaysWhatIsWrongAndSmallJobsGoOn();

  S3Server s3{fleet.Path("s3")};
};

// As one test, because the server is slow to start.
TEST_F(Bucket, WorksWithARealServer) {
  KeepsValuesUnderAnOddPrefixUntilTheirJobsGo();
  KillCoordinator();
  SaysWhatIsWrongAndSmallJobsGoOn();
}

void Bucket::KeepsValuesUnderAnOddPrefixUntilTheirJobsGo() {
  fleet.StartCoordinator("blobs: 's3://bucket/a b+c/ü%41?&=#~*'", s3.environment());
  for (const size_t size : {size_t{1}, kTwoParts - 1, 2 * kTwoParts}) {
    const std::string bytes = Noise(size);
    const v1::Blob blob = Must(Upload(bytes));
    const uint64_t job = Must(Submit(blob));
    EXPECT_TRUE(Must(Download(job, blob)) == bytes);
    EXPECT_THAT(s3.Keys(), ElementsAre(testing::AllOf(testing::StartsWith("a b+c/ü%41?&amp;=#~*/"),
                                                      testing::EndsWith("/" + blob.id()))));
    Delete(job);
    AwaitBlobs(0);
    EXPECT_THAT(s3.Keys(), IsEmpty());
  }
  Uploading abandoned(Me(), 2 * kTwoParts);
  abandoned.Send(Noise(kTwoParts));
  Eventually("its upload has begun", [&] { return s3.Uploads().size() == 1; });
  abandoned.context.TryCancel();
  AwaitBlobs(0);
  EXPECT_THAT(s3.Uploads(), IsEmpty());
  EXPECT_THAT(Files(), IsEmpty());
}

void Bucket::SaysWhatIsWrongAndSmallJobsGoOn() {
  const std::string config = "blobs: s3://bucket";
  const Words right = s3.environment();
  fleet.StartCoordinator(config, {right[0]});
  EXPECT_THAT(Upload("x"), IsError(kFailedPrecondition, "set AWS_ACCESS_KEY_ID"));
  KillCoordinator();
  fleet.StartCoordinator(config, {right[0], right[1], "AWS_SECRET_ACCESS_KEY=wrong"});
  EXPECT_THAT(Upload("x"), IsError(kFailedPrecondition, "SignatureDoesNotMatch"));
  KillCoordinator();

  fleet.StartCoordinator(config, right);
  const v1::Blob blob = Must(Upload("four"));
  const uint64_t job = Must(Submit(blob));
  const std::string path = "/" + s3.Keys().at(0);
  for (const char* other : {"4our", "fou"}) {
    s3.Request("PUT", path, other);
    EXPECT_THAT(Download(job, blob), IsError(kDataLoss, "damaged"));
  }
  s3.Request("DELETE", path);
  EXPECT_THAT(Download(job, blob), IsError(kDataLoss, "missing"));
  s3.Request("PUT", path, "four");

  s3.Kill();
  EXPECT_THAT(Upload("x"), IsError(kUnavailable, "cannot use the bucket"));
  fleet.StartWorker("small", {"cat"});
  EXPECT_EQ(fleet.Finished(fleet.Submit("small", "k")).state(), v1::Job::SUCCEEDED);
  Delete(job);
  fleet.coordinator().Await("cannot delete large values");
  s3.Start();
  AwaitBlobs(0);
  EXPECT_THAT(s3.Keys(), IsEmpty());
}

// For what a real server won't do on demand.
class OddBucket : public BlobStore {
 protected:
  // The web server waits for its connections to close.
  void TearDown() override { fleet.Stop(); }

  void Start(const Words& credentials = {"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret"}) {
    fleet.StartCoordinator("blobs: s3://bucket",
                           credentials + Words{"AWS_ENDPOINT_URL=" + web.Url("")});
  }

  std::atomic<int> calls = 0;
  std::atomic<int> completions = 0;
  std::atomic<bool> released = false;
  Web web;
};

TEST_F(OddBucket, SlowDownsAndErrorsInsideA200AreRetried) {
  web->Put(".*", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    response.status = ++calls <= 2 ? 503 : 200;
    response.set_header("ETag", fmt::format("\"tag{}\"", calls.load()));
  });
  web->Post(".*", [&](const httplib::Request& request, httplib::Response& response) {
    if (request.has_param("uploads")) {
      response.body =
          "<InitiateMultipartUploadResult><UploadId>a+/=</UploadId></"
          "InitiateMultipartUploadResult>";
    } else if (++completions == 1) {
      EXPECT_THAT(request.target, testing::EndsWith("?uploadId=a%2B%2F%3D"));
      EXPECT_THAT(request.body, HasSubstr("<ETag>\"tag4\"</ETag><PartNumber>2</PartNumber>"));
      response.body = "<?xml version=\"1.0\"?>\n  <Error><Code>InternalError</Code></Error>";
    } else {
      response.body = completions == 2 ? "  <CompleteMultipartUploadResult/>" : "  ";
    }
  });
  Start();
  EXPECT_EQ(Upload(Noise(kTwoParts)).status(), absl::OkStatus());
  EXPECT_EQ(completions, 2);
  EXPECT_THAT(Upload(Noise(kTwoParts)), IsError(kUnavailable, "did not confirm"));
}

TEST_F(OddBucket, ASweepThatHangsHoldsUpNoStop) {
  web->Put(".*", [](const httplib::Request& /*request*/, httplib::Response& /*response*/) {});
  web->Delete(".*", [&](const httplib::Request& /*request*/, httplib::Response& /*response*/) {
    ++calls;
    Eventually("it may answer", [&] { return released.load(); });
  });
  Start();
  Delete(Must(Submit(Must(Upload("x")))));
  Eventually("it is deleting", [&] { return calls > 0; });
  fleet.coordinator().Signal(SIGTERM);
  EXPECT_EQ(fleet.coordinator().Wait(), 0);
  Start();
  EXPECT_EQ(Must(fleet.client().Stats()).blobs().to_delete(), 1);
  released = true;
  AwaitBlobs(0);
}

TEST_F(OddBucket, ABlobStaysOnRecordThroughARestartWhileAnUnansweredWriteMayLand) {
  web->Put(".*", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    if (++calls == 1) response.status = 504;
  });
  std::atomic<int> deletions = 0;
  web->Delete(".*", [&](const httplib::Request& /*request*/, httplib::Response& /*response*/) {
    ++deletions;
  });
  Start();
  const uint64_t job = Must(Submit(Must(Upload("in doubt"))));
  KillCoordinator();
  Start();
  Delete(job);
  Eventually("it is deleted", [&] { return deletions == 1; });
  // The sweeper takes this one only after it has reported the first.
  Delete(Must(Submit(Must(Upload("answered")))));
  Eventually("the other is deleted", [&] { return deletions == 2; });
  AwaitBlobs(1);
  KillCoordinator();
  Start();
  Eventually("it is deleted again", [&] { return deletions == 3; });
  EXPECT_EQ(Must(fleet.client().Stats()).blobs().to_delete(), 1);
}

TEST_F(OddBucket, AWebIdentityIsExchangedOnceForCredentials) {
  web->Post("/", [&](const httplib::Request& request, httplib::Response& response) {
    ++calls;
    EXPECT_EQ(request.get_param_value("RoleArn"), "arn:aws:iam::1:role/weir");
    EXPECT_EQ(request.get_param_value("WebIdentityToken"), "a.b+c");
    response.body =
        R"(<AssumeRoleWithWebIdentityResponse xmlns="x"><AssumeRoleWithWebIdentityResult>
      <Credentials><AccessKeyId>ASIA</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
      <SessionToken>session</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials>
      </AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>)";
  });
  web->Put(".*", [](const httplib::Request& request, httplib::Response& /*response*/) {
    const Sha256::Sum sum = Sha256().Add(request.body).Finish();
    EXPECT_EQ(request.get_header_value("x-amz-content-sha256"),
              absl::BytesToHexString({sum.data(), sum.size()}));
    EXPECT_EQ(request.get_header_value("x-amz-security-token"), "session");
    EXPECT_THAT(request.get_header_value("Authorization"),
                testing::ContainsRegex("ASIA/[0-9]+/eu-west-1/s3/.*SignedHeaders=content-type;host;"
                                       "x-amz-content-sha256;x-amz-date;x-amz-security-token,"));
  });
  Start({"AWS_REGION=eu-west-1", "AWS_ROLE_ARN=arn:aws:iam::1:role/weir",
         "AWS_WEB_IDENTITY_TOKEN_FILE=" + fleet.Write("token", "a.b+c\n")});
  Must(Upload("x"));
  Must(Upload("y"));
  EXPECT_EQ(calls, 1);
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
