// What a job needs its worker to have loaded, such as a model.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace weir {

struct Resource {
  auto operator<=>(const Resource&) const = default;
  std::string Text() const { return name + "=" + std::to_string(size); }

  std::string name;  // "NAME[:KEY]".
  uint32_t size = 0;
};

// In the order in which to load them, each name once.
using Resources = std::vector<Resource>;

// The NAME of "NAME[:KEY]".
inline std::string_view NameWithoutKey(std::string_view resource) {
  return resource.substr(0, resource.find(':'));
}

// Reads "NAME[:KEY]=SIZE".
absl::StatusOr<Resource> ParseResource(const std::string& text);

// Adds it at the end, or else keeps the larger of the two sizes.
void AddResource(Resources& resources, Resource resource);

absl::Status CheckResourceCount(size_t count);

// Reads one job's or one type's.
template <typename Texts>
absl::StatusOr<Resources> ParseResources(const Texts& texts) {
  if (absl::Status status = CheckResourceCount(texts.size()); !status.ok()) return status;
  Resources resources;
  for (const std::string& text : texts) {
    absl::StatusOr<Resource> resource = ParseResource(text);
    if (!resource.ok()) return resource.status();
    AddResource(resources, *std::move(resource));
  }
  return resources;
}

uint64_t SizeOf(std::span<const Resource> resources);

}  // namespace weir
