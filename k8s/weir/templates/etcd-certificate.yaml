{{- if and (include "weir.runsEtcd" .) (not .Values.etcd.secretName) }}
{{- $name := include "weir.etcdSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
  {{- /* Nothing could renew them, since the authority's key is not kept. */}}
  {{- $ca := genCA (print $name "-ca") 36500 }}
  {{- $hosts := list }}
  {{- range until 3 }}
    {{- $hosts = concat $hosts (list (printf "%s-%d.%s" $name . $name) (printf "%s-%d.%s.svc" $name . $.Release.Namespace)) }}
  {{- end }}
  {{- $own := genSignedCert $name nil $hosts 36500 $ca }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "weir.labels" . | nindent 4 }}
# A tool that renders without `lookup` makes a new authority each time, which would split the members.
immutable: true
data: {{ toJson $data }}
{{- end }}
