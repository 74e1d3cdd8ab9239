#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/fd.h"
#include "weir/v1/fetch.pb.h"
#include "weir/v1/workers.pb.h"

namespace weir {

// Where a response's body goes: into the result, or with an output folder into a file that appears
// only once it is whole.
class Body {
 public:
  Body(const std::string& folder, const v1::Grant& grant, const std::string& url);
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body();

  // OUT_OF_RANGE if it is too big for a result.
  absl::Status Add(std::string_view bytes);
  absl::Status Finish(v1::FetchResult& result);

  // Whether the body of an earlier result can still be had, in the form that this one would have.
  bool CanReuse(const v1::FetchResult& earlier) const;

 private:
  absl::Status Open();

  std::string folder_;
  std::string path_;
  std::string partial_path_;
  Fd file_;
  std::string bytes_;
  uint64_t size_ = 0;
};

absl::Status TooBigError();

}  // namespace weir
