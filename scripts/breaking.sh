#!/usr/bin/env bash
# Fails if the protos would break a program or a data folder of the last release. To record a release:
#
#   buf build protos --exclude-source-info -o protos/released.binpb
set -euo pipefail
cd "$(dirname "$0")/.."

buf breaking protos --against protos/released.binpb
# Only the bytes of stored records must keep their meaning, so their fields may be renamed.
buf breaking protos --against protos/released.binpb \
  --config '{"version": "v2", "modules": [{"path": "protos"}], "breaking": {"use": ["WIRE"]}}'
