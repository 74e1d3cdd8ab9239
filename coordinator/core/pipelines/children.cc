#include "coordinator/core/pipelines/children.h"

#include <map>

#include "common/arena.h"
#include "common/settings.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/pipelines/resume.h"
#include "coordinator/core/pipelines/signals.h"
#include "coordinator/core/submitting/intake.h"
#include "coordinator/core/submitting/submit.h"

namespace weir::core {
namespace {

// What Prepare costs for a job, and again for each visit's worth of its bytes.
constexpr size_t kVisitsToPrepare = 4;

// Whether memory is full, and enough jobs are ahead of more children to keep their workers busy.
// Only jobs that can't be waiting for those children count, so some wait can always go on: those
// that need only a time, permits or a slot, and parents that are held one level further down.
bool MustWaitForMemory(const Context& c, const HeldWaits::Level& children) {
  if (!c.IsMemoryFull()) return false;
  const auto found = c.types.all().find(children.first);
  if (found == c.types.all().end()) return false;
  const Type& type = *found->second;
  const uint64_t ahead = type.Count(Stage::kScheduled) + type.Count(Stage::kGathering) +
                         type.Count(Stage::kReady) + c.waits.held.HeldAt(children);
  return ahead >= c.memory.floors.children;
}

// The oldest of some group that may go on, or 0.
uint64_t NextToRelease(const Context& c) {
  for (const auto& [level, group] : c.waits.held.groups()) {
    if (!group.parents.empty() && !MustWaitForMemory(c, level)) return *group.parents.begin();
  }
  return 0;
}

// Their parent has them from when they are staged.
void HoldPayloads(Context& c, uint64_t parent, const v1::Children& part) {
  for (const v1::JobSpec& child : part.jobs()) {
    if (child.has_blob()) c.blobs.Hold(parent, Blobs::Role::kOther, child.blob().id());
  }
}

// `worker` is the confinement of the worker that sent it.
absl::StatusOr<Submission> PrepareChild(const Context& c, const Job& job, const v1::JobSpec& parent,
                                        const v1::Confinement& worker, v1::JobSpec& spec) {
  if (parent.depth() + 1 >= kMaxDepth) {
    return Invalid("children: a pipeline has at most {} levels", kMaxDepth);
  }
  spec.set_parent(job.id());
  spec.set_depth(parent.depth() + 1);
  if (spec.tenant().empty() && !parent.tenant().empty()) spec.set_tenant(parent.tenant());
  if (spec.priority() == 0) spec.set_priority(job.progress().priority);
  if (spec.traceparent().empty() && !parent.traceparent().empty())
    spec.set_traceparent(parent.traceparent());
  spec.set_failure_of(parent.failure_of());
  spec.set_fresh_since(spec.fresh() ? 0 : parent.fresh_since());
  if (parent.fresh()) spec.set_fresh(true);
  WEIR_RETURN_IF_ERROR(
      Confine(parent.confinement(), spec, "the API key that submitted its parent"));
  WEIR_RETURN_IF_ERROR(CheckWithin(worker, spec, "the worker's API key"));
  return Prepare(spec, *c.config);
}

// After a small edit, the cache answers nearly all of a document's children, and storing their
// payloads would be most of what the job writes.
void DropCachedPayloads(Context& c, const Grant& grant, store::Part& part) {
  const Job& job = *c.jobs.Find(grant.FirstJobId());
  const v1::JobSpec parent = c.jobs.specs.Fields(job.id()).value();
  const v1::Confinement& worker = grant.worker()->connection().caller.confinement();
  Intake intake(c, c.config, {.on_demand = true, .parent = true, .key = &worker});
  for (int i = 0; i < part.jobs_size(); ++i) {
    // With a key of its own, its answer may depend on the children before it.
    if (const v1::JobSpec& given = part.jobs(i);
        !given.key().empty() || given.has_keeps() ||
        !ConfigOfType(*c.config, given.type()).has_cache_for()) {
      continue;
    }
    v1::JobSpec spec = part.jobs(i);
    c.budget.Visit(kVisitsToPrepare);
    c.budget.Copy(kVisitsToPrepare * spec.ByteSizeLong());
    const absl::StatusOr<Submission> child = PrepareChild(c, job, parent, worker, spec);
    if (const uint64_t id = child.ok() ? intake.TakeIfCached(*child) : 0) {
      part.mutable_cached()->Resize(part.jobs_size(), 0);
      part.set_cached(i, id);
      part.mutable_jobs(i)->Clear();
    }
  }
}

// Stores the children as the grant's next part.
void StagePart(Context& c, const Grant& grant, v1::Children& children) {
  store::Part part;
  part.mutable_jobs()->Swap(children.mutable_jobs());
  if (children.can_resend() && c.budget.Step()) DropCachedPayloads(c, grant, part);
  c.saved.AddPart(grant.token(), grant.saves().parts, part);
}

// Makes some of one wait's links.
class Linker {
 public:
  Linker(Context& context, Wait& wait)
      : c_(context), wait_(wait), parent_(*c_.jobs.Find(wait.job_id())) {}

  void Run() {
    const store::WaitRecord& record = wait_.record();
    if (record.linked() < record.made()) {
      RetrySome();
    } else if (!wait_.IsLinked()) {
      SpawnPart();
    }
    if (!blocked_.empty()) return FailUnrun(c_, parent_, v1::Attempt::BLOCKED, blocked_);
    if (!wait_.IsLinked()) return;
    ResumeIfDone(c_, wait_);
  }

 private:
  void SpawnPart() {
    google::protobuf::Arena arena;
    auto& part = NewOn<store::Part>(arena);
    const bool found = c_.waits.ReadPart(wait_, part);
    for (const v1::JobSpec& spec : part.jobs()) {
      if (HoldFor(spec.type())) return;
    }
    c_.waits.DeletePart(wait_);
    if (!found) {
      while (!wait_.IsLinked()) Refuse(absl::DataLossError("it was lost with a damaged store"));
      return;
    }
    const v1::JobSpec parent = c_.jobs.specs.Fields(parent_.id()).value();
    c_.budget.Visit(kVisitsToPrepare * part.jobs_size());
    c_.budget.Copy(kVisitsToPrepare * part.ByteSizeLong());
    Intake intake(c_, c_.config,
                  {.on_demand = true, .parent = true, .key = &wait_.record().confinement()});
    std::vector<absl::StatusOr<Submission>> children;
    std::map<size_t, store::Link> kept;
    children.reserve(part.jobs_size());
    part.mutable_cached()->Resize(part.jobs_size(), 0);
    const auto cached = [&](size_t position) { return part.cached(static_cast<int>(position)); };
    const v1::Confinement& worker = wait_.record().confinement();
    for (v1::JobSpec& spec : *part.mutable_jobs()) {
      if (cached(children.size()) != 0) {
        children.emplace_back();
      } else if (std::optional<store::Link> outcome = KeptOutcome(parent, spec)) {
        kept[children.size()] = *std::move(outcome);
        children.emplace_back();
      } else if (children.emplace_back(PrepareChild(c_, parent_, parent, worker, spec)).ok()) {
        c_.keys.Prefetch(children.back()->key);
      }
    }
    for (size_t i = 0; i < children.size(); ++i) {
      if (cached(i) != 0) {
        LinkCached(cached(i));
      } else {
        kept.contains(i) ? c_.waits.Keep(wait_, kept[i]) : Spawn(intake, children[i]);
      }
    }
  }

  // If the job has been removed since the child was staged, the outcome asks for the child again.
  void LinkCached(uint64_t id) {
    if (c_.jobs.Exists(id) && !c_.deletions.Has(id)) return Link(id);
    store::Link outcome;
    outcome.set_state(v1::Job::CANCELLED);
    outcome.set_error("its cached result was removed as the wait began");
    c_.waits.Link(wait_, outcome);
  }

  std::optional<store::Link> KeptOutcome(const v1::JobSpec& parent,
                                         const v1::JobSpec& child) const {
    if (!child.has_keeps() || child.keeps().wait() >= wait_.number()) return std::nullopt;
    const auto earlier = c_.waits.Read({parent_.id(), child.keeps().wait()});
    if (!earlier || child.keeps().position() >= earlier->made()) return std::nullopt;
    store::Link link = c_.waits.ReadLink(*earlier, child.keeps().position());
    if (link.state() != v1::Job::SUCCEEDED && link.state() != v1::Job::FAILED) return std::nullopt;
    const std::string& tenant = child.tenant().empty() ? parent.tenant() : child.tenant();
    if (link.revision() != c_.lanes.WantedRevision(child.type(), tenant, child.revision()))
      return std::nullopt;
    return link;
  }

  // Holds the wait if a child of this type must wait for memory. Returns whether it did.
  bool HoldFor(const std::string& type) {
    if (!c_.IsMemoryFull() || wait_.number() == 0) return false;
    if (!depth_) depth_ = c_.jobs.specs.Fields(parent_.id()).value().depth();
    const HeldWaits::Level children(type, *depth_ + 1);
    held_ = MustWaitForMemory(c_, children);
    if (held_) c_.waits.held.Add(parent_.id(), {parent_.type().name(), *depth_}, children);
    return held_;
  }

  void Spawn(Intake& intake, absl::StatusOr<Submission>& child) {
    if (child.ok() && IsKeyOfAncestor(child->key)) return;
    const auto earlier = [&](uint32_t position) {
      const store::WaitRecord& record = wait_.record();
      return position < record.linked() ? c_.waits.ReadLink(record, position).job_id() : 0;
    };
    v1::Answer answer;
    const absl::Status status = intake.Take(child, earlier, answer);
    status.ok() ? Link(answer.id()) : Refuse(status);
  }

  // Cycles would find it too late: under `replace` the child would supersede that job. If so, that
  // is the next link's outcome. The rest of the part still gets its links, so that a retry by hand
  // finds them in order.
  bool IsKeyOfAncestor(const Digest& key) {
    const Job* holder = c_.keys.Of(key).waiting;
    if (holder == nullptr || holder->stage() != Stage::kWaiting) return false;
    if (ancestors_.empty()) FindAncestors();
    const auto found = std::ranges::find(ancestors_, holder->id());
    if (found == ancestors_.end()) return false;
    std::vector<uint64_t> cycle(ancestors_.begin(), found + 1);
    std::reverse(cycle.begin() + 1, cycle.end());
    blocked_ = NameCycle(cycle);
    c_.waits.Link(wait_, RefusedChild(absl::FailedPreconditionError(blocked_), holder->id()));
    return true;
  }

  void FindAncestors() {
    for (uint64_t id = parent_.id();;) {
      ancestors_.push_back(id);
      id = c_.jobs.specs.Fields(id).value().parent();
      if (!c_.waits.IsWaitingFor(id, ancestors_.back())) return;
    }
  }

  void RetrySome() {
    const store::WaitRecord& record = wait_.record();
    do {
      const store::Link link = c_.waits.ReadLink(record, record.linked());
      if (link.state() == v1::Job::SUCCEEDED || (link.job_id() == 0 && wait_.number() > 0)) {
        c_.waits.Link(wait_, link);
      } else {
        Retry(link.job_id());
      }
    } while (record.linked() < record.made() && blocked_.empty() && !held_ && c_.budget.Step());
  }

  void Retry(uint64_t id) {
    const std::optional<FinishedJob> child = c_.jobs.Finished(id);
    const v1::Job::State state = child ? child->state() : v1::Job::STATE_UNSPECIFIED;
    if (state != v1::Job::FAILED && state != v1::Job::CANCELLED) return Link(id);
    const v1::JobSpec spec = c_.jobs.specs.Fields(id).value();
    // Another tenant's job, which it shares, is not its to retry.
    if (spec.tenant() != parent_.needs().TenantName() &&
        HasTenants(c_.jobs.specs.Fields(parent_.id()).value().confinement())) {
      return Link(id);
    }
    if (HoldFor(spec.type()) || IsKeyOfAncestor(DigestOfKey(KeyNameUnder(*c_.config, spec))))
      return;
    v1::Answer answer;
    const Sender sender{.on_demand = child->progress.on_demand, .parent = wait_.number() > 0};
    // If it can't be retried, its old outcome stands.
    Link(RetryJob(c_, id, answer, sender).ok() ? answer.id() : id);
  }

  void Link(uint64_t child) { c_.waits.Link(wait_, child); }
  void Refuse(const absl::Status& why) { c_.waits.Link(wait_, RefusedChild(why)); }

  Context& c_;
  Wait& wait_;
  Job& parent_;
  std::vector<uint64_t> ancestors_;  // From the parent up, as far as each waits for the one before.
  std::string blocked_;
  std::optional<uint32_t> depth_;  // The parent's.
  bool held_ = false;
};

}  // namespace

absl::StatusOr<v1::SaveResponse> SaveProgress(Context& c, const Caller& caller,
                                              v1::SaveRequest& request) {
  if (c.candidates.Unheard(request.instance()) && c.grants.Find(request.token()) == nullptr) {
    return absl::UnavailableError("the coordinator has restarted, and awaits this worker's Hello");
  }
  Grant* grant = c.grants.Find(request.token());
  if (grant == nullptr || !grant->IsRunning() ||
      grant->worker()->instance() != request.instance() || !Owns(c, caller.confinement(), *grant)) {
    return Error(Code::kFailedPrecondition, "token: the attempt of {} has ended", request.token());
  }
  if (grant->jobs().size() != 1) return Invalid("token: a batch or a holder has nothing to save");
  if (request.number() == 0) return Invalid("number: must count from 1");
  Saves saves = grant->saves();
  if (request.number() <= saves.last) return v1::SaveResponse();
  if (const size_t bytes = request.checkpoint().size(); bytes > kMaxCheckpointBytes) {
    return Invalid("checkpoint: {} bytes is over the limit of {}", bytes, kMaxCheckpointBytes);
  }
  v1::Children part;
  part.mutable_jobs()->Swap(request.mutable_children());
  WEIR_RETURN_IF_ERROR(CheckPart(*grant, part));
  WEIR_RETURN_IF_ERROR(CheckBlobs(c, caller, *grant, part, request.checkpoint_blobs()));
  if (!TakeRoom(c, request.checkpoint().size() + part.ByteSizeLong())) {
    return absl::ResourceExhaustedError("the coordinator's disk has no room; retry later");
  }
  if (request.has_checkpoint())
    WEIR_RETURN_IF_ERROR(
        c.outputs.Keep(grant->FirstJobId(), {grant->token(), request.keep_output()}));
  HoldPayloads(c, grant->FirstJobId(), part);
  if (request.has_checkpoint()) {
    Job& job = *c.jobs.Find(grant->FirstJobId());
    c.saved.SetCheckpoint(job.id(), request.checkpoint(), request.checkpoint_blobs());
    Progress progress = job.progress();
    progress.resumed = true;
    progress.expires_at = kNever;
    c.jobs.Update(job, progress);
    UpdateLane(c, job);
  }
  if (!part.jobs().empty()) {
    ++saves.parts;
    saves.children += part.jobs_size();
    saves.bytes += part.ByteSizeLong();
    part.set_can_resend(request.can_resend());
    StagePart(c, *grant, part);
  }
  saves.last = request.number();
  c.grants.RecordSave(*grant, saves);
  return v1::SaveResponse();
}

void AwaitChildren(Context& c, const Grant& grant, WaitId id, v1::Children& children) {
  store::WaitRecord terms;
  terms.set_size(grant.saves().children + children.jobs_size());
  if (!children.signal().empty()) {
    terms.set_size(1);
    terms.set_signal(children.signal());
  }
  terms.set_token(grant.token());
  if (const v1::Confinement& key = grant.worker()->connection().caller.confinement();
      IsConfined(key))
    *terms.mutable_confinement() = key;
  terms.set_parts(grant.saves().parts + (children.jobs().empty() ? 0 : 1));
  if (children.has_timeout()) {
    terms.set_timeout(std::max(FromProto(children.timeout()), Duration::zero()).count());
  }
  HoldPayloads(c, id.first, children);
  if (children.has_checkpoint())
    c.saved.SetCheckpoint(id.first, children.checkpoint(), children.checkpoint_blobs());
  if (!children.jobs().empty()) StagePart(c, grant, children);
  c.waits.Open(id, std::move(terms));
}

void SpawnChildren(Context& c) {
  while (c.budget.Step()) {
    Wait* wait = c.waits.NextToLink();
    if (wait == nullptr) return;
    wait->IsForSignal() ? void(TakeSignal(c, *wait)) : Linker(c, *wait).Run();
  }
}

bool CanReleaseChildren(const Context& c) { return NextToRelease(c) != 0; }

void ReleaseChildren(Context& c) {
  for (uint64_t id = 0; (id = NextToRelease(c)) != 0 && c.budget.Step();) {
    c.budget.Visit(c.waits.held.groups().size());
    Linker(c, c.waits.Release(id)).Run();
  }
}

// A disk that fills up ends the coordinator, and the worker would bring the same to the next.
bool TakeRoom(Context& c, uint64_t bytes) {
  if (bytes <= kSmallResultBytes) return true;
  if (c.free_bytes < ReserveBytes(c.config->min_free_bytes()) + bytes) return false;
  c.free_bytes -= bytes;
  return true;
}

absl::Status CheckBlob(const Context& c, const Caller& caller, const Grant& grant,
                       const v1::Blob& blob) {
  return c.blobs.CheckMayGive(blob, caller.api_key().name(), grant.FirstJobId());
}

absl::Status CheckBlobs(const Context& c, const Caller& caller, const Grant& grant,
                        const v1::Children& part, const BlobList& of_checkpoint) {
  if (std::cmp_greater(of_checkpoint.size(), kMaxCheckpointBlobs)) {
    return Invalid("checkpoint_blobs: {} is over the limit of {}", of_checkpoint.size(),
                   kMaxCheckpointBlobs);
  }
  for (const v1::Blob& blob : of_checkpoint) {
    WEIR_RETURN_IF_ERROR(At("checkpoint_blobs", CheckBlob(c, caller, grant, blob)));
  }
  for (const v1::JobSpec& child : part.jobs()) {
    if (child.has_blob())
      WEIR_RETURN_IF_ERROR(At("children", CheckBlob(c, caller, grant, child.blob())));
  }
  return absl::OkStatus();
}

absl::Status CheckPart(const Grant& grant, const v1::Children& part) {
  const size_t count = part.jobs_size();
  const size_t bytes = part.ByteSizeLong() - part.checkpoint().size();
  if (count > kMaxPartChildren || bytes > kMaxPartBytes) {
    return Invalid("children: a request takes at most {} and {} bytes; stage them in several",
                   kMaxPartChildren, kMaxPartBytes);
  }
  if (grant.saves().children + count > kMaxChildren ||
      grant.saves().bytes + bytes > kMaxChildrenBytes) {
    return Invalid("children: a wait takes at most {} and {} bytes", kMaxChildren,
                   kMaxChildrenBytes);
  }
  return absl::OkStatus();
}

}  // namespace weir::core
