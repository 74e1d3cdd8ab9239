#!/usr/bin/env bash
# Fails if the protos would break a program or a data folder of the last release. To record a release:
#
#   buf build protos --exclude-source-info -o protos/released.binpb
set -euo pipefail
cd "$(dirname "$0")/.."

check() {
  buf breaking protos --against protos/released.binpb \
    --config '{"version": "v2", "modules": [{"path": "protos"}], "breaking": '"$1}"
}

# Bytes keep their meaning, stored or sent. So a field may be deleted only if its number is reserved.
check '{"use": ["WIRE"]}'
# Programs also use the API's names, in generated code and in JSON. The others may change. The
# release names no Go package, so its users gave their own, and its Java package is the default.
check '{"use": ["FILE"], "ignore": ["protos/weir/store", "protos/weir/local"],
  "except": ["FIELD_NO_DELETE", "FILE_SAME_GO_PACKAGE", "FILE_SAME_JAVA_PACKAGE"]}'
