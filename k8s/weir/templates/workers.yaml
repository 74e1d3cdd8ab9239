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
{{- $watched := include "weir.watchedType" . }}
{{- $types := list }}
{{- range .Values.workers }}{{ $types = append $types .type }}{{ end }}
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
{{- if and .capacity .standalone }}
  {{- fail (printf "workers[%d].capacity: a standalone worker states its own, so put it in the command" $i) }}
{{- end }}
{{- if and .key (not $.Values.auth.existingSecret) (not (hasKey (include "weir.keys" $ | fromJson) .key)) }}
  {{- fail (printf "workers[%d].key: auth.keys has no key named %s" $i .key) }}
{{- end }}
{{- $slots := .slots | default 4 | int }}
{{- $drain := dig "drainSeconds" 1800 . | int }}
{{- $spec := dict "terminationGracePeriodSeconds" (add $drain 10) }}
{{- $pod := dict "root" $ "own" . "component" $component "role" (empty .app | ternary "work" "app") "spec" $spec "command" .command }}
{{- /* If no worker names the watcher's type, it must be one of an app's others. */}}
{{- $takesFiles := and $.Values.watcher.enabled (or (eq .type $watched) (and .app (not (has $watched $types)))) }}
{{- range .volumeMounts }}
  {{- if or (eq .name "ingest") (eq .mountPath "/ingest") }}{{ $takesFiles = false }}{{ end }}
{{- end }}
{{- if $takesFiles }}
  {{- $pod = merge $pod (include "weir.watched" $ | fromYaml) }}
{{- end }}
{{- if not .standalone }}
  {{- $command := list (empty .addWeir | ternary "weir" "/opt/weir/bin/weir") "worker" (print "--type=" .type) }}
  {{- with .app }}
    {{- $command = list "weir-worker" . }}
  {{- end }}
  {{- $command = concat $command (list (print "--slots=" $slots) (print "--drain=" $drain "s") "--http=0.0.0.0:7431") }}
  {{- with .capacity }}
    {{- $command = append $command (print "--capacity=" (int64 .)) }}
  {{- end }}
  {{- if and $takesFiles (not (include "weir.flag" (list "--root" .flags))) }}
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
        {{- if $worker.app }}
        app: "true"
        {{- end }}
    {{- else }}
    - type: metrics-api
      metadata:
        url: {{ empty $.Values.tls.secretName | ternary "http" "https" }}://{{ include "weir.host" $ }}:7431/usable-slots?type={{ $worker.type }}{{ if $worker.app }}&app=true{{ end }}
        valueLocation: usable_slots
        targetValue: {{ quote $slots }}
        {{- with compact (list ($.Values.auth.enabled | ternary "bearer" "") (and $.Values.tls.secretName "tls")) }}
        {{- /* Up to 2.17 KEDA reads only the first. Later it prefers the second, and ignores `ca` without tls. */}}
        authMode: {{ first . }}
        authModes: {{ join "," . | quote }}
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
    {{- /* KEDA insists on a certificate with `ca`, though the coordinator asks for none. */}}
    - {parameter: cert, name: {{ quote . }}, key: tls.crt}
    - {parameter: key, name: {{ quote . }}, key: tls.key}
    {{- end }}
{{- end }}
