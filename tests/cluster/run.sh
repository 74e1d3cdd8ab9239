#!/usr/bin/env bash
# Runs real clusters in a network of their own. Usage: tests/cluster/run.sh BUILD [MODULE [TEST...]]
set -euo pipefail

WEIR=$(realpath "$1")/weir
cd "$(dirname "$0")/../.."
export WEIR no_proxy='*' PYTHONPATH=$PWD/sdk/python PYTHONDONTWRITEBYTECODE=1
for module in ${2:-operations_test chaos_test}; do
  unshare --net /usr/bin/python3 -m "tests.cluster.$module" "${@:3}"
done
