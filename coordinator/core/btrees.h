// Short cuts for the ways in which every job passes through the core's maps.
#pragma once

#include "absl/container/btree_map.h"

namespace weir::core {

// Jobs and grants mostly leave in the order that they came, so this looks at the front first.
template <typename Map>
auto FindFromFront(Map& map, const typename Map::key_type& key) {
  return !map.empty() && map.begin()->first == key ? map.begin() : map.find(key);
}

// The map must have the key.
template <typename Map>
void EraseFromFront(Map& map, const typename Map::key_type& key) {
  map.erase(FindFromFront(map, key));
}

// Puts `value` at `to`, in place of the entry at `from`.
template <typename Key, typename Value>
void Rekey(absl::btree_map<Key, Value>& map, const Key& from, const Key& to, Value value) {
  if (map.size() > 1) {
    map.erase(from);
    map.emplace(to, value);
    return;
  }
  // The scheduler does this several times a grant, mostly to a lone entry, which any key suits.
  const_cast<Key&>(map.begin()->first) = to;
  map.begin()->second = value;
}

}  // namespace weir::core
