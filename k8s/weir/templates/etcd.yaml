{{- if include "weir.runsEtcd" . }}
{{- $name := print .Release.Name "-etcd" }}
{{- $labels := set (include "weir.labels" . | fromYaml) "app.kubernetes.io/component" "etcd" }}
{{- $members := list }}
{{- range until 3 }}
{{- $members = append $members (printf "%s-%d=https://%s-%d.%s:2380" $name . $name . $name) }}
{{- /* For the coordinators, which would otherwise lose every member in a quick rolling restart. */}}
---
{{ include "weir.podService" (list $ (printf "%s-%d" $name .) 2379) }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  replicas: 3
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  # Members check each other's addresses in DNS, which may keep an old one for this long.
  minReadySeconds: 30
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata: {labels: {{ toJson $labels }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      affinity: {{- include "weir.apart" $labels | nindent 8 }}
      {{- $pod := dict "name" "POD" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name")) }}
      {{- $mounts := list (dict "name" "data" "mountPath" "/data") (dict "name" "start" "mountPath" "/start") }}
      {{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/run/etcd" "readOnly" true) }}
      initContainers:
        - name: join
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          env: [{{ toJson $pod }}]
          command: [sh, -c, {{ .Files.Get "files/etcd-member.sh" | replace "$" "$$" | toJson }}]
          resources: {{ toJson .Values.etcd.resources }}
          securityContext: {{- include "weir.confined" . | nindent 12 }}
          volumeMounts: {{ toJson $mounts }}
      containers:
        - name: etcd
          image: {{ required "etcd.image: name an image that has etcd, or give etcd.urls" .Values.etcd.image | quote }}
          env:
            - {{ toJson $pod }}
            # For `kubectl exec`.
            - {name: ETCDCTL_ENDPOINTS, value: "https://$(POD).{{ $name }}:2379"}
            - {name: ETCDCTL_CACERT, value: /run/etcd/ca.crt}
            - {name: ETCDCTL_CERT, value: /run/etcd/tls.crt}
            - {name: ETCDCTL_KEY, value: /run/etcd/tls.key}
          command:
            - /start/busybox
            - sh
            - -ec
            - read -r flags </start/flags; exec "$0" "$@" $flags
            - etcd
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --initial-cluster={{ join "," $members }}
            - --advertise-client-urls=https://$(POD).{{ $name }}:2379
            - --listen-metrics-urls=http://0.0.0.0:2381
            {{- range list "--" "--peer-" }}
            - {{ . }}client-cert-auth
            - {{ . }}trusted-ca-file=/run/etcd/ca.crt
            - {{ . }}cert-file=/run/etcd/tls.crt
            - {{ . }}key-file=/run/etcd/tls.key
            {{- end }}
            - --heartbeat-interval=50
            - --election-timeout=500
            - --pre-vote
            - --snapshot-count=1000
            - --quota-backend-bytes=8589934592
            {{- range .Values.etcd.flags }}
            - {{ replace "$" "$$" . | toJson }}
            {{- end }}
          # A full member counts as ready, or the update that raises the quota would stop at the first.
          readinessProbe:
            httpGet: {path: "/health?exclude=NOSPACE", port: 2381}
          resources: {{ toJson .Values.etcd.resources }}
          securityContext: {{- include "weir.confined" . | nindent 12 }}
          volumeMounts: {{ toJson $mounts }}
      volumes:
        - {name: start, emptyDir: {}}
        - {name: tls, secret: {secretName: {{ include "weir.etcdSecret" . | quote }}}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.coordinator.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.etcd.storage | default "10Gi" | quote }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $labels }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {{ toJson $labels }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  podSelector: {matchLabels: {{ toJson $labels }}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {{ toJson $labels }}}
        - podSelector: {matchLabels: {{ include "weir.coordinatorLabels" . | fromYaml | toJson }}}
{{- end }}
