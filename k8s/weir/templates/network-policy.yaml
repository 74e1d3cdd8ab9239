{{- if .Values.networkPolicy.enabled }}
{{- $peers := .Values.networkPolicy }}
{{- $ours := dict "podSelector" (dict "matchLabels" (include "weir.labels" . | fromYaml)) }}
{{- /* A rule whose list of peers is empty would let everyone in, so it is left out. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  podSelector: {{ toJson $ours.podSelector }}
  policyTypes: [Ingress]
  {{- with $peers.monitoring }}
  ingress:
    - {ports: [{port: 7431}], from: {{ toJson . }}}
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "weir.coordinatorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - {ports: [{port: 7430}, {port: 7431}], from: {{ append ($peers.clients | default list) $ours | toJson }}}
    {{- with $peers.keda }}
    - {ports: [{port: {{ $.Values.keda.push | ternary 7432 7431 }}}], from: {{ toJson . }}}
    {{- end }}
    {{- with $peers.dashboard }}
    - {ports: [{port: 7431}], from: {{ toJson . }}}
    {{- end }}
{{- with $peers.workerEgress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-workers
  labels: {{- include "weir.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{ toJson $ours.podSelector.matchLabels }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [backup, coordinator, etcd, idle-first, watcher]}
  policyTypes: [Egress]
  egress:
    - {ports: [{port: 7430}], to: [{{ toJson $ours }}]}
    - {ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
