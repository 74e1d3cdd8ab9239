#!/usr/bin/env bash
# Runs real clusters in a network of their own. Usage: tests/cluster/run.sh BUILD [MODULE [TEST...]]
# OLD_WEIR may name the last release's program. Otherwise upgrade_test has it built.
set -euo pipefail

build=$(realpath "$1")
[[ -z ${OLD_WEIR:-} ]] || OLD_WEIR=$(realpath "$OLD_WEIR")
cd "$(dirname "$0")/../.."
export WEIR=$build/weir OLD_WEIR no_proxy='*' PYTHONPATH=$PWD/sdk/python PYTHONDONTWRITEBYTECODE=1
for module in ${2:-operations_test leader_test journal_test addressing_test upgrade_test chaos_test}; do
  [[ $module != upgrade_test ]] || OLD_WEIR=${OLD_WEIR:-$(tests/cluster/old-release.sh "$build")}
  unshare --net --mount /usr/bin/python3 -m "tests.cluster.$module" "${@:3}"
done
