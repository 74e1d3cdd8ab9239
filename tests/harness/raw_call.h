#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <functional>
#include <string>

#include "common/client/channel.h"

namespace weir::test {

// Sends these bytes to any method, whether or not it streams, and returns how the call ends.
// With `enough`, it leaves a stream open until that says true of a response, which counts as OK.
inline absl::Status RawCall(const Endpoint& endpoint, const std::string& path,
                            const std::string& bytes,
                            const std::multimap<std::string, std::string>& headers = {},
                            const std::function<bool(const std::string&)>& enough = {}) {
  grpc::ClientContext context;
  for (const auto& [name, value] : headers) context.AddMetadata(name, value);
  grpc::CompletionQueue queue;
  const auto call = grpc::GenericStub(NewChannel(endpoint)).PrepareCall(&context, path, &queue);
  const auto done = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  call->StartCall(&queue);
  done();
  const grpc::Slice slice(bytes);
  grpc::WriteOptions options;
  if (!enough) options.set_last_message();
  call->Write(grpc::ByteBuffer(&slice, 1), options, &queue);
  done();
  grpc::ByteBuffer response;
  bool answered = false;
  for (call->Read(&response, &queue); done(); call->Read(&response, &queue)) {
    grpc::Slice whole;
    if (!enough || answered || !response.DumpToSingleSlice(&whole).ok()) continue;
    answered = enough(std::string(whole.begin(), whole.end()));
    if (answered) context.TryCancel();
  }
  grpc::Status status;
  call->Finish(&status, &queue);
  done();
  return answered ? absl::OkStatus() : FromGrpc(status);
}

}  // namespace weir::test
