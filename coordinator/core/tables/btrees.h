// Jobs and grants mostly leave the core's maps in the order that they came, so these look at the
// front first. A bulk cancel or delete takes jobs from the back.
#pragma once

#include <iterator>

namespace weir::core {

template <typename Map>
auto FindFromFront(Map& map, const typename Map::key_type& key) {
  if (map.empty()) return map.end();
  if constexpr (requires { typename Map::mapped_type; }) {
    if (map.begin()->first == key) return map.begin();
    if (const auto last = std::prev(map.end()); last->first == key) return last;
  } else {
    if (*map.begin() == key) return map.begin();
  }
  return map.find(key);
}

// The map must have the key.
template <typename Map>
void EraseFromFront(Map& map, const typename Map::key_type& key) {
  map.erase(FindFromFront(map, key));
}

}  // namespace weir::core
