{{/*
The template of every Pod. It takes a dict:
  root       the chart's context
  component  its label
  own        its values: flags, env, resources and so on
  role       the API key that it gets
  command    its container's
  container, spec, mounts, volumes   what else it needs; all optional
*/}}
{{- define "weir.pod" -}}
{{- $values := .root.Values }}
{{- $tls := $values.tls.secretName }}
{{- $env := list }}
{{- $mounts := append (.mounts | default list) (dict "name" "tmp" "mountPath" "/tmp") }}
{{- $volumes := append (.volumes | default list) (dict "name" "tmp" "emptyDir" dict) }}
{{- /* In the coordinator's own Pod loopback will do, unless a certificate must match the name. */}}
{{- if or $tls (ne .component "coordinator") }}
  {{- $env = append $env (dict "name" "WEIR_ADDRESS" "value" (include "weir.address" .root)) }}
{{- end }}
{{- if $values.auth.enabled }}
  {{- $key := dict "secretKeyRef" (dict "name" (include "weir.keysSecret" .root) "key" .role) }}
  {{- $env = append $env (dict "name" "WEIR_API_KEY" "valueFrom" $key) }}
{{- end }}
{{- if $tls }}
  {{- $env = append $env (dict "name" "WEIR_TLS_CA" "value" "/run/weir/ca/ca.crt") }}
  {{- $mounts = append $mounts (dict "name" "ca" "mountPath" "/run/weir/ca" "readOnly" true) }}
  {{- $only := list (dict "key" "ca.crt" "path" "ca.crt") }}
  {{- $volumes = append $volumes (dict "name" "ca" "secret" (dict "secretName" $tls "items" $only)) }}
{{- end }}
{{- if and $values.watcher.enabled (or (eq .component "watcher") (eq (.own.type | default "") "ingest")) }}
  {{- $claim := required "watcher.claimName: name the PersistentVolumeClaim to watch" $values.watcher.claimName }}
  {{- $mounts = append $mounts (dict "name" "ingest" "mountPath" "/ingest" "readOnly" true) }}
  {{- $volumes = append $volumes (dict "name" "ingest" "persistentVolumeClaim" (dict "claimName" $claim "readOnly" true)) }}
{{- end -}}
metadata:
  labels:
    {{- include "weir.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  {{- with .own.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  imagePullSecrets: {{ toJson $values.imagePullSecrets }}
  {{- with merge (pick .own "nodeSelector" "tolerations" "affinity") (.spec | default dict) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - name: weir
      image: {{ .own.image | default $values.image | quote }}
      imagePullPolicy: {{ $values.imagePullPolicy }}
      command:
        {{- /* Kubernetes would expand $(NAME), and turn $$ into $. */}}
        {{- range .command }}
        - {{ replace "$" "$$" . | toJson }}
        {{- end }}
      env: {{- concat $env (.own.env | default list) | toYaml | nindent 8 }}
      resources: {{ .own.resources | default (fromYaml "requests: {cpu: 100m, memory: 64Mi}") | toJson }}
      securityContext: {{- include "weir.confined" . | nindent 8 }}
      volumeMounts: {{- concat $mounts (.own.volumeMounts | default list) | toYaml | nindent 8 }}
      {{- with .container }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  volumes: {{- concat $volumes (.own.volumes | default list) | toYaml | nindent 4 }}
{{- end }}

{{- define "weir.confined" -}}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
readOnlyRootFilesystem: true
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* An affinity that keeps Pods with the given labels on different nodes. */}}
{{- define "weir.apart" -}}
podAntiAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
    - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {{ toJson . }}}}
{{- end }}
