{{- define "weir.coordinatorPod" }}
{{- $scheme := .Values.tls.secretName | empty | ternary "HTTP" "HTTPS" }}
component: coordinator
role: admin  # For `kubectl exec`.
command:
  {{- if include "weir.clustered" . }}
  - sh
  - -ec
  - |
    case $HOSTNAME in *-0) weir cluster init --if-new --data=/data {{ include "weir.etcdFlags" . }} ;; esac
    exec "$@" --advertise="$HOSTNAME.{{ .Release.Namespace }}.svc:7430" {{ include "weir.etcdFlags" . }}
  - sh
  {{- end }}
  - weir
  - coordinator
  - --data=/data
  - --config=/run/weir/config/weir.yaml
  - --listen=0.0.0.0:7430
  - --http=0.0.0.0:7431
  - {{ .Values.auth.enabled | ternary "--api-keys=/run/weir/keys/keys" "--insecure" }}
  {{- if .Values.keda.push }}
  - --scaler=0.0.0.0:7432
  {{- end }}
  {{- if .Values.tls.secretName }}
  - --tls-cert=/run/weir/tls/tls.crt
  - --tls-key=/run/weir/tls/tls.key
  {{- if include "weir.clustered" . }}
  - --tls-peer-ca=/run/weir/tls/ca.crt
  {{- end }}
  {{- end }}
  {{- range .Values.coordinator.flags }}
  - {{ toJson . }}
  {{- end }}
env:
  - {name: WEIR_PUBLIC_URL, value: {{ include "weir.publicUrl" . | quote }}}
  {{- with (.Values.blobs).region }}
  - {name: AWS_REGION, value: {{ quote . }}}
  {{- end }}
  {{- with (.Values.blobs).endpoint }}
  - {name: AWS_ENDPOINT_URL_S3, value: {{ quote . }}}
  {{- end }}
{{- with (.Values.blobs).secretName }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
spec:
  securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
  {{- if include "weir.clustered" . }}
  affinity: {{- include "weir.apart" (include "weir.coordinatorLabels" . | fromYaml) | nindent 4 }}
  {{- end }}
container:
  ports:
    - {name: grpc, containerPort: 7430}
    - {name: http, containerPort: 7431}
  # The port opens only once the store has been recovered.
  startupProbe:
    httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
    periodSeconds: 1
    failureThreshold: {{ int .Values.coordinator.recoverySeconds }}
  # Often, because after a crash the workers must reach it again within their leases.
  readinessProbe:
    httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
    periodSeconds: 1
    timeoutSeconds: 5
    failureThreshold: 30
  livenessProbe:
    httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
    timeoutSeconds: 5
    failureThreshold: 6
# Whole folders, because a subPath never sees an update.
mounts:
  - {name: data, mountPath: /data}
  - {name: config, mountPath: /run/weir/config, readOnly: true}
  {{- if .Values.auth.enabled }}
  - {name: keys, mountPath: /run/weir/keys, readOnly: true}
  {{- end }}
  {{- if .Values.tls.secretName }}
  - {name: tls, mountPath: /run/weir/tls, readOnly: true}
  {{- end }}
  {{- if include "weir.etcdSecret" . }}
  - {name: etcd, mountPath: /run/weir/etcd, readOnly: true}
  {{- end }}
volumes:
  {{- with include "weir.etcdSecret" . }}
  - {name: etcd, secret: {secretName: {{ quote . }}}}
  {{- end }}
  - {name: config, configMap: {name: {{ .Release.Name }}-config}}
  {{- if .Values.auth.enabled }}
  - {name: keys, secret: {secretName: {{ include "weir.keysSecret" . | quote }}}}
  {{- end }}
  {{- with .Values.tls.secretName }}
  - {name: tls, secret: {secretName: {{ quote . }}}}
  {{- end }}
{{- end -}}

apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.coordinatorLabels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ .Release.Name }}
  # Otherwise a Pod that never gets ready blocks the upgrade that would fix it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "weir.coordinatorLabels" . | nindent 6 }}
  template:
    {{- $pod := include "weir.coordinatorPod" . | fromYaml }}
    {{- include "weir.pod" (set (set $pod "root" .) "own" .Values.coordinator) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.coordinator.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.coordinator.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.coordinatorLabels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  ipFamilyPolicy: PreferDualStack
  selector: {{- include "weir.coordinatorLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7430}
    - {name: http, port: 7431, appProtocol: {{ empty .Values.tls.secretName | ternary "http" "https" }}}
    {{- if .Values.keda.push }}
    - {name: grpc-scaler, port: 7432}
    {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
  labels: {{- include "weir.labels" . | nindent 4 }}
data:
  {{- $config := deepCopy .Values.config }}
  {{- with (.Values.blobs).url }}
    {{- if hasKey $config "blobs" }}{{ fail "blobs.url: give either that or config.blobs" }}{{ end }}
    {{- $_ := set $config "blobs" . }}
  {{- end }}
  weir.yaml: | {{- toYaml $config | nindent 4 }}
