#include <csignal>

#include "absl/strings/str_split.h"
#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"

namespace weir::test {
namespace {

class Terminal : public EndToEnd {
 protected:
  void SetUp() override {
    fleet.StartCoordinator();
    fleet.Submit("t", "\x1b[2J" + std::string(200, 'k'));
  }

  Process& OnTerminal(const std::string& command) {
    return fleet.StartScript("exec script -qec 'stty cols 50 rows 12; " + command + "' /dev/null");
  }

  std::string Shown(const std::string& command) {
    Process& process = OnTerminal(command);
    EXPECT_EQ(process.Wait(), 0);
    return process.out();
  }
};

TEST_F(Terminal, TablesAndSentencesFitAndUsersTextIsEscaped) {
  const std::string shown = Shown("export NO_COLOR=1; weir list; weir stats; weir get 1");
  EXPECT_THAT(shown, HasSubstr("\\x1b[2J"));
  EXPECT_THAT(shown, Not(HasSubstr("\x1b")));
  for (const auto line : absl::StrSplit(shown, "\r\n")) {
    EXPECT_LE(std::ranges::count_if(line, [](char c) { return (c & 0xc0) != 0x80; }), 50) << line;
  }
}

TEST_F(Terminal, OnlyATerminalGetsColour) {
  EXPECT_THAT(Shown("weir stats"), HasSubstr("\x1b[31mNo worker serves type t"));
  EXPECT_THAT(fleet.Weir({"stats"}).out, Not(HasSubstr("\x1b")));
}

TEST_F(Terminal, TheLiveViewFollowsChangesAndOutlastsARestart) {
  Process& view = OnTerminal("weir stats --watch");
  view.Await("more lines");
  fleet.coordinator().Signal(SIGKILL);
  view.Await("cannot reach the coordinator");
  fleet.StartCoordinator("pools: {added: 1}");
  view.Await("added");
}

TEST_F(Terminal, AClosedPipeIsQuiet) {
  for (const std::string before : {"", "trap '' PIPE; "}) {
    Process& script = fleet.StartScript(before + "weir stats --watch | head -c 1");
    EXPECT_EQ(script.Wait(), 0);
    EXPECT_EQ(script.err(), "");
  }
}

TEST_F(Terminal, DevPrintsTheDashboardsAddress) {
  const std::string url = fleet
                              .Start({"dev", "--data", fleet.Path("dev"), "--listen", "127.0.0.1:0",
                                      "--http", "127.0.0.1:0"})
                              .Await("the dashboard is at ");
  EXPECT_THAT(Curl(url).body, HasSubstr("<title>"));
}

TEST_F(Terminal, AWorkersCommandCannotPromptOnIt) {
  OnTerminal(R"(weir worker --type t -- sh -c "read word </dev/tty || exit 65")");
  EXPECT_THAT(fleet.Finished(1).errors().at(0).error(), HasSubstr("/dev/tty"));
}

}  // namespace
}  // namespace weir::test
