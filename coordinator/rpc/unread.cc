#include "coordinator/rpc/unread.h"

#include "common/host_memory.h"
#include "common/limits.h"

namespace weir::rpc {

struct Unread::Loan {
  ~Loan() {
    const std::lock_guard lock(owner->mutex_);
    owner->total_ -= bytes.size();
    account->second -= bytes.size();
    if (account->second == 0) owner->by_connection_.erase(account);
  }

  std::shared_ptr<Unread> owner;
  std::map<std::string, size_t>::iterator account;
  std::string bytes;
};

std::optional<grpc::Slice> Unread::Serialize(const std::string& connection,
                                             const google::protobuf::MessageLite& message,
                                             size_t size) {
  if (size == 0) return grpc::Slice();  // Its loan would not keep the account from being erased.
  const size_t most = ScaledToHost(kMaxUnreadBytes, kLeastUnreadBytes);
  std::unique_lock lock(mutex_);
  if (total_ > 2 * most) return std::nullopt;
  const auto account = by_connection_.try_emplace(connection).first;
  if (account->second > most) return std::nullopt;
  account->second += size;
  total_ += size;
  lock.unlock();
  auto* loan = new Loan{shared_from_this(), account, std::string(size, '\0')};
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(loan->bytes.data()));
  return grpc::Slice(
      loan->bytes.data(), size, [](void* done) { delete static_cast<Loan*>(done); }, loan);
}

}  // namespace weir::rpc
