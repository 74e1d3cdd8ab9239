#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <string>
#include <utility>

#include "common/client/channel.h"

namespace weir::test {

// Sends these bytes to any method, whether or not it streams, and returns how the call ends.
// With `first`, it hangs up once it has a response to put there.
inline absl::Status RawCall(const Endpoint& endpoint, const std::string& path,
                            const std::string& bytes,
                            const std::multimap<std::string, std::string>& headers = {},
                            std::string* first = nullptr) {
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
  call->WriteLast(grpc::ByteBuffer(&slice, 1), {}, &queue);
  done();
  grpc::ByteBuffer response;
  bool answered = false;
  for (call->Read(&response, &queue); done(); call->Read(&response, &queue)) {
    if (first == nullptr || std::exchange(answered, true)) continue;
    grpc::Slice whole;
    if (response.DumpToSingleSlice(&whole).ok()) first->assign(whole.begin(), whole.end());
    context.TryCancel();
  }
  grpc::Status status;
  call->Finish(&status, &queue);
  done();
  return answered ? absl::OkStatus() : FromGrpc(status);
}

}  // namespace weir::test
