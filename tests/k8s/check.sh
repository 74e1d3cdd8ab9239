#!/usr/bin/env bash
# Lints and renders the chart, with no cluster. Usage: tests/k8s/check.sh build/weir
# Needs helm, docker-compose, promtool and Debian's python3-yaml.
set -euo pipefail

WEIR=$(realpath "$1")
export WEIR
cd "$(dirname "$0")/../.."
exec /usr/bin/python3 -B -m tests.k8s.chart_test
