{{- if include "weir.clustered" . }}
{{- range until (int .Values.replicas) }}
---
{{ include "weir.podService" (list $ (printf "%s-%d" $.Release.Name .) 7430) }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "weir.coordinatorLabels" . | nindent 6 }}
{{- end }}
