#!/bin/sh
# Tells Kubernetes which workers' Pods are busy, so that it removes the others first when it scales in.
# It takes the start of their names.
set -u
account=${ACCOUNT_FOLDER:-/var/run/secrets/kubernetes.io/serviceaccount}
case $KUBERNETES_SERVICE_HOST in
  *:*) server="[$KUBERNETES_SERVICE_HOST]" ;;
  *) server=$KUBERNETES_SERVICE_HOST ;;
esac
pods="https://$server:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat "$account/namespace")/pods"
trap exit TERM

# A line for each Pod, with its cost. A worker is named HOST:PID.
costs() {
  weir stats --json | jq -r --arg start "$1" '
    [.workers[] | {pod: .name | split(":")[0], running}] | group_by(.pod)[]
    | select(.[0].pod | startswith($start) and test("\\A[a-z0-9-]+\\z"))
    | "\(.[0].pod)=\(if any(.running > 0) then 1 else 0 end)"'
}

told=
while true; do
  before=$told
  told=
  for line in $(costs "$1"); do
    case "$before " in
      *" $line "*) ;;
      *)
        printf 'Authorization: Bearer %s' "$(cat "$account/token")" |
          curl --silent --show-error --fail --output /dev/null --max-time 10 --cacert "$account/ca.crt" \
            --header @- --request PATCH --header 'Content-Type: application/merge-patch+json' "$pods/${line%=*}" \
            --data "{\"metadata\": {\"annotations\": {\"controller.kubernetes.io/pod-deletion-cost\": \"${line#*=}\"}}}" ||
          continue
        ;;
    esac
    told="$told $line"
  done
  sleep 5
done
