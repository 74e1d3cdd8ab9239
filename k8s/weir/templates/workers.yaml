{{- define "weir.workerProbes" }}
ports:
  - {name: http, containerPort: 7431}
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- $seen := dict }}
{{- range $i, $worker := .Values.workers }}
{{- $component := print "worker-" (.name | default (regexReplaceAll "[^a-z0-9]+" (lower .type) "-" | trimAll "-")) }}
{{- if hasKey $seen $component }}
  {{- fail (printf "workers[%d].name: there is already a %s; give it a name of its own" $i $component) }}
{{- end }}
{{- $_ := set $seen $component true }}
{{- if not (or .command .app (and (not .standalone) (has .type (list "fetch" "ingest")))) }}
  {{- fail (printf "workers[%d].command: give the command, or the app, that runs jobs of the type %s" $i .type) }}
{{- end }}
{{- if and .app (or .command .standalone) }}
  {{- fail (printf "workers[%d].app: give either that or a command" $i) }}
{{- end }}
{{- if and .key (not $.Values.auth.existingSecret) (not (hasKey (include "weir.keys" $ | fromJson) .key)) }}
  {{- fail (printf "workers[%d].key: auth.keys has no key named %s" $i .key) }}
{{- end }}
{{- $slots := .slots | default 4 | int }}
{{- $drain := dig "drainSeconds" 1800 . | int }}
{{- $spec := dict "terminationGracePeriodSeconds" (add $drain 10) }}
{{- $pod := dict "root" $ "own" . "component" $component "role" (empty .app | ternary "work" "app") "spec" $spec "command" .command }}
{{- if not .standalone }}
  {{- $command := list (empty .addWeir | ternary "weir" "/opt/weir/bin/weir") "worker" (print "--type=" .type) }}
  {{- with .app }}
    {{- $command = list "weir-worker" . }}
  {{- end }}
  {{- $command = concat $command (list (print "--slots=" $slots) (print "--drain=" $drain "s") "--http=0.0.0.0:7431") }}
  {{- if and $.Values.watcher.enabled (eq .type "ingest") }}
    {{- $command = append $command "--root=/ingest" }}
  {{- end }}
  {{- $command = concat $command (.flags | default list) }}
  {{- with .command }}
    {{- $command = concat $command (list "--") . }}
  {{- end }}
  {{- $_ := set (set $pod "command" $command) "container" (include "weir.workerProbes" . | fromYaml) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "weir.labels" $ | nindent 4 }}
spec:
  {{- if not .autoscaling }}
  replicas: {{ dig "replicas" 1 . | toJson }}
  {{- end }}
  {{- /* A percentage could round down to 0, and then a new Pod would wait for ever for a GPU. */}}
  strategy: {{ .strategy | default (fromYaml "rollingUpdate: {maxUnavailable: 1}") | toJson }}
  progressDeadlineSeconds: {{ add $drain 600 }}
  selector:
    matchLabels:
      {{- include "weir.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template: {{- include "weir.pod" $pod | nindent 4 }}
{{- with .autoscaling }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "weir.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $component }}}
  minReplicaCount: {{ int .min }}
  maxReplicaCount: {{ int .max }}
  pollingInterval: 5
  triggers:
    {{- if $.Values.keda.push }}
    - type: external-push
      metadata:
        scalerAddress: {{ include "weir.host" $ }}:7432
        type: {{ quote $worker.type }}
        slots: {{ quote $slots }}
    {{- else }}
    - type: metrics-api
      metadata:
        url: {{ empty $.Values.tls.secretName | ternary "http" "https" }}://{{ include "weir.host" $ }}:7431/usable-slots?type={{ $worker.type }}
        valueLocation: usable_slots
        targetValue: {{ quote $slots }}
        {{- if $.Values.auth.enabled }}
        authMode: bearer
        {{- end }}
      {{- if or $.Values.auth.enabled $.Values.tls.secretName }}
      authenticationRef: {name: {{ $.Release.Name }}}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{- if and (include "weir.scales" .) (not .Values.keda.push) (or .Values.auth.enabled .Values.tls.secretName) }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  secretTargetRef:
    {{- if .Values.auth.enabled }}
    - {parameter: token, name: {{ include "weir.keysSecret" . | quote }}, key: read}
    {{- end }}
    {{- with .Values.tls.secretName }}
    - {parameter: ca, name: {{ quote . }}, key: ca.crt}
    {{- end }}
{{- end }}
