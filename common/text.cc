#include "common/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/secrets.h"

namespace weir {
namespace {

bool IsAscii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; });
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t substituted =
          diagonal + (absl::ascii_tolower(letter) == absl::ascii_tolower(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({substituted, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

bool IsUtf8(std::string_view bytes) { return IsAscii(bytes) || ToUtf8(bytes) == bytes; }

size_t WholeCharacterBytes(std::string_view bytes) {
  for (size_t tail = 1; tail <= std::min<size_t>(bytes.size(), 3); ++tail) {
    // A character's first byte gives its length in this way, and each later byte gives 1.
    const size_t length = std::countl_one(static_cast<uint8_t>(bytes[bytes.size() - tail]));
    if (length != 1) return bytes.size() - (length > tail ? tail : 0);
  }
  return bytes.size();
}

std::string ToUtf8(std::string_view bytes) {
  using Json = nlohmann::ordered_json;
  if (IsAscii(bytes)) return std::string(bytes);
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string Escape(std::string_view bytes) {
  const std::string text = ToUtf8(bytes);
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    if (c == '\n') {
      escaped += "\\n";
    } else if (c < 0x20 || c == 0x7f) {
      escaped += fmt::format("\\x{:02x}", c);
    } else if (c == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0) {  // C1 controls.
      escaped += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++i]));
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

std::string Shorten(std::string_view bytes, size_t max_bytes) {
  std::string text = ToUtf8(bytes.substr(0, max_bytes + 1));
  if (text.size() <= max_bytes) return text;
  size_t end = max_bytes - 3;
  while ((text[end] & 0xc0) == 0x80) --end;
  text.resize(end);
  return text + "...";
}

std::string ShortenMiddle(std::string_view bytes, size_t max_bytes) {
  std::string text = ToUtf8(bytes);
  if (text.size() <= max_bytes) return text;
  size_t tail = text.size() - max_bytes * 2 / 3;
  while ((text[tail] & 0xc0) == 0x80) ++tail;
  return Shorten(text, max_bytes / 3) + text.substr(tail);
}

std::string CauseIn(std::string_view error) {
  std::string cause;
  const std::string text = WithPlainLineEnds(error);
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const bool says_something =
        std::ranges::any_of(line, absl::ascii_isalnum) || !IsAscii({line.data(), line.size()});
    if (cause.empty() || (says_something && !absl::ascii_isspace(line[0])))
      cause = std::string(line);
  }
  return cause;
}

std::string Quote(std::string_view bytes) {
  return fmt::format("\"{}\"", Escape(MaskedStart(bytes, 200)));
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& known) {
  std::pair<size_t, std::string_view> best(std::min<size_t>(3, word.size() / 2 + 1), "");
  for (const std::string& candidate : known) {
    best = std::min(best, {EditDistance(word.substr(0, 200), candidate), candidate});
  }
  return best.second.empty() ? "" : fmt::format(" (did you mean {}?)", Quote(best.second));
}

std::string Count(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string SizeText(uint64_t bytes) {
  if (bytes < 1024) return Count(bytes, "byte");
  const int power = (std::bit_width(bytes) - 1) / 10;
  return fmt::format("{:.1f} {}iB", std::ldexp(bytes, -10 * power), "KMGTPE"[power - 1]);
}

std::string Prose(std::string_view enum_name) {
  std::string prose = absl::AsciiStrToLower(std::string(enum_name));
  std::ranges::replace(prose, '_', ' ');
  return prose;
}

std::string WithPlainLineEnds(std::string_view text) {
  return absl::StrReplaceAll({text.data(), text.size()}, {{"\r\n", "\n"}, {"\r", "\n"}});
}

bool ContainsAnyCase(std::string_view text, std::string_view part) {
  const auto lower = [](std::string_view each) { return absl::AsciiStrToLower(std::string(each)); };
  const std::string whole = lower(text);
  const std::string wanted = lower(part);
  return memmem(whole.data(), whole.size(), wanted.data(), wanted.size()) != nullptr;  // Linear.
}

std::string_view WithoutBom(std::string_view text) {
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

}  // namespace weir
