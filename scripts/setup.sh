#!/usr/bin/env bash
# Installs whatever is missing for one purpose: Debian or Ubuntu packages, and the few programs that
# those lack, from conda-forge into BUILD/tools. Usage: setup.sh [PURPOSE]
set -euo pipefail

declare -A tools=() # Each program's packages in conda-forge.
pythons=()          # Folders in BUILD, each with a Python from conda-forge.
declare -A in_python=(
  [python-3.10]='python=3.10'
  [python-new]='python>=3.14 mypy opentelemetry-sdk ruff types-protobuf'
  [python-spacy]='spacy-model-en_core_web_md'
)
in_every_python='flask gevent gunicorn h2 hypothesis numpy protobuf pydantic pytest'
case ${1:-build} in
  build)
    packages=(
      bsdutils ca-certificates ccache cmake curl g++ jq mold ninja-build openssl pkg-config procps
      libabsl-dev libcli11-dev libcpp-httplib-dev libcurl4-openssl-dev libfmt-dev libgmock-dev
      libgnutls28-dev libgrpc++-dev libgtest-dev libjemalloc-dev libjs-chart.js libmicrohttpd-dev
      libprotobuf-dev librapidcheck-dev librocksdb-dev libspdlog-dev libssl-dev libyaml-cpp-dev
      nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc zlib1g-dev
      libbrotli-dev libpugixml-dev libre2-dev libzstd-dev tzdata
    )
    ;;
  lint)
    packages=(clang-format-19 git golang-go libnats-dev shellcheck)
    pythons=(python-new)
    # From version 22, clang-tidy skips system headers, and takes a third of the time.
    tools=([buf]=buf [clang-tidy-22]='clang-22 clang-tools=22' [npm]=nodejs)
    ;;
  tests) packages=() tools=([weed]=seaweedfs) ;;
  sdks)
    packages=(python3-build python3-setuptools python3-wheel)
    tools=([npm]=nodejs)
    ;;
  sdk-tests)
    packages=(git python3-{flask,gevent,grpcio,gunicorn,h2,hypothesis,numpy,pip,protobuf,pydantic,pytest,venv})
    pythons=(python-3.10 python-new)
    tools=([weed]=seaweedfs)
    ;;
  cluster-tests) packages=(etcd-client etcd-server git iproute2 python3-{grpcio,h2,protobuf,pydantic}) ;;
  fuzz) packages=(clang-19 libclang-rt-19-dev) ;;
  integrations)
    packages=(chromium etcd-server golang-go mypy prometheus python3-{grpcio,h2,jsonschema,protobuf,pydantic,yaml})
    tools=([docker-compose]=docker-compose [grpcurl]=grpcurl [helm]=kubernetes-helm [npm]=nodejs)
    ;;
  search) packages=() pythons=(python-spacy) ;;
  k8s)
    packages=(buildah dpkg-dev etcd-client etcd-server file git iproute2 mmdebstrap python3-yaml)
    tools=([grpcurl]=grpcurl [helm]=kubernetes-helm [kubectl]=kubernetes-client
      [kube-apiserver]=kubernetes-server)
    ;;
  package) packages=(dpkg-dev file python3-{build,setuptools,wheel}) ;;
  chart) packages=() tools=([helm]=kubernetes-helm) ;;
  *) echo "setup.sh: no such purpose: $1" >&2 && exit 2 ;;
esac

for program in "${!tools[@]}"; do
  command -v "$program" >/dev/null && continue
  if ! command -v micromamba >/dev/null; then
    echo "$program is not in PATH; install it, or install micromamba and this will" >&2
    exit 1
  fi
  prefix=$(realpath -m "${BUILD:-build}/tools")
  [[ -d $prefix ]] && verb=install || verb=create
  read -ra wanted <<<"${tools[$program]}"
  echo "Installing ${wanted[*]} from conda-forge in $prefix"
  micromamba "$verb" --yes --quiet --prefix "$prefix" --channel conda-forge "${wanted[@]}"
done

for name in "${pythons[@]}"; do
  prefix=$(realpath -m "${BUILD:-build}/$name")
  read -ra listed <<<"${in_python[$name]} $in_every_python"
  wanted=()
  for package in "${listed[@]}"; do
    compgen -G "$prefix/conda-meta/${package%%[=>]*}-[0-9]*.json" >/dev/null || wanted+=("$package")
  done
  ((${#wanted[@]})) || continue
  [[ -d $prefix/conda-meta ]] && verb=install || verb=create
  echo "Installing ${wanted[*]} from conda-forge in $prefix"
  micromamba "$verb" --yes --quiet --prefix "$prefix" --channel conda-forge "${listed[@]}"
done

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. Install the equivalents of: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | sort -u) != installed ]]; then
    missing+=("$package")
  fi
done
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)
echo "Installing missing packages${as_root[*]:+ with sudo}: ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -y -qq --no-install-recommends "${missing[@]}"
