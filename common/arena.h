#pragma once

#include <google/protobuf/arena.h>

namespace weir {

// An empty message that lasts as long as the arena. A batch of jobs then takes few allocations.
template <typename Message>
Message& NewOn(google::protobuf::Arena& arena) {
  return *static_cast<Message*>(Message::default_instance().New(&arena));
}

}  // namespace weir
