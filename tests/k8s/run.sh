#!/usr/bin/env bash
# Builds the image, installs the chart on a real API server, and runs its Pods from that image.
# Usage, as root: tests/k8s/run.sh BUILD [MODULE [TEST...]]. OLD_WEIR may name the last release's program.
# CMAKE_FLAGS is passed on, so that ccache's entries match.
# Needs buildah, etcd, etcdctl, git, ip, mmdebstrap and openssl, and helm, kubectl, kube-apiserver,
# kube-controller-manager and grpcurl.
set -euo pipefail

mkdir -p "$1"
build=$(realpath "$1")
cd "$(dirname "$0")/../.."
tests/packages/base.sh bookworm "$build/debian-bookworm.tar"

export BUILDAH_ISOLATION=chroot
store=$(mktemp -d "$build/images-XXXXXX")
trap 'rm -rf "$store"' EXIT
buildah() { command buildah --root "$store/root" --runroot "$store/run" --storage-driver vfs "$@"; }

base=$(buildah from scratch)
buildah add --quiet "$base" "$build/debian-bookworm.tar"
buildah commit --quiet --rm "$base" localhost/base
cache=$(ccache --get-config cache_dir)
mkdir -p "$cache"
flags="--pull-never --layers --volume $cache:/root/.cache/ccache --build-arg BASE=localhost/base --build-arg CMAKE_FLAGS"
builder="buildah --root $store/root --runroot $store/run --storage-driver vfs"
make image DOCKER="$builder" IMAGE=localhost/weir:test IMAGE_FLAGS="$flags"
make image DOCKER="$builder" IMAGE=localhost/tutorial:test IMAGE_FLAGS="$flags --target tutorial"
buildah images

container=$(buildah from --pull-never localhost/weir:test)
[[ $(buildah run "$container" id -u) == 65532 ]]
export IMAGES=$store/mounted
mkdir "$IMAGES"
for image in weir:test tutorial:test base; do
  ln -s "$(buildah mount "$(buildah from --pull-never "localhost/$image")")" "$IMAGES/$image"
done
# The tutorial's image has the SDK's files, where a real one would have installed it.
printf '#!/bin/sh\nPYTHONPATH=/app exec python3 -m weir "$@"\n' >"$IMAGES/tutorial:test/usr/bin/weir-worker"
chmod +x "$IMAGES/tutorial:test/usr/bin/weir-worker"

# The last release's chart, and its program in today's image.
export OLD_CHART=$store/k8s/weir
git archive d0c5020 k8s/weir | tar -x -C "$store"
ln -s "$(buildah mount "$(buildah from --pull-never localhost/weir:test)")" "$IMAGES/weir:old"
install "${OLD_WEIR:-$(tests/cluster/old-release.sh "$build")}" "$IMAGES/weir:old/opt/weir/lib/weir.bin"
# Like etcd's own image, this has no shell.
mkdir -p "$IMAGES"/etcd/{dev,etc,proc}
mapfile -t libraries < <(ldd /usr/bin/etcd | grep -o '/[^ ]*')
cp --parents --dereference /usr/bin/etcd{,ctl} "${libraries[@]}" "$IMAGES/etcd"

# A test's processes, mounts and addresses exist only in here, and end with it.
for module in ${2:-cluster_test replicas_test}; do
  SCRATCH=$(mktemp -d "$store/cluster-XXXXXX") unshare --net --mount --pid --fork --mount-proc --kill-child \
    /usr/bin/python3 -B -m "tests.k8s.$module" "${@:3}"
done
