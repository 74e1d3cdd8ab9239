// Every method of the API, so that a test of them all can't miss a new one.
#pragma once

#include <fmt/core.h>

#include <set>
#include <string>
#include <vector>

#include "weir/v1/admin.pb.h"
#include "weir/v1/blobs.pb.h"
#include "weir/v1/workers.pb.h"

namespace weir::test {

using Method = google::protobuf::MethodDescriptor;

inline std::vector<const Method*> AllMethods() {
  std::vector<const Method*> methods;
  for (const auto* file :
       {v1::SubmitRequest::descriptor()->file(), v1::WorkRequest::descriptor()->file(),
        v1::StatsRequest::descriptor()->file(), v1::UploadRequest::descriptor()->file()}) {
    for (int i = 0; i < file->service_count(); ++i) {
      for (int j = 0; j < file->service(i)->method_count(); ++j)
        methods.push_back(file->service(i)->method(j));
    }
  }
  return methods;
}

inline std::string PathOf(const Method& method) {
  return fmt::format("/{}/{}", method.service()->full_name(), method.name());
}

inline const std::set<std::string> kOnlyGrpc = {"SubmitStream", "Call",    "Wait", "Watch",
                                                "ReadOutput",   "Work",    "Hold", "Backup",
                                                "Upload",       "Download"};

}  // namespace weir::test
