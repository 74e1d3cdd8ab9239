#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::core {

// The values of up to 128 neighbouring rows, which the disk holds as one.
//
// For each place in use it holds two bytes, big-endian, of 128 * size + place; a byte that says how
// many of the value's first bytes are those of the value before; and the rest of the value. Records
// that are made together differ only at their ends, so they take a few bytes each.
class Page {
 public:
  static constexpr size_t kPlaces = 128;
  // A larger value stands apart, so that its neighbours never rewrite it. Its size reads 511.
  static constexpr size_t kLargest = 384;

  void Decode(std::string_view stored);
  // Empty if no place is in use.
  std::string Encode();

  bool Has(size_t place) const { return spans_[place].size != kUnused; }
  bool IsApart(size_t place) const { return spans_[place].size == kApart; }
  // Of a place that is in use and not apart. It lasts until the page next changes.
  std::string_view Value(size_t place) const {
    return {values_.data() + spans_[place].start, spans_[place].size};
  }

  void Set(size_t place, std::string_view value);
  void SetApart(size_t place) { spans_[place].size = kApart; }
  void Erase(size_t place) { spans_[place].size = kUnused; }

 private:
  static constexpr uint32_t kApart = 511;
  static constexpr uint32_t kUnused = UINT32_MAX;

  struct Span {
    uint32_t start = 0;
    uint32_t size = kUnused;
  };

  std::array<Span, kPlaces> spans_;
  std::string values_;  // With those that have since been replaced.
};

}  // namespace weir::core
