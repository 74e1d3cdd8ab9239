# From the root of the checkout: docker build -f k8s/Dockerfile -t weir .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh && apt-get install -y -qq --no-install-recommends make
COPY . .
ARG CMAKE_FLAGS
# So that a cache from an earlier build, mounted at /root/.cache/ccache, is of use.
ENV CCACHE_BASEDIR=/src CCACHE_NOHASHDIR=1 LANG=C.UTF-8
RUN make build CMAKE_FLAGS="-DWEIR_TESTS=OFF ${CMAKE_FLAGS}" && packaging/archive.sh build /opt/weir

# The worker of compose.yaml. It shows how to add Weir to an image of your own.
FROM ${BASE} AS tutorial
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
       python3-h2 python3-protobuf python3-pydantic \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 /work
COPY --from=build /opt/weir /opt/weir
COPY sdk/python/weir /app/weir
COPY examples/tutorial/pipeline.py /app/
ENV PATH=/opt/weir/bin:/usr/sbin:/usr/bin PYTHONPATH=/app PYTHONUNBUFFERED=1
USER 65532:65532
WORKDIR /work
CMD ["python3", "-m", "weir", "pipeline:app"]

FROM ${BASE}
# The chart's scripts need busybox, curl and jq.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
       busybox-static ca-certificates curl jq tzdata \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --home-dir /tmp weir \
    && install -d -o weir -g weir /data \
    && ln -s /opt/weir/bin/weir /usr/bin/weir \
    && ln -s /opt/weir/share/weir /usr/share/weir
COPY --from=build /opt/weir /opt/weir
USER 65532:65532
EXPOSE 7430 7431
ENTRYPOINT ["weir"]
