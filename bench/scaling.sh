# shellcheck shell=bash disable=SC2154
# The rows which show that one change costs the same whatever else is on the node.

# namespace_file NAME: a Namespace and 49 ConfigMaps in it.
namespace_file() {
  local object
  printf -- '---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n' "$1"
  for object in {1..49}; do config_map "object-$object" 0 "namespace: $1"; done
}

write_probe_beside_namespace() {
  {
    cat "$stage/site-0.yaml"
    config_map probe "$1" "namespace: site-0, $PROBE_LABEL"
  } >"$stage/manifests/site-0.yaml"
}

# time_changes_beside_namespace SERIES: also adds the daemon's CPU milliseconds for each change to SERIES-cpu.
time_changes_beside_namespace() {
  local changes=$((REPEATS * 20)) before
  start_daemon
  before=$(cpu_seconds "$daemon")
  time_changes "$1" "$changes" write_probe_beside_namespace
  calc "1000 * ($(cpu_seconds "$daemon") - $before) / ($changes + 1)" '%.1f\n' >>"$work/$1-cpu"
  stop "$daemon"
}

row_scope() {
  local files file time cpu
  files=$(scaled 100)
  new_stage
  namespace_file site-0 >"$stage/site-0.yaml"
  write_probe_beside_namespace first
  time_changes_beside_namespace scope-alone
  for ((file = 1; file < files; file++)); do namespace_file "site-$file" >"$stage/manifests/site-$file.yaml"; done
  time_changes_beside_namespace scope-among
  time=$(ratio scope-among scope-alone) cpu=$(ratio scope-among-cpu scope-alone-cpu)
  row "One change in a file that declares its Namespace, among $files such files of 50 objects" \
    "$(median scope-among) ms, $(median scope-among-cpu) ms CPU; alone $(median scope-alone) ms, $(
      median scope-alone-cpu
    ) ms CPU" '' '' 'at most 1.5× that file alone' \
    "$(verdict "$time× the time" "$time <= 1.5"); $(verdict "$cpu× the CPU" "$cpu <= 1.5")"
}

# write_text ROUND: every numbered line differs from those of the round before. An edit can merge after the last two.
write_text() {
  {
    printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: text}\ndata:\n  text: |\n'
    seq --format "    $1-%.0f" "$(scaled 60000)"
    printf '    the\n    end\n'
  } >"$stage/text.yaml"
  mv "$stage/text.yaml" "$stage/manifests/text.yaml"
}

live_text() { "${api[@]}" "$server/api/v1/namespaces/default/configmaps/text" | jq --join-output .data.text; }

edit_text() {
  { live_text && echo edited; } | jq --raw-input --slurp '{data: {text: .}}' >"$stage/patch.json"
  "${api[@]}" --request PATCH --header 'Content-Type: application/merge-patch+json' --data-binary "@$stage/patch.json" \
    --output /dev/null "$server/api/v1/namespaces/default/configmaps/text?fieldManager=kubectl-edit"
}

# measure_text SERIES ROUND: `plan` exits with 1 when there is something to apply.
measure_text() {
  write_text "$2"
  # shellcheck disable=SC2016
  measure "$1-plan" sh -c '"$@"; test $? = 1' sh "${manifestd[@]}" plan
  measure "$1-apply" "${manifestd[@]}" apply
}

# The probe is written when the daemon has just begun to work on the text.
write_probe_behind_text() {
  apply
  write_text "w${1##*-}"
  sleep 0.03
  write_probe "$1"
}

row_text() {
  local round slowest waited
  new_stage
  write_text 0
  apply
  for round in $(seq "$SLOW_REPEATS"); do measure_text text "p$round"; done
  edit_text
  for round in $(seq "$SLOW_REPEATS"); do measure_text merged "m$round"; done
  [[ $(live_text) == "m$SLOW_REPEATS-1"$'\n'*$'\nedited' ]] || die "the change and the edit were not merged"
  start_daemon
  time_changes text-others $((REPEATS * 2)) write_probe_behind_text
  stop "$daemon"
  slowest=$(for series in {text,merged}-{plan,apply}; do median "$series"; done | sort -g | tail -n 1)
  waited=$(percentile text-others 100)
  row "Every line of a value of $(scaled 60000) lines changes" \
    "plan $(timing text-plan), apply $(timing text-apply); with an edit $(timing merged-plan) and $(timing merged-apply)" \
    '' '' 'each under 1 s; other files wait under 200 ms' \
    "$(verdict "$slowest s" "$slowest < 1"); $(verdict "$waited ms" "$waited < 200")"
}

# The webhook's Service does not exist, so the server fails each call at once and connects to nothing.
create_dead_webhook() {
  jq -n '{apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration", metadata: {name: "dead"},
    webhooks: [{name: "dead.example.com", clientConfig: {service: {namespace: "default", name: "dead"}},
      rules: [{apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE", "UPDATE"]}],
      objectSelector: {matchExpressions: [{key: "probe", operator: "DoesNotExist"}]},
      admissionReviewVersions: ["v1"], sideEffects: "None"}]}' | "${kubectl[@]}" create --filename - >/dev/null
  while config_map attempt 0 | "${kubectl[@]}" create --dry-run=server --filename - >/dev/null 2>&1; do sleep 0.1; done
}

write_new_probe() { config_map "$1" "$1" "$PROBE_LABEL" >"$stage/manifests/$1.yaml"; }

row_webhook() {
  local files seconds=20 mark requests rate waited
  files=$(scaled 30)
  new_stage
  start_daemon
  create_dead_webhook
  declare_files "$files"
  # The first attempts are no retries, and are not counted.
  sleep 5
  mark=$(audit_mark)
  sleep $seconds
  read -r requests _ < <(requests_since "$mark")
  expect_config_maps 0
  time_changes webhook $((REPEATS * 2)) write_new_probe
  stop "$daemon"
  rate=$(calc "$requests / $seconds" %.1f) waited=$(percentile webhook 100)
  row "A new file while $((files * 10)) objects fail behind a dead webhook" \
    "$(median webhook) ms ($(percentile webhook 0)–$waited); $requests requests in $seconds s" '' '' \
    'under 200 ms; under 10 requests a second' \
    "$(verdict "$waited ms" "$waited < 200"); $(verdict "$rate a second" "$rate < 10")"
}

# A node with the same files enters itself in every record, and then does nothing more.
join_second_node() {
  rm -rf "$stage/second"
  mkdir "$stage/second"
  cp -r "$stage/manifests" "$stage/second"
  sed -e "s|^dir:.*|dir: $stage/second/manifests|" -e "s|^stateDir:.*|stateDir: $stage/second/state|" \
    -e 's/^nodeName:.*/nodeName: second/' "$stage/config.yaml" >"$stage/second/config.yaml"
  "$MANIFESTD" --config "$stage/second/config.yaml" apply >"$work/output" 2>&1 ||
    die "the second node failed: $(tail "$work/output")"
}

row_nodes() {
  local files round cost
  files=$(scaled 200)
  warm_stage "$files"
  apply
  for round in $(seq "$SLOW_REPEATS"); do
    declare_files "$files" "alone-$round"
    measure nodes-one "${manifestd[@]}" apply
    join_second_node
    declare_files "$files" "together-$round"
    measure nodes-two "${manifestd[@]}" apply
    "${manifestd[@]}" forget second --yes >/dev/null
  done
  cost=$(ratio nodes-two nodes-one)
  row "$((files * 10)) objects change, with a second node" "$(summary nodes-two); alone $(summary nodes-one)" '' '' \
    'at most 1.2× one node' "$(verdict "$cost×" "$cost <= 1.2")"
}

# measure_prune SERIES FILES: one file stays, so that the directory does not look like a failed mount.
measure_prune() {
  new_stage
  config_map stays 0 >"$stage/manifests/stays.yaml"
  declare_files "$2"
  apply
  rm "$stage"/manifests/file-*.yaml
  measure "$1" "${manifestd[@]}" apply
  expect_config_maps 1
}

row_prune() {
  local few many growth of_floor
  few=$(scaled 50) many=$((few * 10))
  for _ in $(seq "$SLOW_REPEATS"); do
    measure_prune prune-few "$few"
    measure_prune prune-many "$many"
    new_stage
    raw_applies ConfigMap $((many * 10)) >"$stage/requests"
    "${floor[@]}" "$stage/requests" >/dev/null
    raw_deletes >"$stage/requests"
    measure prune-floor "${floor[@]}" "$stage/requests"
    expect_config_maps 0
  done
  growth=$(ratio prune-many prune-few) of_floor=$(ratio prune-many prune-floor)
  row "Pruning $((many * 10)) objects" "$(summary prune-many); $((few * 10)) objects $(timing prune-few)" '' \
    "$(timing prune-floor)" 'at most 12× the time of a tenth; at most 2× the floor' \
    "$(verdict "$growth×" "$growth <= 12"); $(verdict "$of_floor× the floor" "$of_floor <= 2")"
}
