{{/*
The template of every Pod. It takes a dict:
  root       the chart's context
  component  its label
  own        its values: flags, env, resources and so on
  role       the API key that it gets
  command    its container's
  container, spec, env, envFrom, mounts, volumes   what else it needs; all optional
*/}}
{{- define "weir.pod" -}}
{{- $values := .root.Values }}
{{- $tls := $values.tls.secretName }}
{{- $env := .env | default list }}
{{- $resources := .own.resources | default (dict "requests" (dict "cpu" "100m" "memory" (empty .own.app | ternary "64Mi" "256Mi"))) }}
{{- $mounts := append (.mounts | default list) (dict "name" "tmp" "mountPath" "/tmp") }}
{{- $volumes := append (.volumes | default list) (dict "name" "tmp" "emptyDir" dict) }}
{{- /* In the coordinator's own Pod loopback will do, unless a certificate must match the name. */}}
{{- if or $tls (ne .component "coordinator") }}
  {{- $env = append $env (dict "name" "WEIR_ADDRESS" "value" (include "weir.address" .root)) }}
{{- end }}
{{- if $values.auth.enabled }}
  {{- $key := dict "secretKeyRef" (dict "name" (include "weir.keysSecret" .root) "key" (.own.key | default .role)) }}
  {{- $env = append $env (dict "name" "WEIR_API_KEY" "valueFrom" $key) }}
{{- end }}
{{- if $tls }}
  {{- $env = append $env (dict "name" "WEIR_TLS_CA" "value" "/run/weir/ca/ca.crt") }}
  {{- $mounts = append $mounts (dict "name" "ca" "mountPath" "/run/weir/ca" "readOnly" true) }}
  {{- $only := list (dict "key" "ca.crt" "path" "ca.crt") }}
  {{- $volumes = append $volumes (dict "name" "ca" "secret" (dict "secretName" $tls "items" $only)) }}
{{- end }}
{{- $securityContext := include "weir.over" (list (include "weir.confined" . | fromYaml) .own.securityContext) | fromJson }}
{{- $init := .own.initContainers | default list }}
{{- if .own.addWeir }}
  {{- $volumes = append $volumes (dict "name" "weir" "emptyDir" dict) }}
  {{- $mounts = append $mounts (dict "name" "weir" "mountPath" "/opt/weir" "readOnly" true) }}
  {{- $copy := dict "name" "add-weir" "image" $values.image "imagePullPolicy" $values.imagePullPolicy "resources" $resources }}
  {{- $_ := set $copy "command" (list "cp" "-R" "/opt/weir/." "/weir") }}
  {{- $_ := set $copy "volumeMounts" (list (dict "name" "weir" "mountPath" "/weir")) }}
  {{- $init = prepend $init (set $copy "securityContext" (include "weir.confined" . | fromYaml)) }}
{{- end -}}
{{- $usual := dict "automountServiceAccountToken" false "enableServiceLinks" false "imagePullSecrets" $values.imagePullSecrets }}
{{- $spec := include "weir.over" (list $usual .spec) | fromJson }}
{{- $_ := set $spec "securityContext" (include "weir.over" (list $spec.securityContext .own.podSecurityContext) | fromJson) }}
{{- $_ := set $spec "affinity" (include "weir.over" (list $spec.affinity .own.affinity) | fromJson) }}
{{- $asGiven := pick .own "serviceAccountName" "automountServiceAccountToken" "runtimeClassName" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" }}
{{- $labels := set (include "weir.labels" .root | fromYaml) "app.kubernetes.io/component" .component -}}
metadata:
  labels: {{ include "weir.over" (list .own.podLabels $labels) }}
  annotations: {{ .own.podAnnotations | default dict | toJson }}
spec:
  {{- include "weir.over" (list $spec $asGiven) | fromJson | toYaml | nindent 2 }}
  initContainers: {{ toJson $init }}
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
      envFrom: {{ concat (.envFrom | default list) (.own.envFrom | default list) | default list | toJson }}
      resources: {{ toJson $resources }}
      securityContext: {{ toJson $securityContext }}
      volumeMounts: {{- concat $mounts (.own.volumeMounts | default list) | toYaml | nindent 8 }}
      {{- with .container }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  volumes: {{- concat $volumes (.own.volumes | default list) | toYaml | nindent 4 }}
{{- end }}

{{/* The first of two dicts, with the entries of the second in place of its own. `merge` would drop false and 0. */}}
{{- define "weir.over" -}}
{{- $all := dict }}
{{- range . }}{{ range $name, $value := . }}{{ $_ := set $all $name $value }}{{ end }}{{ end }}
{{- toJson $all }}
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
