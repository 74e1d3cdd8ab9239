// Pipelines whose code is a service behind `weir worker --post`.
#include <functional>
#include <future>
#include <mutex>
#include <nlohmann/json.hpp>

#include "common/limits.h"
#include "tests/e2e/curl.h"
#include "tests/e2e/e2e.h"
#include "tests/harness/web.h"

namespace weir::test {
namespace {

using nlohmann::json;

constexpr const char* kOneReply = "application/vnd.weir+json";
constexpr const char* kReplyLines = "application/vnd.weir+ndjson";

class Services : public EndToEnd {
 protected:
  // It answers each request with the next of `answers`, which are lines.
  void Serve(const std::string& type, std::vector<std::string> answers, const Words& flags = {}) {
    web->Post("/" + type, [this, answers = std::move(answers)](const httplib::Request& request,
                                                               httplib::Response& response) {
      const std::lock_guard lock(mutex_);
      response.set_content(answers.at(requests_.size()), kReplyLines);
      response.set_header("Connection", "close");  // Or the server takes seconds to stop.
      requests_.push_back(request);
    });
    fleet.StartWorker(type, {}, Words{"--post", web.Url("/" + type)} + flags);
  }

  httplib::Request Posted(size_t index) {
    Eventually("the request", [&] {
      const std::lock_guard lock(mutex_);
      return requests_.size() > index;
    });
    const std::lock_guard lock(mutex_);
    return requests_[index];
  }

  json Resumed(size_t index) {
    EXPECT_EQ(Posted(index).get_header_value("content-type"), kOneReply);
    return json::parse(Posted(index).body);
  }

 private:
  std::mutex mutex_;
  std::vector<httplib::Request> requests_;

 protected:
  Web web;
};

TEST_F(Services, ArePostedTheirCheckpointOutcomesAndSignal) {
  fleet.StartCoordinator();
  fleet.StartWorker("leaf", {"sh", "-c", R"(x=$(cat); test "$x" != 0 || exit 65; printf "$x")"});
  const std::string large(kMaxResultBytes + 1, 'x');
  Serve("top", {json{{"spawn", {{"jobs", {{{"type", "leaf"}, {"json", "0"}}}}}}}.dump() + "\n" +
                    json{{"checkpoint", large},
                         {"spawn", {{"jobs", {{{"type", "leaf"}, {"raw", "/w=="}}}}}}}
                        .dump(),
                R"({"sleep": "0.001s", "checkpoint": "slept"})",
                R"({"wait_for_signal": "never", "timeout": "0.001s"})",
                R"({"wait_for_signal": "callback"})", R"({"result": "done"})"});
  ASSERT_EQ(fleet.Weir({"submit", "top", "[1]", "--key", "k"}).code, 0);
  EXPECT_EQ(Posted(0).body, "[1]");

  const json children = Resumed(1);
  EXPECT_EQ(children["key"], "k");
  EXPECT_EQ(children["payload"], "[1]");
  EXPECT_TRUE(children["checkpoint"] == large);
  ASSERT_EQ(children["outcomes"].size(), 2);
  EXPECT_EQ(children["outcomes"][0]["state"], "FAILED");
  EXPECT_EQ(children["outcomes"][0]["error"], "exit status 65");
  EXPECT_EQ(children["outcomes"][1]["raw_result"], "/w==");
  EXPECT_EQ(Resumed(2)["checkpoint"], "slept");
  EXPECT_EQ(Resumed(3)["signal"], "never");
  EXPECT_EQ(Resumed(3)["timed_out"], true);

  Curl(Posted(0).get_header_value("weir-callback-url"), {"--data", "a \"b\"\n"});
  EXPECT_EQ(Resumed(4)["timed_out"], false);
  EXPECT_EQ(Resumed(4)["outcomes"][0]["result"], "a \"b\"\n");
  EXPECT_EQ(fleet.Finished(1).result(), "done");
}

TEST_F(Services, StreamOutputWhileTheyAnswer) {
  fleet.StartCoordinator();
  std::promise<void> seen;
  web->Post("/", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_chunked_content_provider(
        "Application/Vnd.Weir+NDJSON; charset=utf-8", [&](size_t, httplib::DataSink& sink) {
          sink.os << "\xEF\xBB\xBF{\"emit\": \"one\\n\", \"log\": \"asked\"}\r\n\r\n{\"em";
          seen.get_future().wait_for(std::chrono::seconds(30));
          sink.os << "it\": \"two\"}\r\n{\"result\": \"\"}";
          sink.done();
          return true;
        });
  });
  fleet.StartWorker("t", {}, {"--post", web.Url("/")});
  fleet.Submit("t", "k");
  Eventually("the first chunk", [&] { return fleet.Weir({"output", "1"}).out == "one\n"; });
  EXPECT_EQ(Must(fleet.client().Get(1)).state(), v1::Job::RUNNING);
  seen.set_value();
  EXPECT_EQ(fleet.Weir({"output", "1", "--follow"}).out, "one\ntwo");
  EXPECT_THAT(fleet.Weir({"logs", "1"}).out, HasSubstr("asked"));
}

TEST_F(Services, AreRetriedFromTheirCheckpointWithoutTheFile) {
  fleet.StartCoordinator("types: {ingest: {backoff: {initial: 1ms}}}");
  Serve("ingest", {"{\"checkpoint\": \"page 2\"}\n{\"error\": \"jammed\"}", R"({"result": "ok"})"});
  fleet.Write("docs/a", "content");
  EXPECT_EQ(fleet.Weir({"watch", fleet.Path("docs"), "--once", "--settle", "0s"}).code, 0);
  EXPECT_EQ(Posted(0).body, "content");
  EXPECT_EQ(Resumed(1)["checkpoint"], "page 2");
  EXPECT_EQ(Posted(1).get_header_value("weir-attempt"), "2");
  EXPECT_EQ(Posted(1).get_header_value("weir-path"), "a");
}

TEST_F(Services, AreToldWhatIsWrongWithAnAnswer) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "has no result"},
      {R"({"emit": "a"})", "has no result"},
      {R"({"reject": "too long"})", "too long"},
      {"{}\n{\"children\": []}", "line 2 of the service's answer: not a ServiceReply: children"},
      {R"({"result": "a", "timeout": "1s"})", "timeout: it goes with spawn"},
      {"{\"result\": \"a\"}\n{\"emit\": \"b\"}", "after the ending"},
      {"{\"spawn\": {}}\n{\"result\": \"a\"}", "can't end in another way"},
      {"{\"spawn\": {}}\n{\"checkpoint\": \"a\"}", "on a line that has spawn"},
      {R"({"wait_for_signal": ""})", "needs a name"},
      {R"({"sleep": "-1s"})", "can't be negative"},
      {R"({"emit_json": "{"})", "output"},
      {R"({"spawn": {"jobs": [{"type": "no type"}]}})", "child 0"}};
  std::vector<std::string> answers;
  answers.reserve(cases.size());
  for (const auto& [answer, error] : cases) answers.push_back(answer);
  fleet.StartCoordinator("types: {t: {max_attempts: 1, on_duplicate: allow}}");
  Serve("t", answers);
  for (const auto& [answer, error] : cases) {
    const v1::Job job = fleet.Finished(fleet.Submit("t", "k"));
    ASSERT_EQ(job.state(), v1::Job::FAILED) << answer;
    EXPECT_THAT(job.errors(0).error(), HasSubstr(error));
  }
}

}  // namespace
}  // namespace weir::test
