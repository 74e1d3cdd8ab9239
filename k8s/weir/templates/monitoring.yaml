{{- $labels := merge (include "weir.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson $labels }}
spec:
  # Whatever the release is called, its series have job="weir".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "weir.coordinatorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      {{- if .Values.auth.enabled }}
      authorization:
        credentials: {name: {{ include "weir.keysSecret" . | quote }}, key: read}
      {{- end }}
      {{- with .Values.tls.secretName }}
      scheme: https
      tlsConfig:
        serverName: {{ include "weir.host" $ }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson $labels }}
{{- $rules := .Files.Get "files/alerts.yaml" }}
{{- if .Values.monitoring.serviceMonitor }}
  {{- /* The series' labels are then known, so each release's rules can keep to its own. */}}
  {{- $own := printf `${1}{namespace="%s",service="%s",${2}}` .Release.Namespace .Release.Name }}
  {{- $rules = regexReplaceAll `\b(weir_\w+)(?:\{([^}]*)\})?` $rules $own }}
{{- end }}
spec: {{- $rules | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-grafana
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  weir.json: {{ .Files.Get "files/grafana.json" | toJson }}
{{- end }}
