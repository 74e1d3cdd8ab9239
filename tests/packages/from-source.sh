#!/usr/bin/env bash
# Follows the README's test command on the last commit, in a Debian that has nothing else.
set -euo pipefail

apt-get update -qq
apt-get install -y -qq --no-install-recommends git make >/dev/null
git clone --quiet /weir.git /src
make -C /src test
