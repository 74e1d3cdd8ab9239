// Every fixed limit. docs/limits.md is the same list for users.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace weir {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

// One job.
inline constexpr size_t kMaxPayloadBytes = kMiB;
inline constexpr size_t kMaxResultBytes = kMiB;
inline constexpr size_t kMaxMemoBytes = 4 * kKiB;
inline constexpr size_t kMaxErrorBytes = 4 * kKiB;
inline constexpr size_t kMaxKeyBytes = 8 * kKiB;
inline constexpr size_t kMaxSubjectBytes = kKiB;
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr size_t kMaxJsonDepth = 128;
inline constexpr size_t kMaxClaims = 16;
inline constexpr size_t kMaxClaimBytes = 2 * kMaxKeyBytes;  // As text: POOL:KEY=WEIGHT.
inline constexpr uint32_t kMaxWeight = 1'000'000'000;
inline constexpr size_t kMaxResources = 8;  // Of one job, with its type's.
inline constexpr size_t kMaxResourceBytes = 256;
inline constexpr size_t kMaxLoaded = 1'000;  // Resources on one worker.
inline constexpr int kMaxErrorsKept = 5;
inline constexpr size_t kMaxLogBytes = 16 * kKiB;
inline constexpr size_t kMaxProgressBytes = 256;
inline constexpr int kMaxRevisionsKept = 100;  // Of one type.

// Blobs.
inline constexpr uint64_t kDefaultMaxValueBytes = 1024 * kMiB;
inline constexpr size_t kMaxBlobPartBytes = kMiB;  // In one message.
inline constexpr size_t kMaxCheckpointBlobs = 1'000;
inline constexpr std::chrono::hours kKeepUnusedBlobFor{1};
inline constexpr size_t kMaxTransfers = 16;  // Each way.
inline constexpr size_t kMaxWaitingTransfers = 256;
inline constexpr std::chrono::seconds kWaitForTransfer{30};
// A caller that keeps a transfer waiting this long for one MiB loses its place.
inline constexpr std::chrono::seconds kPatiencePerMiB{60};
inline constexpr int kMaxTransferTries = 5;  // UNAVAILABLE may also mean a bucket that stays down.
// How long a bucket may take to carry out a write that it never answered. S3 refuses a request that
// was signed longer ago.
inline constexpr std::chrono::minutes kLatestBucketWrite{15};
inline constexpr size_t kMaxDamagedValuesNamed = 20;  // In a backup's error. The log has them all.

// Pipelines.
inline constexpr size_t kMaxAfter = 10'000;
inline constexpr size_t kMaxChildren = 100'000;  // In one wait.
inline constexpr size_t kMaxChildrenBytes = 256 * kMiB;
inline constexpr size_t kMaxPartChildren = 1'000;  // In one Save or Ack.
inline constexpr size_t kMaxPartBytes = 2 * kMiB;
inline constexpr size_t kMaxCheckpointBytes = kMiB;
inline constexpr uint32_t kMaxDepth = 32;
inline constexpr uint32_t kMaxWaits = 10'000;  // Of one job.
// Of the outcomes that come with a grant. The rest are read in pages.
inline constexpr uint32_t kMaxGrantOutcomes = 5'000;
inline constexpr size_t kGrantOutcomesBytes = 512 * kKiB;
inline constexpr size_t kMaxSummaryOutcomes = 50;
inline constexpr uint32_t kMaxBatch = 1'000;
inline constexpr size_t kMaxBatchResultBytes = 32 * kMiB;
inline constexpr size_t kMaxLiveLogs = 10'000;  // Other running jobs show theirs when they end.
inline constexpr std::chrono::milliseconds kReportEvery{200};
inline constexpr std::chrono::seconds kLocalCallTimeout{10};  // Between `weir job` and its worker.

// Signals, output and sequences.
inline constexpr size_t kMaxSignalBytes = kMiB;
inline constexpr size_t kMaxQueuedSignals = 1'000;  // Of one name, for one job.
inline constexpr size_t kMaxJobSignals = 10'000;    // Queued for one job, of all names.
inline constexpr size_t kMaxJobSignalBytes = 64 * kMiB;
inline constexpr size_t kMaxChunkBytes = kMiB;
inline constexpr size_t kMaxOutputBytes = 64 * kMiB;
inline constexpr size_t kChunkOverheadBytes = 16;       // So that empty chunks count too.
inline constexpr size_t kOutputWindowBytes = 4 * kMiB;  // Sent by a worker, and not yet stored.
inline constexpr size_t kMaxOutputReaders = 10'000;
inline constexpr size_t kMaxUnstoredOutputBytes = 256 * kMiB;  // Of all workers.
inline constexpr size_t kOutputRowBytes = 64 * kKiB;
inline constexpr size_t kOutputResponseBytes = 256 * kKiB;  // And one chunk.
inline constexpr std::chrono::hours kDefaultOutputUrlFor{1};
inline constexpr std::chrono::days kMaxOutputUrlFor{7};
inline constexpr size_t kMaxSequenceBytes = kKiB;
inline constexpr size_t kLongSequence = 100;  // Jobs behind one, from which a suggestion names it.

// Schedules.
inline constexpr size_t kMaxSchedules = 10'000;
inline constexpr size_t kMaxScheduleBytes = 64 * kKiB;
inline constexpr size_t kMaxMissedTicks = 100;
inline constexpr std::chrono::seconds kMinEvery{1};
inline constexpr std::chrono::seconds kRetryTickAfter{5};
inline constexpr size_t kNextTicksShown = 3;

// Tenants.
inline constexpr size_t kMaxNamedTenants = 1'000;  // In the config.
inline constexpr uint32_t kMaxTenantWeight = 1'000;
inline constexpr size_t kMaxIdleTenants = 10'000;  // Past this, one with no job loses its counters.

// Clusters.
inline constexpr std::chrono::milliseconds kBeatEvery{200};
inline constexpr std::chrono::milliseconds kReadJournalEvery{40};
inline constexpr std::chrono::milliseconds kClaimAfterSilence{1'000};
inline constexpr std::chrono::milliseconds kClaimAfterOutage{500};
// From the last entry: how long a replica that would raise the format lets older ones claim first.
inline constexpr std::chrono::milliseconds kYieldToOlderFor{2'000};
inline constexpr std::chrono::seconds kHungAfter{3};  // A round of the commit loop.
inline constexpr std::chrono::milliseconds kEtcdTry{300};
inline constexpr std::chrono::seconds kLongestEtcdTry{5};  // Once etcd has been slow.
inline constexpr std::chrono::milliseconds kEtcdPause{10};
inline constexpr std::chrono::seconds kCompactionPatience{30};
inline constexpr std::chrono::seconds kAppendPatience{3};
inline constexpr std::chrono::seconds kHoldConnection{5};  // While there is no leader.
inline constexpr std::chrono::milliseconds kHousekeepEvery{500};
inline constexpr std::chrono::seconds kStorePositionEvery{
    5};  // While there is nothing else to store.
inline constexpr std::chrono::seconds kMostStandbyLag{3};
inline constexpr std::chrono::seconds kLeastClusterLease{6};
inline constexpr size_t kMaxEntryBytes = 128 * kKiB;
inline constexpr size_t kEntryOverheadBytes = kKiB;  // So that empty entries count too.
inline constexpr size_t kEntriesInRead = 128;
inline constexpr size_t kMaxJournalReadBytes = 16 * kMiB;
inline constexpr size_t kEntriesInTrim = 1'000;
inline constexpr size_t kMaxJournalBytes = 512 * kMiB;        // In etcd and the bucket together.
inline constexpr size_t kMaxEtcdValueBytes = 64 * kKiB;       // If the cluster has a bucket.
inline constexpr std::chrono::seconds kBucketPatience{2};     // Then a commit goes through etcd.
inline constexpr std::chrono::seconds kTryBucketEvery{2};     // After that.
inline constexpr std::chrono::minutes kListBucketEvery{1};    // For writes that land late.
inline constexpr std::chrono::seconds kFailoverPatience{15};  // Of a client with several addresses.
inline constexpr std::chrono::milliseconds kTryReplicasEvery{40};

// Request ids.
inline constexpr std::chrono::minutes kKeepRequestIdsFor{10};
inline constexpr size_t kMaxRequestIds = 500'000;

// Watch.
inline constexpr size_t kMaxWatchers = 10'000;
inline constexpr size_t kMaxFilterWatchers = 1'000;
inline constexpr size_t kMaxWatchedIds = 100'000;  // In one stream.
inline constexpr size_t kMaxAllWatchedIds = 2'000'000;
inline constexpr size_t kWatchWindowBytes = kMiB;  // Sent to a stream, and not yet written.
// A reader that is further behind, or away for longer, catches up from the stored jobs.
inline constexpr size_t kMaxKeptChanges = 250'000;
inline constexpr std::chrono::minutes kKeepChangesFor{1};

// One message. Responses stay under the 4 MiB that gRPC stubs accept by default: a response is
// closed once it passes kResponseBytes, and its last item adds little more than 1 MiB.
inline constexpr size_t kMaxJobsPerRequest = 10'000;
inline constexpr size_t kMaxRequestBytes = 64 * kMiB;
inline constexpr size_t kMaxRequestFields = 400'000;  // What the fullest batch has, and some more.
inline constexpr size_t kResponseBytes = 2 * kMiB;
inline constexpr uint32_t kDefaultPageSize = 100;
inline constexpr uint32_t kMaxPageSize = 1'000;

// One coordinator.
inline constexpr size_t kMaxTypes = 1'000;
inline constexpr size_t kMaxFileTypes = 100;  // Beside ingest.
inline constexpr size_t kMaxPools = 1'000;
inline constexpr size_t kMaxSetKeys = 100'000;  // That SetPool has set, in all pools.
inline constexpr size_t kMaxSetKeyBytes = 512;
inline constexpr size_t kMaxWorkers = 10'000;
inline constexpr size_t kMaxSlots = 10'000;
inline constexpr size_t kMaxHeldTokens = 3 * kMaxSlots;  // In a Hello: running, or unconfirmed.
inline constexpr size_t kMaxCallers = 100'000;
inline constexpr size_t kLargeRequestBytes = 256 * kKiB;  // A smaller one parses in milliseconds.
inline constexpr size_t kMaxUnparsedBytes = 512 * kMiB;   // Of submissions.
inline constexpr size_t kMaxOtherUnparsedBytes = kMaxRequestBytes;
inline constexpr size_t kMaxUncommittedBytes =
    256 * kMiB;                                          // Of submissions, and again of the rest.
inline constexpr size_t kSmallResponseBytes = 4 * kKiB;  // Not counted as unread.
inline constexpr size_t kMaxUnreadBytes = 256 * kMiB;
// Of submissions, and again of other calls. It bounds the responses that a round holds back.
inline constexpr size_t kMaxCallsPerRound = 64;
inline constexpr size_t kMaxReportBytes = 4 * kMiB;  // That wait for the core. More are dropped.
inline constexpr size_t kMaxTransportBytes = 1024 * kMiB;  // Of requests that are arriving.
// Of one read from a socket. Each 40 bytes of it can open a call.
inline constexpr size_t kMaxSocketReadBytes = 256 * kKiB;

// Memory.
inline constexpr uint64_t kMinMemoryBytes = 64 * kMiB;  // The config's `memory`.
// Under a limit on addresses: a thread's stack, and what all stacks and the libraries may take.
inline constexpr size_t kSmallStackBytes = 256 * kKiB;
inline constexpr uint64_t kAddressesBesideHeap = 512 * kMiB;
inline constexpr size_t kOpenCallBytes = 16 * kKiB;  // About what gRPC holds for one.
// On a host with less, the buffers for requests, responses and writes shrink in proportion.
inline constexpr uint64_t kLargeHostBytes = uint64_t{16} * 1024 * kMiB;
inline constexpr size_t kLeastBufferBytes = 20 * kMiB;  // Clients send about 16 MiB at a time.
inline constexpr size_t kLeastUnreadBytes = 32 * kMiB;
inline constexpr size_t kLeastTransportBytes = 80 * kMiB;  // Room for the largest message.
// Taken however full memory is.
inline constexpr size_t kJobsDespiteMemory = 100;
inline constexpr size_t kCallersDespiteMemory = 1'000;
inline constexpr size_t kWatchedIdsDespiteMemory = 10'000;
inline constexpr size_t kOthersDespiteMemory = 100;  // Streams, holders, schedules or live logs.
inline constexpr size_t kChildrenDespiteMemory = 1'000;  // Of one type, that have yet to start.

// Early grants.
inline constexpr std::chrono::milliseconds kQuickJob{100};  // From its grant to its Ack.
inline constexpr size_t kMaxCandidates = 4'096;
inline constexpr size_t kMaxBusyLanes = 32;
inline constexpr size_t kMaxTakers = 64;
// From when their commit began. So a leader's have lapsed before a standby may take over.
inline constexpr std::chrono::milliseconds kCandidateFor{500};
static_assert(2 * kCandidateFor <= kClaimAfterSilence);
inline constexpr std::chrono::milliseconds kMaxConfirmDelay{10};
inline constexpr int kMaxBlockingCalls = 64;                // Threads for backups and reflection.
inline constexpr std::chrono::seconds kStatsTimeout{5};     // For a scrape, a report or KEDA.
inline constexpr std::chrono::seconds kShutdownTimeout{1};  // For callers to read their answers.

// The store.
inline constexpr int kMaxStoreFiles = 512;  // Open at once.
// A larger payload has a row of its own, which only a grant, a Get or a search reads.
inline constexpr size_t kMaxInlinePayloadBytes = 4 * kKiB;
// A larger result is stored once, and referred to. This one is copied for each job that waits.
inline constexpr size_t kMaxInlineResultBytes = 256;
inline constexpr size_t kMaxStoreLogBytes = 128 * kMiB;
inline constexpr size_t kMaxWriteBufferBytes = 1024 * kMiB;  // Of all tables together.
inline constexpr size_t kLeastWriteBufferBytes = 32 * kMiB;
inline constexpr size_t kBlockCacheBytes = 32 * kMiB;
inline constexpr size_t kKeyCacheBytes = 24 * kMiB;
inline constexpr size_t kMaxVerifiedBytes = 64 * kMiB;  // Of table files, read at each start.
inline constexpr size_t kMaxReserveBytes = 64 * kMiB;
inline constexpr size_t kSmallResultBytes = 4 * kKiB;  // Stored however full the disk is.
inline constexpr int kMaxBackups = 2;
// A backup that nobody reads would keep its place, and the disk space of its snapshot.
inline constexpr std::chrono::minutes kBackupIdle{1};
// Far above any record. It bounds what a damaged length can make a restore hold.
inline constexpr size_t kMaxBackupRowBytes = 64 * kMiB;

// The config. Aliases can make a small file stand for an endless one, so its fields count too.
inline constexpr size_t kMaxConfigBytes = 4 * kMiB;
inline constexpr size_t kMaxConfigFields = 1'000'000;
inline constexpr size_t kMaxMergeDepth = 32;
inline constexpr size_t kMaxConfigPathBytes = 16 * kKiB;
inline constexpr std::chrono::days kMaxRatePeriod{366};
// Long enough to mean never, and short enough to add to a time.
inline constexpr std::chrono::days kMaxDuration{36'500};

// KEDA's scaler. A stream keeps a thread, and KEDA opens one for each type that it scales.
inline constexpr int kMaxScalerThreads = kMaxTypes + 64;
inline constexpr size_t kMaxScalerRequestBytes = 64 * kKiB;
inline constexpr size_t kMaxScalerTransportBytes = 64 * kMiB;

// Clients.
inline constexpr std::chrono::seconds kConnectTimeout{10};
inline constexpr std::chrono::milliseconds kReconnectTimeout{1'500};  // Once an attempt has failed.
inline constexpr std::chrono::seconds kSubmitPatience{10};  // With a coordinator that has no room.
inline constexpr std::chrono::milliseconds kMaxSubmitBackoff{1'000};
inline constexpr std::chrono::milliseconds kWatchAgainAfter{100};
// A command that has waited this long says why, and then again at each of the second.
inline constexpr std::chrono::seconds kLongWait{5};
inline constexpr std::chrono::minutes kRepeatWaitNotice{1};

// Workers.
inline constexpr std::chrono::seconds kMaxReconnectBackoff{2};
// How long a worker that is stopping waits for a coordinator that does not answer.
inline constexpr std::chrono::seconds kLastAcksTimeout{2};
inline constexpr std::chrono::seconds kLeaveTimeout{2};
// With the default drain of 25 s, this fits within the 30 s that Kubernetes gives a pod to stop.
inline constexpr std::chrono::seconds kStopGrace{2};
// After a command exits: for any process that has its stdout, and for one that filters it.
inline constexpr std::chrono::seconds kOutputGrace{2};
inline constexpr std::chrono::seconds kMaxFilterWait{30};
inline constexpr uint64_t kFilesForEachSlot = 8;
inline constexpr size_t kMaxJobEnvironmentBytes = 64 * kKiB;  // The variables that Weir adds.
inline constexpr size_t kStderrTailBytes = kMaxErrorBytes / 2;

// Fetch and ingest.
inline constexpr int kMaxRedirects = 10;
inline constexpr size_t kMaxRedirectBytes = 256 * kKiB;
// A signed link or a cookie may have expired while its job waited longer for the next host.
inline constexpr std::chrono::seconds kRedirectFreshFor{10};
// Doubles with each attempt. The default five outlast the minute that NFS may hide a new file for.
inline constexpr std::chrono::seconds kMissingFileWait{5};
inline constexpr int kMaxSettleOpens = 10;  // For a file that is held open and keeps changing.
inline constexpr size_t kMaxErrorBodyBytes = 300;  // Of an upstream's refusal, in the error.
inline constexpr size_t kMaxFileHintBytes = 80;    // Of a URL, in the name of its body's file.
inline constexpr uint32_t kMaxLooksAtFile = 30;    // With --once, where a user is waiting.
inline constexpr std::chrono::milliseconds kMinScanInterval{10};

// HTTP.
inline constexpr size_t kMaxHttpConnections = 1'000;
inline constexpr size_t kMaxHttpConnectionsPerAddress = kMaxHttpConnections / 4;
inline constexpr size_t kMaxHttpHeaderBytes = 32 * kKiB;
inline constexpr size_t kMaxHttpBodyBytes = 8 * kMiB;
inline constexpr size_t kMaxHttpBufferedBytes = 256 * kMiB;  // All bodies together.
inline constexpr size_t kSmallHttpBodyBytes = 64 * kKiB;     // Taken even past that.
inline constexpr std::chrono::seconds kHttpIdle{30};
inline constexpr std::chrono::seconds kHttpCallTimeout{30};
inline constexpr size_t kMaxHttpStreams = 4'000;  // Beside the connections.
inline constexpr size_t kMaxHttpStreamsPerJob = 250;
inline constexpr std::chrono::seconds kEventKeepAliveEvery{10};  // Proxies close idle streams.

inline constexpr size_t kMinApiKeyBytes = 16;
inline constexpr size_t kMaxApiKeyBytes = 512;
inline constexpr size_t kMaxApiKeys = 10'000;
inline constexpr size_t kMaxConfinedTo = 32;  // Types, tenants or pools of one key.

// The budget of a round, in visits. coordinator/core/tables/budget.h says how it is spent.
inline constexpr size_t kVisitsInShare = 32'768;  // About 8 ms.
inline constexpr size_t kVisitsForRow = 16;
inline constexpr size_t kBytesForVisit = 128;
// A longer message of Acks is taken in pieces, so that it can span rounds.
inline constexpr int kMaxAcksInCommand = 256;
inline constexpr size_t kMaxAckBytesInCommand = kMiB;

// Scheduling.
inline constexpr size_t kMaxReservations = 64;
// How many of a route's oldest lanes that run alone may have a worker become idle for them.
inline constexpr size_t kMaxLanesToReserveFor = 16;
// One contended grant in this many goes to the longest waiter, and a ticket that needs several
// things at once makes a reservation when it has been passed over this often.
inline constexpr uint32_t kMaxPassedOver = 20;
inline constexpr size_t kBatchesAhead = 8;  // A batch is chosen from this many batches' worth.
inline constexpr size_t kMaxNesting = 32;   // Of a holder or a submission within other grants.
inline constexpr std::chrono::hours kMaxRetryAfter{1};
inline constexpr std::chrono::minutes kForgetIdleKeyAfter{10};  // Its breaker and working limit.
inline constexpr std::chrono::milliseconds kMinLease{100};

// Resources. coordinator/core/sched/swaps.h has the rules.
inline constexpr std::chrono::seconds kLeastSwapAfter{10};  // By default, as is the next.
inline constexpr int kLoadTimesBeforeSwap = 10;
inline constexpr int kSwapsBeforeLowerPriority = 10;  // In units of `swap_after`.
inline constexpr std::chrono::minutes kDefaultLoadTimeout{10};

// A failing worker. coordinator/core/sched/health.h has the rules.
inline constexpr uint32_t kFailuresToSuspect = 3;
inline constexpr uint32_t kUntriedFailuresToBench = 20;
inline constexpr std::chrono::seconds kFirstProbeWait{1};
inline constexpr std::chrono::minutes kLongestProbeWait{1};

// Reports.
inline constexpr size_t kMaxSurveyedLanes = 10'000;
inline constexpr size_t kMaxCountedAhead = 5'000;      // In an explanation.
inline constexpr size_t kMaxRankedKeys = 5'000;        // Of a pool.
inline constexpr size_t kMaxSearchedKeys = 100'000;    // Of a pool.
inline constexpr size_t kMaxSearchedGrants = 100'000;  // For those that hold a pool.
inline constexpr size_t kMaxShown =
    100;  // Suggestions, names in one, and a pool's holdings or keys.
inline constexpr size_t kMaxNamedHolders = 5;  // In an explanation.
inline constexpr std::chrono::hours kHistorySpan{1};
inline constexpr std::chrono::seconds kStuckAfter{30};
inline constexpr std::chrono::seconds kStalledAfter{5};

}  // namespace weir
