#include "worker/ingest/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/data_folder.h"

namespace weir {
namespace {

using Parts = std::vector<std::string>;

Parts Split(const std::string& path) { return absl::StrSplit(path, '/', absl::SkipEmpty()); }

Parts Compile(const std::string& text) {
  Parts glob = Split(text);
  const bool anchored = glob.size() > 1 || text.starts_with('/');
  std::erase(glob, ".");
  if (!anchored) glob.insert(glob.begin(), "**");
  return glob;
}

// Whether the glob matches the path or a folder above it.
bool Matches(const Parts& glob, const Parts& path) {
  std::vector<bool> reached(path.size() + 1);  // By how many names the glob so far has used.
  reached[0] = true;
  for (const std::string& part : glob) {
    std::vector<bool> next(reached.size());
    for (size_t used = 0; used < next.size(); ++used) {
      next[used] = part == "**" ? reached[used] || (used > 0 && next[used - 1])
                                : used > 0 && reached[used - 1] &&
                                      fnmatch(part.c_str(), path[used - 1].c_str(), 0) == 0;
    }
    reached = std::move(next);
  }
  return std::find(reached.begin(), reached.end(), true) != reached.end();
}

bool MatchesAny(const std::vector<Parts>& globs, const std::string& path) {
  if (globs.empty()) return false;
  const Parts names = Split(path);
  return std::ranges::any_of(globs, [&](const Parts& glob) { return Matches(glob, names); });
}

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Dot names cover vim's, rsync's and Syncthing's. The rest are backups, downloads and Office's
// locks.
bool IsTemporary(std::string_view name) {
  constexpr std::array<std::string_view, 8> kEndings = {
      "~", ".swp", ".tmp", ".part", ".partial", ".filepart", ".crdownload", "___jb_tmp___"};
  return name.starts_with("~$") || (name.starts_with('#') && name.ends_with('#')) ||
         std::ranges::any_of(kEndings,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

// What file systems, NASes and desktops keep beside users' files: thumbnails, bins and snapshots.
bool IsLitter(std::string_view name) {
  constexpr std::array<std::string_view, 17> kNames = {"lost+found",
                                                       "@eadir",
                                                       "@tmp",
                                                       "#recycle",
                                                       "#snapshot",
                                                       "@recycle",
                                                       "@recently-snapshot",
                                                       "~snapshot",
                                                       "$recycle.bin",
                                                       "system volume information",
                                                       "thumbs.db",
                                                       "ehthumbs.db",
                                                       "desktop.ini",
                                                       "__macosx",
                                                       "icon\r",
                                                       "network trash folder",
                                                       "temporary items"};
  return name.ends_with(":Zone.Identifier") ||
         std::ranges::count(kNames, absl::AsciiStrToLower(std::string(name))) > 0;
}

}  // namespace

Selection::Selection(const std::vector<std::string>& include,
                     const std::vector<std::string>& exclude, bool default_excludes)
    : default_excludes_(default_excludes) {
  std::ranges::transform(include, std::back_inserter(include_), Compile);
  std::ranges::transform(exclude, std::back_inserter(exclude_), Compile);
}

bool Selection::Enters(const std::string& folder) const {
  const std::string_view name = NameOf(folder);
  return name != kStoreFolder &&
         !(default_excludes_ && (name.starts_with('.') || IsLitter(name))) &&
         !MatchesAny(exclude_, folder);
}

bool Selection::Takes(const std::string& file) const {
  return Enters(file) && !(default_excludes_ && IsTemporary(NameOf(file))) &&
         (include_.empty() || MatchesAny(include_, file));
}

}  // namespace weir
