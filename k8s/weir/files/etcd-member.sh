#!/bin/sh
# Runs before each of the chart's etcd members, and leaves in /start the flags that depend on the
# state of the cluster. A member with an empty volume helps to found the cluster, or is added anew.
set -eu
service=${POD%-*}
me=$POD.$service
others=$(printf "%s.$service\n" "$service-0" "$service-1" "$service-2" | grep -vxF "$me")
# etcd's own images have no shell to read the flags with.
cp /bin/busybox /start

ask() {
  curl --silent --show-error --fail --http1.1 --max-time 10 \
    --cacert /run/etcd/ca.crt --cert /run/etcd/tls.crt --key /run/etcd/tls.key "$@"
}
# SCHEME PORT/PATH
all_answer() {
  for host in $others; do ask --output /dev/null "$1://$host:$2" || return; done
}
# PORT/PATH [BODY]
ask_any() {
  for scheme in https http; do
    for host in $others; do ask "$scheme://$host:$1" ${2:+--data "$2"} && return; done
  done
}
# METHOD BODY
member() { ask_any "2379/v3/cluster/member/$1" "$2"; }
# Empty if it is not a member.
my_id() {
  list=$(member list '{}') &&
    echo "$list" | jq -r --arg me "//$me:" '.members[] | select(.peerURLs[0] | contains($me)) | .ID'
}

# A cluster that was made without TLS has plain URLs in its data. A member keeps its own until both
# others have certificates, since one without could not send it a snapshot.
move_to_tls() {
  all_answer https 2379/version && id=$(my_id) &&
    member update "{\"ID\": \"$id\", \"peerURLs\": [\"https://$me:2380\"]}" >/dev/null
}

# The old member must go: under its id, an empty one could vote against commits that it had stored.
replace() {
  own=https
  case $members in *'"http://'*) all_answer https 2379/version || own=http ;; esac
  id=$(my_id) || return
  [ -z "$id" ] || member remove "{\"ID\": \"$id\"}" >/dev/null || return
  added=$(member add "{\"peerURLs\": [\"$own://$me:2380\"]}") || return
  cluster=$(echo "$added" |
    jq -r '[.members[].peerURLs[0] | "\(split("/")[2] | split(".")[0])=\(.)"] | join(",")')
  initial="--initial-cluster-state=existing --initial-cluster=$cluster"
}

# Only all three found a cluster, so that two which lost their volumes never outvote the third.
found_or_replace() {
  if members=$(ask_any 2380/members); then
    echo "$members" | jq -e --arg me "https://$me:2380" \
      'any(.peerURLs == [$me] and .name and (.clientURLs | not))' >/dev/null || replace
  else
    all_answer http 2382/empty
  fi
}

own=https
initial=
if [ ! -d /data/etcd/member/wal ]; then
  mkdir -p /start/served
  touch /start/served/empty
  busybox httpd -f -p 2382 -h /start/served &
  until found_or_replace; do
    echo "This volume is empty. Waiting until both other members are running, or are empty too."
    own=https
    sleep 2
  done
  kill $!
elif [ ! -e /data/tls ]; then
  move_to_tls || own=http
fi

clients=https://0.0.0.0:2379
if [ $own = https ]; then
  touch /data/tls
else
  rm -f /data/tls
  clients=$clients,http://0.0.0.0:2379
  echo "This member still takes connections without TLS. Restart it once the others are upgraded."
fi
echo "--listen-client-urls=$clients --listen-peer-urls=$own://0.0.0.0:2380" \
  "--initial-advertise-peer-urls=$own://$me:2380 $initial" >/start/flags
