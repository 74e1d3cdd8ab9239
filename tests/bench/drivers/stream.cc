// What large values are compared with: a plain gRPC stream of 1 MiB messages, to or from a file.
//
//   serve ADDRESS FILE    keeps what it is sent in FILE, and syncs that before it answers
//   put ADDRESS FILE
//   get ADDRESS           to stdout
#include <fcntl.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "common/fd.h"
#include "common/limits.h"
#include "common/status.h"
#include "weir/v1/blobs.grpc.pb.h"

namespace weir::bench {
namespace {

template <typename Message>
void SendFile(const std::string& path, auto& writer) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  for (Message part;;) {
    part.mutable_data()->resize(kMiB);
    const ssize_t size = read(file.get(), part.mutable_data()->data(), kMiB);
    WEIR_CHECK(size >= 0);
    if (size == 0) return;
    part.mutable_data()->resize(size);
    WEIR_CHECK(writer.Write(part));
  }
}

template <typename Message>
void ReceiveFile(auto& reader, int fd) {
  for (Message part; reader.Read(&part);) {
    const std::string& bytes = part.data();
    WEIR_CHECK(std::cmp_equal(write(fd, bytes.data(), bytes.size()), bytes.size()));
  }
}

class OneFile final : public v1::Blobs::Service {
 public:
  explicit OneFile(std::string path) : path_(std::move(path)) {}

 private:
  grpc::Status Upload(grpc::ServerContext* /*context*/,
                      grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* /*response*/) override {
    const Fd file(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRWXU));
    ReceiveFile<v1::UploadRequest>(*reader, file.get());
    WEIR_CHECK(fsync(file.get()) == 0);
    return grpc::Status::OK;
  }

  grpc::Status Download(grpc::ServerContext* /*context*/, const v1::DownloadRequest* /*request*/,
                        grpc::ServerWriter<v1::DownloadResponse>* writer) override {
    SendFile<v1::DownloadResponse>(path_, *writer);
    return grpc::Status::OK;
  }

  const std::string path_;
};

bool Run(const std::vector<std::string>& words) {
  if (words.at(0) == "serve") {
    OneFile service(words.at(2));
    const auto server = grpc::ServerBuilder()
                            .AddListeningPort(words.at(1), grpc::InsecureServerCredentials())
                            .RegisterService(&service)
                            .BuildAndStart();
    WEIR_CHECK(server != nullptr);
    std::fputs("ready\n", stderr);
    server->Wait();
  }
  grpc::ChannelArguments arguments;  // As in Weir's client.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  v1::Blobs::Stub stub(
      grpc::CreateCustomChannel(words.at(1), grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  if (words.at(0) == "get") {
    const auto reader = stub.Download(&context, {});
    ReceiveFile<v1::DownloadResponse>(*reader, STDOUT_FILENO);
    return reader->Finish().ok();
  }
  v1::UploadResponse response;
  const auto writer = stub.Upload(&context, &response);
  SendFile<v1::UploadRequest>(words.at(2), *writer);
  return writer->WritesDone() && writer->Finish().ok();
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  grpc_init();  // Never undone, as gRPC would take seconds to shut down.
  return weir::bench::Run({argv + 1, argv + argc}) ? 0 : 1;
}
