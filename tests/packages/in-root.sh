#!/usr/bin/env bash
# Runs a command in a fresh minimal Debian, which has the last commit at /weir.git, this folder at
# /tests, BUILD/packages at /packages, and this machine's ccache.
# Usage, as root: in-root.sh SUITE BUILD CMD...
set -euo pipefail

suite=$1
shift
build=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
"$here/base.sh" "$suite" "$build/debian-$suite.tar"
root=$(mktemp -d "$build/root-XXXXXX")
trap 'rm -rf --one-file-system "$root"' EXIT

tar -xf "$build/debian-$suite.tar" -C "$root"
git clone --quiet --bare --no-hardlinks "$here/../.." "$root/weir.git"
cp -r "$here" "$root/tests"
cp "$here/../../README.md" "$root/tests"
if [[ -d $build/packages ]]; then cp -r "$build/packages" "$root/packages"; fi
cp /etc/resolv.conf /etc/hosts "$root/etc"
cache=$(ccache --get-config cache_dir)
mkdir -p "$cache" "$root/root/.cache/ccache"

# shellcheck disable=SC2016
unshare --mount --pid --fork --kill-child bash -euc '
  mount --bind "$1" "$0/root/.cache/ccache"
  mount --rbind /dev "$0/dev"
  mount --types proc proc "$0/proc"
  exec chroot "$0" env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "${@:2}"
' "$root" "$cache" "${@:2}"
