#include "common/resources.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {

absl::StatusOr<Resource> ParseResource(const std::string& text) {
  WEIR_RETURN_IF_ERROR(CheckText(text, kMaxResourceBytes));
  const size_t equals = text.rfind('=');
  Resource resource{.name = text.substr(0, equals)};
  if (equals == std::string::npos || !absl::SimpleAtoi(text.substr(equals + 1), &resource.size) ||
      resource.size < 1 || resource.size > kMaxWeight) {
    return Invalid("{} must be NAME[:KEY]=SIZE, where the size is a whole number from 1 to {}",
                   Quote(text), kMaxWeight);
  }
  WEIR_RETURN_IF_ERROR(CheckName(NameWithoutKey(resource.name)));
  return resource;
}

void AddResource(Resources& resources, Resource resource) {
  const auto same = std::ranges::find(resources, resource.name, &Resource::name);
  if (same == resources.end()) return resources.push_back(std::move(resource));
  same->size = std::max(same->size, resource.size);
}

absl::Status CheckResourceCount(size_t count) {
  if (count <= kMaxResources) return absl::OkStatus();
  return Invalid("{} resources is over the limit of {}", count, kMaxResources);
}

uint64_t SizeOf(std::span<const Resource> resources) {
  uint64_t size = 0;
  for (const Resource& resource : resources) size += resource.size;
  return size;
}

}  // namespace weir
