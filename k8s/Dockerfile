# From the root of the checkout: docker build -f k8s/Dockerfile -t weir .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh && apt-get install -y -qq --no-install-recommends dpkg-dev file make
COPY . .
ARG CMAKE_FLAGS
# So that a cache from an earlier build, mounted at /root/.cache/ccache, is of use.
ENV CCACHE_BASEDIR=/src CCACHE_NOHASHDIR=1 LANG=C.UTF-8
RUN make build CMAKE_FLAGS="-DWEIR_TESTS=OFF ${CMAKE_FLAGS}" && packaging/build.sh build

FROM ${BASE}
RUN --mount=type=bind,from=build,source=/src/build/packages,target=/packages \
    apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends /packages/weir_*.deb \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --home-dir /tmp weir \
    && install -d -o weir -g weir /data
USER 65532:65532
EXPOSE 7430 7431
ENTRYPOINT ["weir"]
