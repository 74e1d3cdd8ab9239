{{- define "weir.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "weir.keysSecret" -}}
{{ .Values.auth.existingSecret | default (print .Release.Name "-keys") }}
{{- end }}

{{/* The API keys that the chart makes, by name. */}}
{{- define "weir.keys" -}}
{{- $keys := dict "app" (dict "roles" (list "work" "submit" "declare")) }}
{{- range list "admin" "read" "submit" "work" }}{{ $_ := set $keys . (dict "roles" (list .)) }}{{ end }}
{{- range $name, $key := .Values.auth.keys }}
  {{- if or (hasKey $keys $name) (eq $name "keys") }}{{ fail (printf "auth.keys.%s: the chart uses that name" $name) }}{{ end }}
  {{- $_ := set $keys $name $key }}
{{- end }}
{{- toJson $keys }}
{{- end }}

{{/* Nothing here changes with the version, so it can also select. */}}
{{- define "weir.labels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weir.coordinatorLabels" -}}
{{ include "weir.labels" . }}
app.kubernetes.io/component: coordinator
{{- end }}

{{/* Not empty if any worker is autoscaled. */}}
{{- define "weir.scales" -}}
{{ range .Values.workers }}{{ if .autoscaling }}true{{ end }}{{ end }}
{{- end }}

{{/* Not empty if there are several coordinators. */}}
{{- define "weir.clustered" -}}
{{ if gt (int .Values.replicas) 1 }}true{{ end }}
{{- end }}

{{/* What the chart's own Pods connect to. With a list, they notice a dead host sooner. */}}
{{- define "weir.address" -}}
{{ if include "weir.clustered" . -}}
{{ range until (int .Values.replicas) }}{{ if . }},{{ end }}{{ $.Release.Name }}-{{ . }}.{{ $.Release.Namespace }}.svc:7430{{ end }}
{{- else -}}
{{ include "weir.host" . }}:7430
{{- end }}
{{- end }}

{{- define "weir.etcdFlags" -}}
{{ with .Values.etcd.urls -}}
--etcd={{ join "," . }}
{{- else -}}
--etcd={{ range until 3 }}{{ if . }},{{ end }}http://{{ $.Release.Name }}-etcd-{{ . }}.{{ $.Release.Name }}-etcd:2379{{ end }}
{{- end }}
{{- if .Values.etcd.secretName }} --etcd-ca=/run/weir/etcd/ca.crt --etcd-cert=/run/weir/etcd/tls.crt --etcd-key=/run/weir/etcd/tls.key{{ end }}
{{- end }}
