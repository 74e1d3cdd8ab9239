// Large values in an S3 bucket.
#include <atomic>
#include <map>

#include "absl/strings/escaping.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "coordinator/blobs/s3.h"
#include "tests/e2e/blob_store.h"
#include "tests/harness/s3_server.h"
#include "tests/harness/web.h"

namespace weir::test::blob_store {
namespace {

constexpr size_t kTwoParts = 8 * kMiB + 1;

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

}  // namespace
}  // namespace weir::test::blob_store
