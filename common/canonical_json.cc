#include "common/canonical_json.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

// The parser refuses numbers that overflow its float type, so it gets the widest. Only their text
// is used.
using Json =
    nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, long double>;

// Plain digits near 1 and scientific notation far from it, as JavaScript prints, but never rounded.
absl::StatusOr<std::string> CanonicalNumber(const std::string& text) {
  const bool negative = text[0] == '-';
  const size_t e = std::min(text.find_first_of("eE"), text.size());
  std::string digits = text.substr(negative ? 1 : 0, e - (negative ? 1 : 0));
  const size_t dot = std::min(digits.find_first_not_of("0123456789"), digits.size());
  digits.erase(dot, 1);
  const size_t first = digits.find_first_not_of('0');
  if (first == std::string::npos) return "0";
  digits = digits.substr(first, digits.find_last_not_of('0') + 1 - first);

  int32_t exponent = 0;
  if (e < text.size() && !absl::SimpleAtoi(text.substr(e + 1), &exponent)) {
    return Invalid("the exponent of {} does not fit in 32 bits", Quote(text));
  }
  // How many of the digits stand before the decimal point.
  const int64_t point = static_cast<int64_t>(dot) - static_cast<int64_t>(first) + exponent;
  if (point > 21 || point <= -6) {
    if (digits.size() > 1) digits.insert(1, ".");
    digits += fmt::format("e{:+}", point - 1);
  } else if (point <= 0) {
    digits.insert(0, "0." + std::string(-point, '0'));
  } else if (point < std::ssize(digits)) {
    digits.insert(point, ".");
  } else {
    digits.resize(point, '0');
  }
  return negative ? "-" + digits : digits;
}

// Writes values as they are parsed, and reorders an object's members when it closes.
class Canonicalizer final : public Json::json_sax_t {
 public:
  explicit Canonicalizer(std::span<JsonField> fields) : fields_(fields) {}

  absl::StatusOr<std::string> Run(std::string_view json) {
    out_.reserve(json.size());
    has_escapes_ = json.find('\\') != std::string_view::npos;
    if (!Json::sax_parse(json, this)) return error_;
    return std::move(out_);
  }

  bool null() override { return Value("null"); }
  bool boolean(bool value) override { return Value(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Number(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Number(std::to_string(value)); }
  bool number_float(long double /*rounded*/, const std::string& text) override {
    const absl::StatusOr<std::string> number = CanonicalNumber(text);
    return number.ok() ? Number(*number) : Fail(number.status());
  }
  bool string(std::string& value) override {
    Offer(value);
    Value("");
    AppendString(value);
    return true;
  }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  bool start_array(size_t /*size*/) override { return Open("["); }
  bool end_array() override { return Close(']'); }
  bool start_object(size_t /*size*/) override { return Open("{"); }

  bool key(std::string& name) override {
    if (members_.size() > open_.back()) members_.back().end = out_.size();
    Value("");
    const size_t begin = out_.size();
    AppendString(name);
    out_ += ':';
    members_.push_back({std::move(name), begin, 0});
    for (JsonField& field : fields_) field.found = field.found || IsAt(field.path);
    return true;
  }

  bool end_object() override {
    auto* const first = members_.begin() + static_cast<ptrdiff_t>(open_.back());
    if (members_.end() - first > 1) {
      members_.back().end = out_.size();
      const size_t begin = first->begin;
      std::ranges::sort(first, members_.end(), {}, &Member::name);
      const auto* repeated = std::ranges::adjacent_find(first, members_.end(), {}, &Member::name);
      if (repeated != members_.end()) {
        return Fail(Invalid("the object key {} is repeated", Quote(repeated->name)));
      }
      const std::string unsorted = out_.substr(begin);
      out_.resize(begin);
      for (const Member* member = first; member != members_.end(); ++member) {
        Value(
            std::string_view(unsorted).substr(member->begin - begin, member->end - member->begin));
      }
    }
    members_.erase(first, members_.end());
    return Close('}');
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();  // "[json.exception...] parse error at ..."
    return Fail(Invalid("invalid JSON: {}", Escape(Shorten(what.substr(what.find(' ') + 1), 240))));
  }

 private:
  struct Member {
    std::string name;
    size_t begin;
    size_t end;
  };

  // Whether the value being read is the one that `path` names.
  bool IsAt(std::string_view path) const {
    size_t end = members_.size();
    for (size_t level = open_.size(); level-- > 0; end = open_[level]) {
      const size_t dot = path.rfind('.');
      const bool outermost = dot == std::string_view::npos;
      const bool in_array = end == open_[level];
      if (in_array || members_[end - 1].name != path.substr(dot + 1)) return false;
      if (outermost) return level == 0;
      path = path.substr(0, dot);
    }
    return false;
  }

  void Offer(const std::string& text) {
    for (JsonField& field : fields_) {
      if (IsAt(field.path)) field.text = text;
    }
  }

  bool Number(const std::string& text) {
    Offer(text);
    return Value(text);
  }

  void AppendString(const std::string& text) {
    const auto special = [](unsigned char c) { return c < 0x20 || c == '"' || c == '\\'; };
    if (has_escapes_ && std::ranges::any_of(text, special)) {
      out_ += Json(text).dump();
    } else {
      out_.append(1, '"').append(text).append(1, '"');
    }
  }

  bool Value(std::string_view text) {
    if (!out_.empty() && out_.back() != '[' && out_.back() != '{' && out_.back() != ':')
      out_ += ',';
    out_ += text;
    return true;
  }

  bool Open(std::string_view bracket) {
    if (open_.size() == kMaxJsonDepth) {
      return Fail(Invalid("JSON is nested more than {} deep", kMaxJsonDepth));
    }
    open_.push_back(members_.size());
    return Value(bracket);
  }

  bool Close(char bracket) {
    open_.pop_back();
    out_ += bracket;
    return true;
  }

  bool Fail(absl::Status error) {
    error_ = std::move(error);
    return false;
  }

  std::span<JsonField> fields_;
  bool has_escapes_ = false;
  std::string out_;
  absl::InlinedVector<Member, 16> members_;  // Of all the open objects.
  absl::InlinedVector<size_t, 8> open_;      // For each open container, where its members start.
  absl::Status error_;
};

}  // namespace

absl::StatusOr<std::string> CanonicalJson(std::string_view json, std::span<JsonField> fields) {
  // The parser takes a NUL for the end, and would ignore what follows.
  if (const size_t nul = json.find('\0'); nul != std::string_view::npos) {
    return Invalid("invalid JSON: byte {} is NUL", nul + 1);
  }
  return Canonicalizer(fields).Run(json);
}

}  // namespace weir
