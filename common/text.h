// Making users' bytes safe to carry in a proto string and to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

bool IsUtf8(std::string_view bytes);

// The size of `bytes` without any unfinished UTF-8 character at their end.
size_t WholeCharacterBytes(std::string_view bytes);

// Replaces what is not UTF-8 with U+FFFD. One such byte in a proto string fails the whole message.
std::string ToUtf8(std::string_view bytes);

// Valid UTF-8 on one line, with control characters spelled out, so that it cannot drive a terminal.
std::string Escape(std::string_view bytes);

// Valid UTF-8 of at most `max_bytes`, ending in "..." if it was cut.
std::string Shorten(std::string_view bytes, size_t max_bytes);
// The same, but it keeps both ends.
std::string ShortenMiddle(std::string_view bytes, size_t max_bytes);

// An error's last line that is not indented. Some languages put the cause after a stack trace, and
// some before, but all indent the trace.
std::string CauseIn(std::string_view error);

// Masked, escaped, shortened and in double quotes, for use in a message.
std::string Quote(std::string_view bytes);

// ` (did you mean "gpu"?)` if one of `known` is close to `word`, and otherwise empty.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& known);

// "1 job", "2 jobs".
std::string Count(size_t count, std::string_view noun);

// "1.5 GiB".
std::string SizeText(uint64_t bytes);

// An enum value's name as prose: "TIMED_OUT" becomes "timed out".
std::string Prose(std::string_view enum_name);

// In any case of ASCII letters.
bool ContainsAnyCase(std::string_view text, std::string_view part);

// Drops the byte-order mark that some editors put at the start of a file.
std::string_view WithoutBom(std::string_view text);
// Turns CRLF and a lone CR into LF.
std::string WithPlainLineEnds(std::string_view text);

}  // namespace weir
