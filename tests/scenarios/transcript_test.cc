// Runs every *.txt in this folder, and the recipes in the docs, as one test each.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>

#include "absl/strings/ascii.h"
#include "tests/scenarios/story.h"

namespace weir::testing {
namespace {

namespace fs = std::filesystem;

constexpr size_t kWidestAligned = 44;

struct Line {
  int number = 0;
  std::string text;
};

bool IsRewriting() { return std::getenv("WEIR_REWRITE") != nullptr; }
bool IsCommand(const Line& line) { return !line.text.empty() && line.text[0] != '#'; }

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}
std::string CommandOf(const Line& line) {
  return Trimmed(line.text.substr(0, line.text.find("=>")));
}
std::string ExpectedOf(const Line& line) {
  const size_t arrow = line.text.find("=>");
  return arrow == std::string::npos ? "" : Trimmed(line.text.substr(arrow + 2));
}

// Stops at the first difference, since what follows from it is noise. When rewriting, it goes on.
void Play(const fs::path& file, const std::string& yaml, std::span<Line> lines) {
  size_t width = 0;
  for (const Line& line : lines) {
    const size_t size = CommandOf(line).size();
    const bool has_arrow = IsCommand(line) && line.text.find("=>") != std::string::npos;
    if (has_arrow && size <= kWidestAligned) width = std::max(width, size);
  }
  Story story(yaml);
  for (Line& line : lines) {
    if (!IsCommand(line)) continue;
    const std::string command = CommandOf(line);
    std::string actual;
    try {
      actual = story.Run(command);
    } catch (const std::exception& error) {
      ADD_FAILURE_AT(file.c_str(), line.number) << command << "\n  cannot run: " << error.what();
      return;
    }
    if (actual != ExpectedOf(line)) {
      ADD_FAILURE_AT(file.c_str(), line.number)
          << command << "\n  expected: " << ExpectedOf(line) << "\n    actual: " << actual;
      if (!IsRewriting()) return;
    }
    if (actual.empty() && line.text == command) continue;
    line.text = Trimmed(fmt::format("{:{}} => {}", command, width, actual));
  }
}

// A line of "---" starts a new story, on an empty disk.
void PlayTranscript(const fs::path& file, std::span<Line> lines) {
  while (!lines.empty()) {
    const auto end = std::ranges::find(lines, "---", &Line::text);
    Play(file, "", {lines.begin(), end});
    lines = {end == lines.end() ? end : end + 1, lines.end()};
  }
}

// Each `transcript` block runs under the `yaml` block before it.
void PlayPage(const fs::path& file, std::span<Line> lines) {
  std::string yaml;
  int recipes = 0;
  for (auto fence = lines.begin(); fence != lines.end(); ++fence) {
    if (fence->text != "```yaml" && fence->text != "```transcript") continue;
    const std::span block(fence + 1, std::ranges::find(fence, lines.end(), "```", &Line::text));
    if (fence->text == "```yaml") {
      yaml.clear();
      for (const Line& line : block) yaml += line.text + "\n";
    } else {
      Play(file, yaml, block);
      ++recipes;
    }
  }
  EXPECT_GT(recipes, 0) << file << " has no recipes";
}

std::vector<std::string> Files() {
  std::vector<std::string> files = {"docs/dedup.md"};
  for (const auto& entry : fs::directory_iterator(WEIR_SOURCE_DIR "/tests/scenarios")) {
    const fs::path name = entry.path().filename();
    if (name.extension() == ".txt" && name != "CMakeLists.txt")
      files.push_back("tests/scenarios" / name);
  }
  std::ranges::sort(files);
  return files;
}

class Transcript : public ::testing::TestWithParam<std::string> {};

TEST_P(Transcript, Holds) {
  const fs::path file = fs::path(WEIR_SOURCE_DIR) / GetParam();
  std::vector<Line> lines;
  std::ifstream in(file);
  for (Line line{.number = 1}; std::getline(in, line.text); ++line.number) lines.push_back(line);
  ASSERT_FALSE(lines.empty()) << "cannot read " << file;
  file.extension() == ".md" ? PlayPage(file, lines) : PlayTranscript(file, lines);
  if (!IsRewriting()) return;
  std::ofstream out(file);
  for (const Line& line : lines) out << line.text << '\n';
}

INSTANTIATE_TEST_SUITE_P(, Transcript, ::testing::ValuesIn(Files()),
                         [](const auto& file) { return fs::path(file.param).stem().string(); });

}  // namespace
}  // namespace weir::testing
