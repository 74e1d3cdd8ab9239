#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tests/scenarios/render.h"
#include "tests/scenarios/rig.h"
#include "tests/scenarios/words.h"
#include "weir/store/records.pb.h"

namespace weir::testing {

// Carries out the commands of one transcript. README.md lists them.
class Story {
 public:
  // `yaml` is the config. If it is empty, the transcript's commands make one.
  explicit Story(std::string yaml);

  // Returns all that came of the command. Throws std::runtime_error if it makes no sense.
  std::string Run(std::string_view command);

 private:
  // Each Run... returns whether the verb is one of its own.
  bool RunConfig(const std::string& verb, Words& words);
  bool RunMachine(const std::string& verb, Words& words);
  std::string Yaml() const;
  std::vector<std::string> OwnTypes();
  void PowerOn(Duration loading = {});
  core::CallId Caller(const std::string& name);

  // In story_clients.cc.
  bool RunClient(const std::string& verb, Words& words);
  void Submit(std::string_view arguments);
  std::vector<v1::JobSpec> ReadJobs(Words& words);
  void List(Words& words);

  // In story_workers.cc.
  bool RunWorker(const std::string& verb, Words& words);
  bool RunAck(const std::string& verb, Words& words);
  void Connect(Words& words, bool holder);
  void Loaded(Agent& agent, Words& words);
  void Work(uint64_t count);
  // The connected worker that is called `who` or holds that job, and its newest such token.
  std::pair<Agent*, uint64_t> Sender(const std::string& who);

  // In story_admin.cc.
  bool RunAdmin(const std::string& verb, Words& words);
  void Declare(std::string_view arguments);
  void Stats(const std::string& name);

  // In story_pipelines.cc.
  bool RunPipeline(const std::string& verb, Words& words);
  bool RunSchedule(const std::string& verb, Words& words);

  // In story_signals.cc.
  bool RunSignals(const std::string& verb, Words& words);

  // In story_blobs.cc.
  bool RunBlobs(const std::string& verb, Words& words);
  // As `upload NAME` gives it.
  static v1::Blob BlobNamed(const std::string& name);

  // In story_teams.cc.
  bool RunTeams(const std::string& verb, Words& words);
  void Watch(Words& words);
  static v1::Filter ReadFilter(Words& words);

  // Starts the coordinator for the first command that needs it.
  Rig& rig();
  // Says the error if there is one, and otherwise passes the response on.
  template <typename Response, typename Show>
  void Ask(Request request, Show show);
  void Say(const Events& events) { reply_.insert(reply_.end(), events.begin(), events.end()); }

  std::string yaml_;
  std::string settings_;
  std::map<std::string, std::map<std::string, std::string>> sections_;
  Rig rig_;
  bool started_ = false;
  std::map<core::CallId, std::string> callers_;
  std::string start_token_;  // Of the last count.
  std::map<std::string, std::string> cursors_;
  std::map<std::string, std::string> url_tokens_;
  std::string delete_token_;       // Of the last page of a deletion.
  store::BlobRecords dead_blobs_;  // As the sweeper last heard.
  Events reply_;
  Events events_;
};

template <typename Response, typename Show>
void Story::Ask(Request request, Show show) {
  const absl::StatusOr<Response> response = rig().Ask<Response>(std::move(request));
  response.ok() ? show(*response) : Say({Render(response.status())});
}

}  // namespace weir::testing
