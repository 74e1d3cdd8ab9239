#!/usr/bin/env bash
# Runs every linter but clang-tidy on every file. Takes a folder in BUILD for what they leave.
set -euo pipefail

build=$1
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

echo "buf lint"
buf lint protos
echo "buf breaking"
scripts/breaking.sh
echo "shellcheck"
files '*.sh' '*.bash' .ci/run | xargs -0 shellcheck
echo "ruff and mypy"
python=$(realpath "$build/../python-new/bin")
"$python/ruff" check --quiet --no-cache
"$python/ruff" format --quiet --no-cache --check
mypy=("$python/mypy" --strict --cache-dir "$(realpath "$build")/mypy")
"${mypy[@]}" scripts/*.py
(cd sdk/python && "${mypy[@]}" && "${mypy[@]}" ../../examples/{chat/chat,search/search}.py)
(cd sdk/python && "${mypy[@]}" ../../tests/bench/drivers/gpu/*.py)
echo "the Python SDK's messages"
mkdir -p "$build/stubs"
scripts/python-stubs.sh "$build/stubs"
diff --recursive --brief --exclude '__*' "$build/stubs/weir/v1" sdk/python/weir/v1
echo "the SDKs' imports"
"$python/python" scripts/import-cycles.py
echo "tsc, eslint and prettier"
npm ci --silent
npm run --silent lint
(cd tests/bench/drivers && npm ci --ignore-scripts --silent && npx tsc)
echo "gofmt and go vet"
test -z "$(gofmt -d examples/go | tee /dev/stderr)"
go vet examples/go/main.go
echo "clang-format"
files '*.cc' '*.h' | xargs -0 clang-format-19 --dry-run --Werror
