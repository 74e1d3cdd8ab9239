{{- with .Values.ingress }}
{{- if .enabled }}
{{- if not $.Values.auth.enabled }}
  {{- fail "ingress.enabled: whoever reached it would be an admin; set auth.enabled too" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $.Release.Name }}
  labels: {{- include "weir.labels" $ | nindent 4 }}
  {{- $https := and $.Values.tls.secretName (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") }}
  annotations: {{ include "weir.over" (list ($https | default dict) .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: {{ toJson .tls }}
  rules:
    - host: {{ required "ingress.host: give the coordinator's host name" .host | quote }}
      http:
        paths:
          {{- /* An upgrade with --reuse-values may lack the value. */}}
          {{- range dig "dashboard" true . | ternary (list "/") (list "/callbacks/" "/output/") }}
          - path: {{ . }}
            pathType: Prefix
            backend: {service: {name: {{ $.Release.Name }}, port: {name: http}}}
          {{- end }}
{{- end }}
{{- end }}
