{{- if eq (toString .Values.idleFirst.enabled) "auto" | ternary (include "weir.scales" .) .Values.idleFirst.enabled }}
{{- $name := print .Release.Name "-idle-first" }}
{{- $command := list "sh" "-c" (.Files.Get "files/idle-first.sh") "idle-first" (print .Release.Name "-worker-") }}
{{- $spec := dict "serviceAccountName" $name "automountServiceAccountToken" true }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "weir.labels" . | nindent 6 }}
      app.kubernetes.io/component: idle-first
  template:
    {{- include "weir.pod" (dict "root" . "own" .Values.idleFirst "component" "idle-first" "role" "read" "command" $command "spec" $spec) | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
