// Headers that most targets read. Files still include what they use: `make lint` reads each alone.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <thread>
#include <variant>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/jobs.pb.h"
#include "weir/v1/workers.pb.h"
