#include "coordinator/core/tables/page.h"

#include <algorithm>
#include <cstring>

#include "common/status.h"

namespace weir::core {
namespace {

constexpr size_t kHeaderBytes = 3;

size_t SharedBytes(std::string_view a, std::string_view b) {
  const size_t most = std::min({a.size(), b.size(), size_t{UINT8_MAX}});
  size_t shared = 0;
  while (shared + 8 <= most && std::memcmp(&a[shared], &b[shared], 8) == 0) shared += 8;
  while (shared < most && a[shared] == b[shared]) ++shared;
  return shared;
}

}  // namespace

void Page::Decode(std::string_view stored) {
  std::array<char, kPlaces * kLargest> values;
  spans_ = {};
  Span last{0, 0};
  while (!stored.empty()) {
    WEIR_CHECK(stored.size() >= kHeaderBytes);
    const auto byte = [&](size_t i) -> uint32_t { return static_cast<uint8_t>(stored[i]); };
    const uint32_t header = byte(0) << 8 | byte(1);
    const uint32_t shared = byte(2);
    stored.remove_prefix(kHeaderBytes);
    WEIR_CHECK(!Has(header % kPlaces));
    const Span span = spans_[header % kPlaces] = {last.start + last.size,
                                                  static_cast<uint32_t>(header / kPlaces)};
    if (span.size == kApart) continue;
    WEIR_CHECK(span.size <= kLargest && shared <= std::min(span.size, last.size));
    WEIR_CHECK(span.size - shared <= stored.size());
    char* const rest = std::copy_n(values.data() + last.start, shared, values.data() + span.start);
    stored.remove_prefix(stored.copy(rest, span.size - shared));
    last = span;
  }
  values_.assign(values.data(), last.start + last.size);
}

std::string Page::Encode() {
  std::array<char, kPlaces*(kHeaderBytes + kLargest)> stored;
  char* end = stored.data();
  std::string_view last;
  size_t live = 0;
  for (size_t place = 0; place < kPlaces; ++place) {
    if (!Has(place)) continue;
    const std::string_view value = IsApart(place) ? "" : Value(place);
    const size_t header = kPlaces * spans_[place].size + place;
    const size_t shared = SharedBytes(last, value);
    for (const size_t byte : {header >> 8, header, shared}) *end++ = static_cast<char>(byte);
    end = std::copy(value.begin() + shared, value.end(), end);
    if (!IsApart(place)) last = value;
    live += value.size();
  }
  std::string bytes(stored.data(), end);
  if (values_.size() > 2 * live + kLargest) {
    Decode(bytes);
    values_.shrink_to_fit();
  }
  return bytes;
}

void Page::Set(size_t place, std::string_view value) {
  spans_[place] = {static_cast<uint32_t>(values_.size()), static_cast<uint32_t>(value.size())};
  values_ += value;
}

}  // namespace weir::core
