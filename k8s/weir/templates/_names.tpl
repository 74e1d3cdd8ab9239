{{- define "weir.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "weir.publicUrl" -}}
{{ if .Values.publicUrl -}}
{{ .Values.publicUrl }}
{{- else if and .Values.ingress.enabled (not (hasPrefix "*" .Values.ingress.host)) -}}
{{ empty .Values.ingress.tls | ternary "http" "https" }}://{{ .Values.ingress.host }}
{{- else -}}
{{ empty .Values.tls.secretName | ternary "http" "https" }}://{{ include "weir.host" . }}:7431
{{- end }}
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

{{/* Not empty if the chart runs an etcd of its own. */}}
{{- define "weir.runsEtcd" -}}
{{ if not .Values.etcd.urls }}{{ include "weir.clustered" . }}{{ end }}
{{- end }}

{{/* Empty if etcd is reached without TLS. */}}
{{- define "weir.etcdSecret" -}}
{{ .Values.etcd.secretName | default (and (include "weir.runsEtcd" .) (print .Release.Name "-etcd")) }}
{{- end }}

{{- define "weir.etcdFlags" -}}
{{ with .Values.etcd.urls -}}
--etcd={{ join "," . }}
{{- else -}}
--etcd={{ range until 3 }}{{ if . }},{{ end }}https://{{ $.Release.Name }}-etcd-{{ . }}.{{ $.Release.Namespace }}.svc:2379{{ end }}
{{- end }}
{{- if include "weir.etcdSecret" . }} --etcd-ca=/run/weir/etcd/ca.crt --etcd-cert=/run/weir/etcd/tls.crt --etcd-key=/run/weir/etcd/tls.key{{ end }}
{{- end }}

{{/* A Service for one Pod, so that its address outlasts it. It takes a list: the context, the Pod's name and a port. */}}
{{- define "weir.podService" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ index . 1 }}
  labels: {{- include "weir.labels" (first .) | nindent 4 }}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{ index . 1 }}}
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: {{ last . }}}
{{- end }}

{{/* The value of a flag, from a list of its name and the flags. */}}
{{- define "weir.flag" -}}
{{ regexFind (print " " (first .) "[= ][^ ]+") (print " " (last . | join " ")) | regexFind "[^= ]*$" }}
{{- end }}

{{- define "weir.watchedType" -}}
{{ include "weir.flag" (list "--type" .Values.watcher.flags) | default .Values.watcher.type | default "ingest" }}
{{- end }}

{{/* The volume that is watched, for the dict of a Pod. */}}
{{- define "weir.watched" -}}
{{- $claim := required "watcher.claimName: name the PersistentVolumeClaim to watch" .Values.watcher.claimName -}}
mounts: [{name: ingest, mountPath: /ingest, readOnly: true}]
volumes: [{name: ingest, persistentVolumeClaim: {claimName: {{ quote $claim }}, readOnly: true}}]
{{- end }}
