// The work that a driver is given, and the record that it leaves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace weir::bench {

// What makes a Weir job of a payload. Peers have only kPlain.
enum class Shape : uint8_t {
  kPlain,      // Bytes, with the job's number as its key.
  kVersioned,  // The same with a version.
  kUrgent,     // The same with a higher priority, and a claim on its customer.
  kDerived,    // JSON with no key.
  kWide,       // The same, as an object of many small members in descending order.
};

// Jobs are numbered from `first`: the untimed warm-up, and then the timed ones.
struct Load {
  size_t first = 0;
  size_t warmup = 0;
  size_t jobs = 0;
  size_t bytes = 128;
  size_t batch = 500;
  size_t callers = 1;   // Each has one batch on its way at a time.
  size_t pause_ms = 0;  // After each batch.
  bool awaits = false;  // Each submission also waits for its result. For the SDKs and their peers.

  size_t limit = 256;
  size_t workers = 1;  // Processes. With none, the timing ends at the last answer.
  size_t work_ms = 0;
  size_t children =
      0;  // Unless it is 0, each run of this many jobs are the children of one parent.

  // For Weir only.
  size_t connections = 1;  // Of each worker process.
  Shape shape = Shape::kPlain;
  size_t customers = 1'000;
  size_t customer_limit = 0;  // To verify, unless it is 0.
  size_t distinct = 0;        // Numbers wrap around here, unless it is 0.
  size_t backlog = 0;         // The producer keeps about this far ahead at most, unless it is 0.
  size_t tenants = 0;         // Jobs go round this many, unless it is 0.
  size_t sequences = 0;       // The same, in place of keys, and their order is verified.
  size_t burst = 1;           // How many jobs in a row have one sequence.
  std::string outcome = "CREATED";
  std::string api_key;

  std::string address;
  std::string ledger;  // The file for the driver's spans.

  size_t timed() const { return first + warmup; }
  size_t SequenceOf(size_t number) const { return number / burst % sequences; }
  size_t end() const { return timed() + jobs; }
};

std::string ToJson(const Load& load);
Load LoadFromJson(const std::string& json);

// A run of a job, or the submission of the batch that starts with it. A ledger is an array of
// these.
struct Span {
  double number;
  double start;
  double end;
};

// Seconds on the monotonic clock, which all processes share.
double Now();

// JSON of `load.bytes` bytes that begins with the number. Its random text compresses badly.
std::string Payload(const Load& load, size_t number);
size_t NumberIn(const char* payload);

}  // namespace weir::bench
