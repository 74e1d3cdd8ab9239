#!/usr/bin/env bash
# Fails unless every package has the version of the tag. Usage: check-version.sh vVERSION FOLDER
set -euo pipefail

for package in "$2"/*; do
  [[ $package == *[-_]"${1#v}"[-_.]* ]] && continue
  echo "$package does not have the version of TAG, which is '$1'" >&2
  exit 1
done
