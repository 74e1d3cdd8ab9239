#!/usr/bin/env bash
# Installs the peers, builds the benchmark and runs it. Takes a configured build folder, and then
# the arguments of weir_bench.
set -euo pipefail

build=$(realpath "${1:?usage: scripts/bench.sh BUILD [FLAG...] [NAME...]}")
shift
cd "$(dirname "$0")/.."
peers=$build/peers
drivers=tests/bench/drivers

depends() { apt-cache depends --important "$@" | awk '$1 == "Depends:" { print $2 }' | sort -u; }

# The servers are unpacked, because installing them would start system services.
install_servers() {
  local as_root=() servers packages
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  servers=(nats-server redis-server redis-tools "$(depends postgresql)")
  mapfile -t packages < <(depends "${servers[@]}" | grep '^lib')
  packages+=(etcd-server libnats-dev python3 python3-{celery,h2,protobuf,pydantic,redis,rq} tzdata)
  command -v npm >/dev/null || packages+=(nodejs npm)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-upgrade "${packages[@]}" >/dev/null

  rm -rf "$peers"
  mkdir -p "$peers/bin"
  (cd "$peers" && apt-get download -qq "${servers[@]}")
  for package in "$peers"/*.deb; do dpkg-deb --extract "$package" "$peers"; done
  ln -sr "$peers"/usr/sbin/nats-server "$peers"/usr/lib/postgresql/*/bin/{initdb,postgres} "$peers/bin"
  ln -s ../usr/bin/redis-server "$peers/bin"
  cmake "$build" --log-level=WARNING >/dev/null # To find libnats.
  touch "$peers/installed"
}

# From the next Debian, through the mirror that this machine uses.
install_new_nats() {
  local apt=$peers/next mirror options
  # shellcheck disable=SC2016 # The variable is apt's.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  mkdir -p "$apt/lists/partial"
  echo "deb $mirror trixie main" >"$apt/sources.list"
  options=(-o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$apt/lists"
    -o "Dir::Cache=$apt" -o APT::Sandbox::User=root)
  apt-get "${options[@]}" update -qq
  (cd "$peers" && apt-get "${options[@]}" download -qq nats-server/trixie)
  dpkg-deb --extract "$(find "$peers" -maxdepth 1 -name 'nats-server_2.10*.deb')" "$apt"
  ln -sr "$(find "$apt" -type f -name nats-server -executable)" "$peers/bin/nats-server-new"
}

if [[ ! -e $peers/installed ]]; then
  echo "Unpacking NATS, Redis and PostgreSQL in $peers, and installing the libraries that they need"
  install_servers
fi
[[ -e $peers/bin/nats-server-new ]] || install_new_nats
if [[ ! $drivers/node_modules/.package-lock.json -nt $drivers/package-lock.json ]]; then
  npm ci --prefix "$drivers" --ignore-scripts --silent
fi
npm ci --silent # It builds the SDK too.
BUILD=$build scripts/setup.sh tests # The S3 server.

cmake --build "$build" --target weir_bench weir_bench_jetstream
PATH=$PATH:$build/tools/bin exec "$build/weir_bench" "$@"
