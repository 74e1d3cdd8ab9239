#include <algorithm>

#include "tests/bench/bench.h"

namespace weir::bench {
namespace {

Load WithResults(size_t count) {
  Load load = OneByOne(count, 1, /*pause_ms=*/4);
  load.warmup = Scaled(count / 2);
  load.awaits = true;
  return load;
}

void CompareEmits(const std::string& language, const Words& ours, const Words& theirs) {
  Load load = OneByOne(800, 1, /*pause_ms=*/4);
  load.warmup = Scaled(400);
  Series weir{"Weir"};
  Series redis{"Redis Streams"};
  for (int round = 0; round < Rounds(); ++round) {
    weir.Add(1e3 * Weir(PlainConfig(), {}, ours).Run(load).MedianAnswer());
    if (WithPeers()) redis.Add(1e3 * OnRedis(theirs).Run(load).MedianAnswer());
  }
  Compare("From `emit` to a reader in " + language + ", p50", "ms", {weir, redis}, AtMost(1));
}

}  // namespace

void PythonSdk() {
  const Words driver = PythonDriver("with_weir.py");
  Series rate{"Weir"};
  Series answer{"Weir"};
  std::vector<Series> peers = {{"Celery"}, {"RQ"}};
  Series celery{"Celery"};
  for (int round = 0; round < Rounds(); ++round) {
    rate.Add(Weir(PlainConfig(), {}, driver).Run(Jobs(80'000)).rate());
    answer.Add(1e3 * Weir(PlainConfig(), {}, driver).Run(WithResults(400)).MedianAnswer());
    if (!WithPeers()) continue;
    peers[0].Add(OnRedis(PythonDriver("with_celery.py")).Run(Jobs(4'000)).rate());
    peers[1].Add(OnRedis(PythonDriver("with_rq.py")).Run(Jobs(2'000)).rate());
    celery.Add(1e3 * OnRedis(PythonDriver("with_celery.py")).Run(WithResults(400)).MedianAnswer());
  }
  if (WithPeers()) std::ranges::sort(peers, std::greater(), &Series::Median);
  peers.insert(peers.begin(), rate);
  Compare("Lifecycle in Python, against the faster peer", "jobs/s", peers, AtLeast(10));
  Compare("One job and its result in Python, p50", "ms", {answer, celery}, AtMost(0.5));
}

void TypeScriptSdk() {
  const Words driver = {"node", WEIR_DRIVERS "/weir.js"};
  Series rate{"Weir"};
  Series answer{"Weir"};
  Series bull_rate{"BullMQ"};
  Series bull_answer{"BullMQ"};
  for (int round = 0; round < Rounds(); ++round) {
    rate.Add(Weir(PlainConfig(), {}, driver).Run(Jobs(100'000)).rate());
    answer.Add(1e3 * Weir(PlainConfig(), {}, driver).Run(WithResults(800)).MedianAnswer());
    if (!WithPeers()) continue;
    bull_rate.Add(BullMq().Run(Jobs(20'000)).rate());
    bull_answer.Add(1e3 * BullMq().Run(WithResults(800)).MedianAnswer());
  }
  Compare("Lifecycle in TypeScript", "jobs/s", {rate, bull_rate}, AtLeast(5));
  Compare("One job and its result in TypeScript, p50", "ms", {answer, bull_answer}, AtMost(0.5));
}

void Emit() {
  CompareEmits("Python", PythonDriver("emit_weir.py"), PythonDriver("emit_redis.py"));
  CompareEmits("TypeScript", {"node", WEIR_DRIVERS "/emit_weir.js"},
               {"node", WEIR_DRIVERS "/emit_redis.js"});
}

}  // namespace weir::bench
