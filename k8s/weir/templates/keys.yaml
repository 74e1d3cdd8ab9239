{{- if and .Values.auth.keys (or .Values.auth.existingSecret (not .Values.auth.enabled)) }}
  {{- fail "auth.keys: needs auth.enabled, and no auth.existingSecret" }}
{{- end }}
{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}
{{- $name := include "weir.keysSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $lines := "" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
data:
  {{- range $name, $terms := include "weir.keys" . | fromJson }}
  {{- $key := get $kept $name | b64dec | default (randAlphaNum 40) }}
  {{- $lines = printf "%s%s:%s:name=%s" $lines (join "," .roles) $key $name }}
  {{- range $field, $list := pick $terms "tenants" "types" "pools" }}
  {{- $lines = printf "%s:%s=%s" $lines $field (join "," $list) }}
  {{- end }}
  {{- $lines = print $lines "\n" }}
  {{ quote $name }}: {{ b64enc $key | quote }}
  {{- end }}
  keys: {{ b64enc $lines | quote }}
{{- end }}
