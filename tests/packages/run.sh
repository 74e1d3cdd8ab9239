#!/usr/bin/env bash
# Tries the packages in BUILD/packages, and the last commit through FetchContent, in a clean Debian.
# Usage, as root: tests/packages/run.sh BUILD. Needs mmdebstrap.
set -euo pipefail

in_root=$(dirname "$0")/in-root.sh
"$in_root" bullseye "$1" /tests/archive.sh
"$in_root" trixie "$1" /tests/archive.sh with-python
"$in_root" bookworm "$1" /tests/inside.sh
