// Handles that last as long as the process are never freed.
#include <nats/nats.h>

#include <cstdlib>
#include <stdexcept>

#include "tests/bench/drivers/driver.h"

namespace weir::bench {
namespace {

constexpr const char* kName = "bench";  // Of the stream, its subject and its consumer.

void Check(natsStatus status) {
  if (status != NATS_OK) throw std::runtime_error(nats_GetLastError(nullptr));
}

jsCtx* Open(const Load& load) {
  natsConnection* connection = nullptr;
  Check(natsConnection_ConnectTo(&connection, load.address.c_str()));
  jsOptions options;
  jsOptions_Init(&options);
  options.PublishAsync.ErrHandler = [](jsCtx*, jsPubAckErr* error, void*) { Check(error->Err); };
  jsCtx* context = nullptr;
  Check(natsConnection_JetStream(&context, connection, &options));

  jsStreamConfig stream;
  jsStreamConfig_Init(&stream);
  stream.Name = kName;
  stream.Retention = js_WorkQueuePolicy;
  stream.Storage = js_FileStorage;
  stream.Replicas = std::stoi(std::getenv("REPLICAS"));
  Check(js_AddStream(nullptr, context, &stream, nullptr, nullptr));
  return context;
}

Producer Connect(const Load& load) {
  jsCtx* context = Open(load);
  const auto submit = [&load, context](size_t first, size_t end) {
    for (size_t number = first; number < end; ++number) {
      const std::string payload = Payload(load, number);
      const std::string key = std::to_string(number);
      jsPubOptions options;
      jsPubOptions_Init(&options);
      options.MsgId = key.c_str();
      Check(js_PublishAsync(context, kName, payload.data(), payload.size(), &options));
    }
    Check(js_PublishAsyncComplete(context, nullptr));
  };
  const auto drained = [context] {
    jsStreamInfo* info = nullptr;
    Check(js_GetStreamInfo(&info, context, kName, nullptr, nullptr));
    const bool empty = info->State.Msgs == 0;
    jsStreamInfo_Destroy(info);
    return empty;
  };
  return {submit, drained};
}

void Work(const Load& load, Ledger& ledger) {
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Config.Durable = kName;
  options.Config.AckPolicy = js_AckExplicit;
  options.Config.MaxAckPending = load.limit;
  natsSubscription* subscription = nullptr;
  // The library acknowledges each message when this returns.
  const auto handle = [](natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
    static_cast<Ledger*>(closure)->Run(natsMsg_GetData(message));
    natsMsg_Destroy(message);
  };
  Check(
      js_Subscribe(&subscription, Open(load), kName, handle, &ledger, nullptr, &options, nullptr));
  ServeUntilStopped();
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  weir::bench::Drive(argc, argv, weir::bench::Connect, weir::bench::Work);
}
