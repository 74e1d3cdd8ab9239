#!/usr/bin/env bash
# Tests the SDKs and their packages against a real coordinator. Usage: tests/sdk/run.sh BUILD
set -euo pipefail

build=$(realpath "$1")
cd "$(dirname "$0")/../.."
export WEIR=$build/weir WEIR_BINARY=$build/weir PYTHONDONTWRITEBYTECODE=1

# Debian's libraries are the oldest that it supports, and conda-forge's the newest.
for python in /usr/bin/python3 "$build"/python-{3.10,new}/bin/python; do
  PYTHONPATH=$PWD/sdk/python "$python" -m pytest -q -p no:cacheprovider sdk/python/tests
done
npm test --silent | grep -v '^20'

# These mostly wait for leases and slow links, so they run side by side.
pids=()
for suite in conformance_test\ {"Cpp ProtocolExample",Python,TypeScript} {connections,handlers}_test\ {Python,TypeScript} \
  streams_test; do
  # shellcheck disable=SC2086 # It is a list.
  PYTHONPATH=$PWD/sdk/python /usr/bin/python3 -m tests.sdk.$suite >"$build/sdk-${#pids[@]}.log" 2>&1 &
  pids+=($!)
done
failed=0
for n in "${!pids[@]}"; do
  wait "${pids[n]}" || failed=1
  cat "$build/sdk-$n.log"
done
((failed == 0))

for suite in document large packages; do
  /usr/bin/python3 -m "tests.sdk.${suite}_test"
done
