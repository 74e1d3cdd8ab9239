{{- if include "weir.clustered" . }}
{{- /* A Service for each replica, so that its address outlasts its Pod. */}}
{{- range until (int .Values.replicas) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  labels: {{- include "weir.labels" $ | nindent 4 }}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{ $.Release.Name }}-{{ . }}}
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 7430}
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
