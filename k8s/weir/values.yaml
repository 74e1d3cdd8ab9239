# Required: the image that you built from k8s/Dockerfile.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The coordinator's config file (docs/configuration.md). A change is reloaded, with no restart.
config: {}

# A bucket for values over 1 MiB. Without one they are on the coordinator's volume, and a cluster refuses them.
blobs:
  url: ""  # Such as s3://my-bucket/weir.
  region: ""
  # For a server other than Amazon's.
  endpoint: ""
  # Has AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. With a web identity, set coordinator.serviceAccountName instead.
  secretName: ""

# With 3, the coordinators are a cluster that outlasts a lost node (docs/cluster.md).
replicas: 1

# For more than one replica. Give either `urls` or `image`.
etcd:
  # An etcd of your own. Never Kubernetes' own.
  urls: []
  # The chart then runs three members, with mutual TLS.
  image: ""
  # Has ca.crt, tls.crt and tls.key: for https URLs, or in place of the Secret that the chart makes.
  secretName: ""
  # These come after the chart's own, and so replace them.
  flags: []
  # Kubernetes does not let this change in an upgrade.
  storage: 10Gi
  resources:
    requests: {cpu: 500m, memory: 2Gi}

coordinator:
  # Kubernetes lets neither change in an upgrade. Every commit waits for this disk's fsync.
  storage: 10Gi
  storageClass: ""
  # How long it may take to open its store before it is restarted.
  recoverySeconds: 1800
  # Each worker, the watcher, the backup and idleFirst take these settings too:
  #   flags, resources, env, envFrom, volumes, volumeMounts, initContainers, podLabels, podAnnotations,
  #   serviceAccountName, automountServiceAccountToken (false by default), runtimeClassName,
  #   priorityClassName, nodeSelector, tolerations, affinity, topologySpreadConstraints, and
  #   securityContext and podSecurityContext, whose entries replace the chart's one by one.
  flags: []
  # New jobs are refused at half of limits.memory, or without one, at half of the node's memory.
  resources:
    requests: {cpu: 500m, memory: 512Mi}

# A Deployment for each. Only `type` is required.
workers: []
#  - type: embed
#    name: embed                  # The default is the type.
#    image: example/embed:1       # The default is `image`.
#    command: [/app/embed]        # Run for each job.
#    addWeir: false               # If true, an init container adds /opt/weir, so any image will do.
#    standalone: false            # If true, `command` is a whole worker of your own, run once.
#    app: tasks:app               # In place of `command`: what the image's weir-worker is to run.
#                                 # `type` is then any one of its tasks.
#    key: embed                   # One of auth.keys. The default is `work`, or `app` with an app.
#    slots: 4
#    capacity: 24                 # Room for models in each process. Without it, one job's at a time.
#    resources: {limits: {nvidia.com/gpu: 1}}   # The container's, as Kubernetes has them.
#    drainSeconds: 1800           # How long a Pod that is removed may take to finish its jobs.
#    strategy: {rollingUpdate: {maxUnavailable: 1}}
#    replicas: 1                  # Or null, to leave it to an HPA of your own.
#    autoscaling: {min: 0, max: 10}   # Needs KEDA.

keda:
  # Workers start the moment that there is work, not within 5 s. It needs KEDA 2.20 and one replica.
  push: false

# A Pod that has idle workers removed before busy ones. It may patch every Pod in the namespace.
idleFirst:
  enabled: auto  # Whenever a worker has `autoscaling`.

# Saves the store to a volume.
backup:
  schedule: ""  # Such as "0 3 * * *".
  claimName: ""
  keep: 7

service:
  type: ClusterIP
  annotations: {}

# Where webhooks and browsers reach the coordinator over HTTP, for callback URLs and links to output.
# The default is the Ingress's host, or else the Service.
publicUrl: ""

ingress:
  enabled: false
  # If false, only /callbacks/ and /output/ are exposed, and not the dashboard or the HTTP API.
  dashboard: true
  className: ""
  host: ""
  annotations: {}
  tls: []

# Submits a job for each file that changes in a volume. The volume is at /ingest, read-only,
# in the watcher and in the workers of that type.
watcher:
  enabled: false
  type: ingest
  claimName: ""
  # inotify sees nothing that another node writes.
  flags: [--poll, 10s]

auth:
  # If false, whoever can reach the coordinator is its admin.
  enabled: true
  # In place of the generated Secret. docs/kubernetes.md lists its entries.
  existingSecret: ""
  # More keys for it, which may be confined (docs/security.md).
  keys: {}
  #  acme-web: {roles: [submit, read], tenants: [acme], types: [report]}

tls:
  # Has tls.crt, tls.key and ca.crt, for the name RELEASE.NAMESPACE.svc.
  secretName: ""

# Who may connect, beside the chart's own Pods, as lists of NetworkPolicy peers.
networkPolicy:
  enabled: false
  clients:
    - podSelector: {}
  monitoring:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  keda:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}
  # Such as the ingress controller.
  dashboard: []
  # Egress rules. If there are any, workers can reach only those, the coordinator and DNS.
  workerEgress: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  grafanaDashboard: false
  # Put on all three, for whatever selects them.
  labels: {}
