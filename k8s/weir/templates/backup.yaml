{{- define "weir.backupPod" }}
component: backup
role: admin
command:
  - sh
  - -ec
  - |
    cd /backups
    weir backup "{{ .Release.Name }}-$(date -u +%Y%m%dT%H%M%SZ).backup" "$@"
    ls {{ .Release.Name }}-????????T??????Z.backup | head -n -{{ int .Values.backup.keep }} | xargs -r rm
  - sh
  {{- range .Values.backup.flags }}
  - {{ toJson . }}
  {{- end }}
spec:
  restartPolicy: OnFailure
  securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
mounts:
  - {name: backups, mountPath: /backups}
volumes:
  - name: backups
    persistentVolumeClaim:
      claimName: {{ required "backup.claimName: name the PersistentVolumeClaim for the backups" .Values.backup.claimName | quote }}
{{- end -}}

{{- if .Values.backup.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-backup
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        {{- $pod := include "weir.backupPod" . | fromYaml }}
        {{- include "weir.pod" (set (set $pod "root" .) "own" .Values.backup) | nindent 8 }}
{{- end }}
