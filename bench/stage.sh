# shellcheck shell=bash disable=SC2154,SC2034,SC2153
# Control planes, workloads and the three clients. $stage holds the present cluster's and node's files.

stop() {
  kill "$@" 2>/dev/null || true
  wait "$@" 2>/dev/null || true
}

stop_jobs() {
  local job
  for job in $(jobs -p); do stop "$job"; done
}

# Starts an empty cluster and a node with no files and no bundled addons. Sets the commands that talk to it.
new_stage() {
  [[ -z ${plane:-} ]] || stop "$plane"
  stage=$(mktemp -d "$work/stage-XXXX")
  mkdir "$stage"/{manifests,bundles}
  jq -n '{apiVersion: "audit.k8s.io/v1", kind: "Policy", omitStages: ["ResponseStarted", "ResponseComplete"],
    rules: [{level: "Metadata", users: ["admin"]}, {level: "None"}]}' >"$stage/audit.yaml"
  "$root/scripts/control-plane" "$stage" --audit-policy-file audit.yaml --audit-log-path audit.log \
    --audit-log-maxsize 10000 &
  plane=$!
  until [[ -e $stage/kubeconfig ]]; do
    kill -0 "$plane" || die "the control plane did not start"
    sleep 0.1
  done
  server=$(awk '$1 == "server:" { print $2 }' "$stage/kubeconfig")
  authorization="Authorization: Bearer $(cut -d , -f 1 "$stage/tokens.csv")"
  printf '%s\n' "dir: $stage/manifests" 'baseDirs: []' "stateDir: $stage/state" "kubeconfig: $stage/kubeconfig" \
    'nodeName: bench' "bundleDir: $stage/bundles" >"$stage/config.yaml"

  manifestd=("$MANIFESTD" --config "$stage/config.yaml")
  kubectl=(env "HOME=$stage" kubectl --kubeconfig "$stage/kubeconfig")
  api=(curl --fail --silent --show-error --noproxy '*' --cacert "$stage/certs/apiserver.crt" --header "$authorization")
  floor=(curl --fail-early --no-progress-meter --parallel --parallel-immediate --parallel-max 16 --config)
  until "${api[@]}" --output /dev/null "$server/api/v1/namespaces/default" 2>/dev/null; do sleep 0.1; done
}

# Removes the ConfigMaps, manifestd's records and its store. In etcd that is one request a kind.
wipe() {
  local prefix
  for prefix in configmaps/default manifestd.io events; do
    jq -n --arg key "/registry/$prefix" '{key: ($key + "/" | @base64), range_end: ($key + "0" | @base64)}' |
      curl --fail --silent --noproxy '*' --output /dev/null --data @- \
        "http://127.0.0.1:$((${server##*:} + 1))/v3/kv/deleterange"
  done
  rm -rf "$stage/state"
  expect_config_maps 0
  sleep 0.5
}

expect_config_maps() {
  local found
  found=$("${api[@]}" "$server/api/v1/namespaces/default/configmaps" | jq '.items | length')
  ((found == $1)) || die "the cluster has $found ConfigMaps, not $1"
}

audit_mark() { stat --format %s "$stage/audit.log"; }

# Prints the number of requests, and of writes among them.
requests_since() {
  tail -c "+$(($1 + 1))" "$stage/audit.log" |
    awk '!/"verb":"(get|list|watch)"/ && !/dryRun=All/ { writes++ } END { print NR, writes + 0 }'
}

FILLER=$(printf 'x%.0s' {1..200})

PROBE_LABEL='labels: {probe: "true"}'

# scaled COUNT: that count at SCALE percent, and at least 1.
scaled() { echo $((($1 * ${SCALE:-100} + 99) / 100)); }

# config_map NAME VALUE [MORE METADATA]
config_map() {
  printf -- '---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  value: "%s"\n  filler: %s\n' \
    "$1${3:+, $3}" "$2" "$FILLER"
}

# declare_files COUNT [VALUE]: writes that many files of ten ConfigMaps.
declare_files() {
  local file object
  for ((file = 0; file < $1; file++)); do
    for object in {0..9}; do config_map "object-$file-$object" "${2:-0}"; done >"$stage/manifests/file-$file.yaml"
  done
}

# raw_applies ConfigMap|Secret COUNT: a curl configuration that applies objects like those of declare_files.
raw_applies() {
  jq -n --arg kind "$1" --argjson count "$2" --arg server "$server" --arg filler "$FILLER" '
    range($count) | "object-\(. / 10 | floor)-\(. % 10)" as $name
      | {url: "\($server)/api/v1/namespaces/default/\($kind | ascii_downcase)s/\($name)?fieldManager=raw&force=true",
         body: {apiVersion: "v1", $kind, metadata: {$name}, data: {value: "0000", $filler}}}' | as_curl_configuration
}

# replayed_writes: a curl configuration that sends what manifestd has written, its marks and Addon records included.
replayed_writes() {
  local collection
  for collection in api/v1/namespaces/default/configmaps apis/manifestd.io/v1/addons; do
    "${api[@]}" "$server/$collection" | jq --compact-output --arg url "$server/$collection" '
      {apiVersion, kind: (.kind | rtrimstr("List"))} as $type | .items[]
      | {url: "\($url)/\(.metadata.name)?fieldManager=manifestd&force=true&fieldValidation=Ignore",
         body: ($type + . | del(.metadata | .uid, .creationTimestamp, .generation, .managedFields)
           | .metadata.resourceVersion = "1")}'
  done | as_curl_configuration
}

# raw_deletes: a curl configuration that deletes every ConfigMap in the namespace default.
raw_deletes() {
  local url=$server/api/v1/namespaces/default/configmaps
  "${api[@]}" "$url" | jq --arg url "$url" '.items[] | {url: "\($url)/\(.metadata.name)", body: {}}' |
    as_curl_configuration DELETE application/json
}

# as_curl_configuration [METHOD CONTENT-TYPE]: turns a stream of {url, body} into requests, by default applies.
as_curl_configuration() {
  jq --slurp --raw-output --arg ca "$stage/certs/apiserver.crt" --arg authorization "$authorization" \
    --arg method "${1:-PATCH}" --arg type "${2:-application/apply-patch+yaml}" '
    map({url, request: $method, header: $authorization, cacert: $ca, noproxy: "*", data: (.body | tojson)}
      | [to_entries[] | "\(.key) = \(.value | tojson)"]
        + ["header = \"Content-Type: \($type)\"", "http1.1", "fail"]
      | join("\n")) | join("\nnext\n")'
}

# Starts the daemon with the environment of its unit, and returns once it has applied everything.
start_daemon() {
  local environment=()
  [[ -n ${BARE:-} ]] || mapfile -t environment < <(sed -n 's/^Environment=//p' "$root/systemd/manifestd.service")
  env "${environment[@]}" "${manifestd[@]}" run >>"$stage/daemon.log" 2>&1 &
  daemon=$!
  until [[ -n $(find "$stage/state" -type s 2>/dev/null) ]]; do
    kill -0 "$daemon" || die "the daemon has ended: $(tail "$stage/daemon.log")"
    sleep 0.05
  done
  apply
}

apply() { "${manifestd[@]}" apply >"$work/output" 2>&1 || die "apply failed: $(tail "$work/output")"; }

write_probe() { config_map probe "$1" "$PROBE_LABEL" >"$stage/manifests/probe.yaml"; }

# time_changes SERIES COUNT [WRITER]: the milliseconds from closing a file until a watch reports the change.
# WRITER is a function that writes its argument into an object with the probe's label.
time_changes() {
  local events watcher change closed line
  exec {events}< <(exec "${api[@]}" --no-buffer \
    "$server/api/v1/configmaps?watch=true&resourceVersion=0&labelSelector=probe")
  watcher=$!
  # Change 0 creates the object, and is not counted.
  for ((change = 0; change <= $2; change++)); do
    "${3:-write_probe}" "$1-$change"
    closed=${EPOCHREALTIME/./} line=''
    until [[ $line == *"\"$1-$change\""* ]]; do
      read -r -t 60 -u "$events" line || die "change $change did not arrive"
    done
    ((change == 0)) || echo $(((${EPOCHREALTIME/./} - closed + 500) / 1000)) >>"$work/$1"
    sleep 0.05
  done
  stop "$watcher"
  exec {events}<&-
}
