#pragma once

#include <cstdint>
#include <utility>

namespace weir::core {

// The base of anything that Handles point to.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  bool in_use() const { return handles_ > 0; }

 private:
  template <typename T>
  friend class Handle;

  uint32_t handles_ = 0;
};

// Keeps a T in use. When the last handle goes it calls T::OnUnused, which may destroy the T.
template <typename T>
class Handle {
 public:
  Handle() = default;
  explicit Handle(T* target) : target_(target) {
    if (target_ != nullptr) ++target_->handles_;
  }
  Handle(const Handle& other) : Handle(other.target_) {}
  Handle(Handle&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~Handle() {
    if (target_ != nullptr && --target_->handles_ == 0) target_->OnUnused();
  }

  T* get() const { return target_; }
  T& operator*() const { return *target_; }
  T* operator->() const { return target_; }
  explicit operator bool() const { return target_ != nullptr; }

 private:
  T* target_ = nullptr;
};

}  // namespace weir::core
