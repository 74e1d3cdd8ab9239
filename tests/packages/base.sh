#!/usr/bin/env bash
# Makes a tar of a minimal Debian from this machine's mirror, unless that file exists.
# Usage: base.sh SUITE FILE
set -euo pipefail

[[ -f $2 ]] && exit
# shellcheck disable=SC2016 # The variable is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
mmdebstrap --quiet --variant=minbase --format=tar "$1" "$2.part" "$mirror"
mv "$2.part" "$2"
