# Turns everything on.
image: localhost/weir:test
config:
  max_queued: 10000000
  min_free_bytes: 1048576
  pools:
    gpu: {limit: 3}
  types:
    nap: {pools: [gpu]}
workers:
  - type: Shout.v1
    command: [sh, -c, 'tr a-z A-Z; printf " %s" "$0"', '$$ $(WEIR_API_KEY)']
    replicas: 2
  - type: nap
    command: [sh, -c, 'touch /tmp/started; until [ -e /tmp/wake ]; do sleep 0.1; done; echo rested']
    slots: 2
    drainSeconds: 300
    autoscaling: {max: 10}
  - type: ingest
    command: [sh, -c, 'wc -w <"$WEIR_FILE"']
  - type: fetch
    replicas: null
  - type: own
    standalone: true
    command: [weir, worker, --type, own, --, cat]
    env:
      - {name: GREETING, value: hello}
  - type: bare
    image: localhost/base
    addWeir: true
    command: [rev]
    key: bare
  - type: count_words
    image: localhost/tutorial:test
    app: pipeline:app
auth:
  keys:
    bare: {roles: [work], types: [bare]}
backup: {schedule: "0 3 * * *", claimName: backups, keep: 1}
ingress: {enabled: true, host: weir.example.com}
watcher:
  enabled: true
  claimName: files
  flags: [--poll, 500ms, --settle, 100ms]
tls:
  secretName: weir-tls
networkPolicy:
  enabled: true
  workerEgress: [{ports: [{port: 443}]}]
monitoring:
  serviceMonitor: true
  prometheusRule: true
  grafanaDashboard: true
  labels: {release: prometheus}
