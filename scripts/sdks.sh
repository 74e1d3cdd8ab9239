#!/usr/bin/env bash
# Builds the SDKs' packages in BUILD/packages. Usage: sdks.sh BUILD
set -euo pipefail

out=$(realpath -m "$1/packages")
cd "$(dirname "$0")/.."
mkdir -p "$out"

# From a copy, because setuptools leaves files beside what it builds.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r sdk/python/. "$copy"
/usr/bin/python3 -m build --no-isolation --outdir "$out" "$copy" >"$copy/log" 2>&1 || { cat "$copy/log" && exit 1; }

# Without the scripts that build it, which npm would warn its users of.
npm ci --silent
cp -r --parents package.json README.md LICENSE sdk/typescript/dist "$copy"
(cd "$copy" && npm pkg delete scripts devDependencies prettier && npm pack --silent --pack-destination "$out" >/dev/null)
ls "$out"/weir[-_]sdk-*
