#include "common/job_log.h"

#include "common/limits.h"
#include "common/text.h"

namespace weir {

void Append(v1::JobLog& log, const v1::JobLog& more) {
  if (more.has_progress()) {
    v1::Progress& progress = *log.mutable_progress();
    progress.set_done(more.progress().done());
    progress.set_total(more.progress().total());
    progress.set_message(Shorten(more.progress().message(), kMaxProgressBytes));
  }
  std::string& text = *log.mutable_text();
  size_t cut = more.offset() > 0 ? text.size() : 0;
  text += more.text();
  if (text.size() - cut > kMaxLogBytes) {
    // From the start of a line, or if the last is too long for that, of a character.
    cut = text.size() - kMaxLogBytes;
    if (const size_t end = text.find('\n', cut - 1); end < text.size() - 1) cut = end + 1;
    while (cut < text.size() && (text[cut] & 0xc0) == 0x80) ++cut;
  }
  if (cut > 0) text.substr(cut).swap(text);  // Erasing would keep the memory.
  log.set_offset(log.offset() + more.offset() + cut);
}

}  // namespace weir
