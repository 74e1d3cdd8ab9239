{{- if .Values.watcher.enabled }}
{{- $command := concat (list "weir" "watch" "/ingest") (.Values.watcher.flags | default list) }}
{{- if not (include "weir.flag" (list "--type" $command)) }}
  {{- $command = append $command (print "--type=" (include "weir.watchedType" .)) }}
{{- end }}
{{- $pod := dict "root" . "own" .Values.watcher "component" "watcher" "role" "submit" "command" $command }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-watcher
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "weir.labels" . | nindent 6 }}
      app.kubernetes.io/component: watcher
  template:
    {{- include "weir.pod" (merge $pod (include "weir.watched" . | fromYaml)) | nindent 4 }}
{{- end }}
