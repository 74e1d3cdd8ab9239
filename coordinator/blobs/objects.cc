#include "coordinator/blobs/objects.h"

#include <algorithm>
#include <chrono>
#include <initializer_list>
#include <pugixml.hpp>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/config_rules.h"
#include "common/limits.h"
#include "common/status.h"

namespace weir::blobs {
namespace {

// S3 takes up to 10,000 parts, each but the last of at least 5 MiB. DeleteObject goes by this to
// know which objects were written in parts, so it must never grow.
constexpr size_t kObjectPartBytes = 8 * kMiB;
static_assert(kLargestMaxValue <= 10'000 * kObjectPartBytes);
// S3 may take minutes to join the parts, and sends only some white space meanwhile.
constexpr std::chrono::seconds kPatienceToComplete{60};

absl::Status AbortUploads(const ObjectCalls& calls) {
  const std::string id = calls.key().substr(calls.key().rfind('/') + 1);
  // With host addressing, the bucket's URL has no path yet.
  const std::string bucket = calls.BucketUrl();
  const std::string list =
      fmt::format("{}{}?prefix={}&uploads=", bucket, std::ranges::count(bucket, '/') > 2 ? "" : "/",
                  UrlEncode(calls.key()));
  WEIR_ASSIGN_OR_RETURN(const AwsResponse page, calls.Send({"GET", list}, {"NoSuchBucket"}));
  if (!page.ok()) return absl::OkStatus();
  for (const std::string& upload :
       XmlTexts(page.body, fmt::format("//Upload[contains(Key, '{}')]/UploadId", id))) {
    WEIR_RETURN_IF_ERROR(
        calls.Send({"DELETE", calls.Url("?uploadId=" + UrlEncode(upload))}, {"NoSuchUpload"})
            .status());
  }
  // The next try lists those that are left.
  return XmlText(page.body, "//IsTruncated") == "true"
             ? absl::AbortedError("it has more unfinished uploads")
             : absl::OkStatus();
}

class ObjectOutput final : public Output {
 public:
  ObjectOutput(std::shared_ptr<S3> s3, const Object& object)
      : s3_(std::move(s3)), calls_(*s3_, object.name) {
    part_.reserve(std::min<uint64_t>(object.size, kObjectPartBytes));
  }

  absl::Status Add(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == kObjectPartBytes) {
        WEIR_RETURN_IF_ERROR(SendPart());
      }
      const std::string_view some = bytes.substr(0, kObjectPartBytes - part_.size());
      part_ += some;
      bytes.remove_prefix(some.size());
    }
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    if (upload_.empty()) return calls_.Send(Request("PUT", "", part_)).status();
    WEIR_RETURN_IF_ERROR(SendPart());
    const std::string list = PartList();
    AwsRequest request = Request("POST", "?uploadId=" + upload_, list);
    request.headers = {"Content-Type: application/xml"};
    request.patience = kPatienceToComplete;
    WEIR_ASSIGN_OR_RETURN(const AwsResponse response,
                          calls_.Send(std::move(request), {"NoSuchUpload"}));
    // A 200 proves nothing. NoSuchUpload is what a retry gets if the first answer was lost.
    if (XmlTexts(response.body, "/CompleteMultipartUploadResult").empty())
      return absl::UnavailableError("the bucket did not confirm the upload");
    // A start that was repeated has left another upload. Failing this, it goes with the object.
    if (in_doubt_) AbortUploads(calls_).IgnoreError();
    return absl::OkStatus();
  }

  bool MayStillWrite() const override { return in_doubt_; }

 private:
  AwsRequest Request(const char* method, const std::string& query, std::string_view body = {}) {
    return {.method = method,
            .url = calls_.Url(query),
            .headers = {"Content-Type: application/octet-stream"},
            .body = body,
            .in_doubt = &in_doubt_};
  }

  absl::Status StartParts() {
    WEIR_ASSIGN_OR_RETURN(const AwsResponse response, calls_.Send(Request("POST", "?uploads=")));
    upload_ = UrlEncode(XmlText(response.body, "/InitiateMultipartUploadResult/UploadId"));
    return upload_.empty() ? absl::UnavailableError("the bucket gave no UploadId")
                           : absl::OkStatus();
  }

  absl::Status SendPart() {
    if (upload_.empty()) {
      WEIR_RETURN_IF_ERROR(StartParts());
    }
    const std::string query = fmt::format("?partNumber={}&uploadId={}", etags_.size() + 1, upload_);
    WEIR_ASSIGN_OR_RETURN(const AwsResponse response, calls_.Send(Request("PUT", query, part_)));
    etags_.push_back(response.etag);
    part_.clear();
    return absl::OkStatus();
  }

  std::string PartList() const {
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("CompleteMultipartUpload");
    list.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
    for (size_t i = 0; i < etags_.size(); ++i) {
      pugi::xml_node part = list.append_child("Part");
      part.append_child("ETag").text() = etags_[i].c_str();
      part.append_child("PartNumber").text() = i + 1;
    }
    std::ostringstream text;
    document.save(text, "", pugi::format_raw);
    return text.str();
  }

  const std::shared_ptr<S3> s3_;
  const ObjectCalls calls_;
  std::string upload_;  // Empty while one request will do.
  std::string part_;
  std::vector<std::string> etags_;
  bool in_doubt_ = false;
};

// It asks for one range at a time, so a slow reader holds no connection, and a retry is short.
class ObjectInput final : public Input {
 public:
  ObjectInput(std::shared_ptr<S3> s3, Object object)
      : s3_(std::move(s3)), object_(std::move(object)) {}

  absl::StatusOr<std::string> Read(size_t most) override {
    if (taken_ == range_.size()) {
      WEIR_RETURN_IF_ERROR(Fetch());
    }
    std::string bytes = range_.substr(taken_, most);
    taken_ += bytes.size();
    return bytes;
  }

 private:
  absl::Status Fetch() {
    const size_t size = std::min<uint64_t>(kObjectPartBytes, object_.size - fetched_);
    const ObjectCalls calls(*s3_, object_.name);
    std::string().swap(range_);
    WEIR_ASSIGN_OR_RETURN(
        AwsResponse response,
        calls.Send({.method = "GET",
                    .url = calls.Url(),
                    .headers = {fmt::format("Range: bytes={}-{}", fetched_, fetched_ + size - 1)},
                    .most_bytes = size},
                   {"NoSuchKey", "InvalidRange"}));
    if (!response.ok() || response.body.size() != size) {
      return Error(Code::kDataLoss, "the stored value {} is {}", object_.name,
                   response.error == "NoSuchKey" ? "missing" : "damaged: its size has changed");
    }
    range_ = std::move(response.body);
    fetched_ += size;
    taken_ = 0;
    return absl::OkStatus();
  }

  const std::shared_ptr<S3> s3_;
  const Object object_;
  uint64_t fetched_ = 0;
  std::string range_;
  size_t taken_ = 0;
};

}  // namespace

ObjectCalls::ObjectCalls(S3& s3, const std::string& name)
    : s3_(s3), name_(absl::StrSplit(absl::StripPrefix(name, "s3://"), absl::MaxSplits('/', 1))) {}

std::string ObjectCalls::Url(const std::string& query) const {
  return BucketUrl() + "/" + absl::StrReplaceAll(UrlEncode(key()), {{"%2F", "/"}}) + query;
}

absl::StatusOr<AwsResponse> ObjectCalls::Send(
    AwsRequest request, std::initializer_list<std::string_view> expected) const {
  absl::StatusOr<AwsResponse> response = s3_.Send(std::move(request));
  if (!response.ok()) return ErrorAt("cannot use the bucket " + bucket(), response.status());
  if (response->ok() || std::ranges::find(expected, response->error) != expected.end())
    return response;
  return Error(Code::kFailedPrecondition, "the bucket {} refuses: {} {}", bucket(), response->error,
               response->message);
}

std::unique_ptr<Output> WriteToObject(std::shared_ptr<S3> s3, const Object& object) {
  return std::make_unique<ObjectOutput>(std::move(s3), object);
}

std::unique_ptr<Input> ReadFromObject(std::shared_ptr<S3> s3, const Object& object) {
  return std::make_unique<ObjectInput>(std::move(s3), object);
}

absl::Status DeleteObject(S3& s3, const Object& object) {
  const ObjectCalls calls(s3, object.name);
  // First, so that no upload can become the object afterwards. The object goes even if it fails.
  absl::Status status = object.size > kObjectPartBytes ? AbortUploads(calls) : absl::OkStatus();
  if (absl::IsUnavailable(status)) return status;
  status.Update(calls.Send({"DELETE", calls.Url()}, {"NoSuchKey", "NoSuchBucket"}).status());
  return status;
}

}  // namespace weir::blobs
