{{- if and (include "weir.clustered" .) (not .Values.etcd.urls) }}
{{- $name := print .Release.Name "-etcd" }}
{{- $labels := set (include "weir.labels" . | fromYaml) "app.kubernetes.io/component" "etcd" }}
{{- $members := list }}
{{- range until 3 }}
{{- $members = append $members (printf "%s-%d=http://%s-%d.%s:2380" $name . $name . $name) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  replicas: 3
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata: {labels: {{ toJson $labels }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      affinity: {{- include "weir.apart" $labels | nindent 8 }}
      containers:
        - name: etcd
          image: {{ required "etcd.image: name an image that has etcd, or give etcd.urls" .Values.etcd.image | quote }}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --initial-cluster={{ join "," $members }}
            - --listen-peer-urls=http://0.0.0.0:2380
            - --listen-client-urls=http://0.0.0.0:2379
            - --initial-advertise-peer-urls=http://$(POD).{{ $name }}:2380
            - --advertise-client-urls=http://$(POD).{{ $name }}:2379
            - --heartbeat-interval=50
            - --election-timeout=500
            - --pre-vote
            - --snapshot-count=1000
            - --quota-backend-bytes=8589934592
          readinessProbe:
            httpGet: {path: /health, port: 2379}
          resources: {{ toJson .Values.etcd.resources }}
          securityContext: {{- include "weir.confined" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.coordinator.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $labels }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ toJson $labels }}}
---
# This etcd has no TLS and no password, and whoever reaches it can read and change every job.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  podSelector: {matchLabels: {{ toJson $labels }}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {{ toJson $labels }}}
        - podSelector: {matchLabels: {{ include "weir.coordinatorLabels" . | fromYaml | toJson }}}
{{- end }}
