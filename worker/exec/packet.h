#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <span>

namespace weir {

// Bytes for a Unix socket, with room for `kFiles` file descriptors beside them.
template <size_t kFiles>
class Packet {
 public:
  using Files = std::array<int, kFiles>;

  explicit Packet(std::span<char> bytes) : body_{bytes.data(), bytes.size()} {}

  ssize_t Send(int socket, const Files* files) {
    header_.msg_controllen = files != nullptr ? control_.size() : 0;
    if (files != nullptr) {
      cmsghdr* attachment = CMSG_FIRSTHDR(&header_);
      *attachment = {
          .cmsg_len = CMSG_LEN(sizeof(Files)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      std::memcpy(CMSG_DATA(attachment), files->data(), sizeof(Files));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header_, MSG_NOSIGNAL));
  }

  // Leaves alone those of `files` that did not come.
  ssize_t Receive(int socket, Files& files) {
    header_.msg_controllen = CMSG_LEN(sizeof(Files));  // The padding could fit one file more.
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &header_, MSG_CMSG_CLOEXEC));
    if (const cmsghdr* attachment = size > 0 ? CMSG_FIRSTHDR(&header_) : nullptr)
      std::memcpy(files.data(), CMSG_DATA(attachment), attachment->cmsg_len - CMSG_LEN(0));
    return size;
  }
  // After Receive.
  bool LostFiles() const { return (header_.msg_flags & MSG_CTRUNC) != 0; }

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Files))> control_{};
  iovec body_;
  msghdr header_{.msg_iov = &body_, .msg_iovlen = 1, .msg_control = control_.data()};
};

}  // namespace weir
