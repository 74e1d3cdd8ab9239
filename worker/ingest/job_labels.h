// What a command or a service is told about its job, beside the payload. For a batch it is the
// first job's, except that a batch of several tenants gets nothing that is one tenant's own.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "weir/v1/workers.pb.h"
#include "worker/ingest/handler.h"

namespace weir {

// For Guardian::Spawn. `ingestion` is null unless the job is for a file.
std::vector<std::string> VariablesFor(const v1::Grant& grant, const Ingestion* ingestion);

// By lower-case name.
std::map<std::string, std::string> HeadersFor(const v1::Grant& grant, const Ingestion* ingestion);

}  // namespace weir
