# shellcheck shell=bash disable=SC2154
# One function a row of the table. The clients take turns within each repeat, so that drift hits them alike.

# A stage with that many files, on which manifestd has installed its CRD and kubectl has cached discovery.
warm_stage() {
  new_stage
  declare_files 1
  apply
  "${kubectl[@]}" apply --server-side --force-conflicts --filename "$stage/manifests" >/dev/null
  wipe
  declare_files "$1"
}

# measure_first SERIES OBJECTS COMMAND...
measure_first() {
  wipe
  measure "$1" "${@:3}"
  expect_config_maps "$2"
}

row_first() {
  warm_stage 100
  raw_applies ConfigMap 1000 >"$stage/plain"
  apply
  replayed_writes >"$stage/requests"
  for _ in $(seq "$REPEATS"); do
    measure_first first-ours 1000 "${manifestd[@]}" apply
    measure_first first-floor 1000 "${floor[@]}" "$stage/requests"
    measure_first first-plain 1000 "${floor[@]}" "$stage/plain"
    measure_first first-kubectl 1000 "${kubectl[@]}" apply --server-side --filename "$stage/manifests"
  done
  local of_floor speed
  of_floor=$(ratio first-ours first-floor) speed=$(ratio first-kubectl first-ours)
  row '1,000 objects in 100 files, first apply' "$(summary first-ours)" "$(summary first-kubectl)" \
    "$(timing first-floor); the plain objects alone $(timing first-plain)" \
    'at most 1.25× the floor; 2× as fast as kubectl' \
    "$(verdict "$of_floor× the floor" "$of_floor <= 1.25") ($(ratio first-ours first-plain)× the plain objects); $(
      verdict "$speed× as fast" "$speed >= 2"
    )"
}

row_unchanged() {
  warm_stage 100
  apply
  "${kubectl[@]}" apply --server-side --filename "$stage/manifests" >/dev/null
  # kubectl now shares every field, so manifestd reads each object once to see whether it was edited.
  apply
  for _ in $(seq "$REPEATS"); do
    measure same-ours "${manifestd[@]}" apply
    measure same-floor "${api[@]}" "$server/api/v1/configmaps" \
      --header 'Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1'
    measure same-kubectl "${kubectl[@]}" apply --server-side --filename "$stage/manifests"
  done
  local speed writes
  speed=$(ratio same-kubectl same-ours) writes=$(percentile same-ours 100 5)
  row 'The same, nothing changed' "$(summary same-ours)" "$(summary same-kubectl)" "$(timing same-floor)" \
    '20× as fast as kubectl; no write' \
    "$(verdict "$speed× as fast" "$speed >= 20"); $(verdict "$writes writes" "$writes == 0")"
}

row_prometheus() {
  local files=$TEST_CORPUS/bundles/kube-prometheus runs speed peak
  for _ in $(seq "$SLOW_REPEATS"); do
    new_stage
    cp -r "$files/." "$stage/manifests"
    measure prometheus-ours "${manifestd[@]}" apply
    new_stage
    # kubectl fails until the Namespace and the CRDs of an earlier run are there.
    # shellcheck disable=SC2016
    measure prometheus-kubectl sh -c 'for run in 1 2 3 4 5; do "$@" && echo $run && exit; done; exit 1' sh \
      "${kubectl[@]}" apply --server-side --recursive --filename "$files"
    runs=$(tail -n 1 "$work/output")
  done
  speed=$(ratio prometheus-kubectl prometheus-ours) peak=$(calc "$(peak_mib prometheus-ours)" %.1f)
  row 'kube-prometheus into an empty cluster' "1 run: $(summary prometheus-ours)" \
    "$runs runs: $(summary prometheus-kubectl)" '' '3× as fast as kubectl; 64 MiB' \
    "$(verdict "$speed× as fast" "$speed >= 3"); $(verdict "$peak MiB" "$peak <= 64")"
}

row_latency() {
  warm_stage 100
  start_daemon
  time_changes latency $((REPEATS * 40))
  stop "$daemon"
  local middle tail
  middle=$(median latency) tail=$(percentile latency 99)
  row 'File closed → object changed, 1,000 others present' \
    "$middle ms ($(percentile latency 0)–$(percentile latency 100)) over $((REPEATS * 40)) changes" '' '' \
    'median 50 ms; 99th percentile 200 ms' \
    "$(verdict "$middle ms" "$middle <= 50"); $(verdict "$tail ms" "$tail <= 200")"
}

row_large() {
  local files growth peak most small large small_requests large_requests
  # A server that has just lost 10,000 objects is slow for a long time, so each repeat gets a new one.
  for _ in $(seq "$SLOW_REPEATS"); do
    warm_stage 100
    apply
    for files in 100 1000; do
      rm -f "$stage/manifests/probe.yaml"
      declare_files $files
      measure_first large-$files $((files * 10)) "${manifestd[@]}" apply
      measure large-same-$files "${manifestd[@]}" apply
      start_daemon
      time_changes large-latency-$files 20
      memory_mib "$daemon" VmHWM | xargs >>"$work/large-daemon"
      stop "$daemon"
    done
  done
  peak=$(percentile large-daemon 100)
  growth=$(ratio large-1000 large-100)
  small=$(median large-latency-100) large=$(median large-latency-1000)
  most=$(calc "$peak > $(peak_mib large-1000) ? $peak : $(peak_mib large-1000)" %.1f)
  row '10,000 objects in 1,000 files, first apply' "$(summary large-1000); the daemon $peak MiB; 1,000 objects $(timing large-100)" '' '' \
    'at most 12× the time of 1,000; 64 MiB' \
    "$(verdict "$growth×" "$growth <= 12"); $(verdict "$most MiB" "$most <= 64")"
  small_requests=$(median large-same-100 4) large_requests=$(median large-same-1000 4)
  row 'The same, nothing changed' "$(summary large-same-1000)" '' '' \
    'requests grow with kinds, not objects (at most 2× for 10× the objects)' \
    "$(verdict "$large_requests against $small_requests" "$large_requests <= 2 * $small_requests")"
  row 'File closed → object changed, 10,000 others present' "$large ms" '' '' 'as with 1,000 (at most 1.5×)' \
    "$(verdict "$large ms against $small ms" "$large <= 1.5 * $small")"
}

row_foreign() {
  warm_stage 100
  # With a Secret of its own, manifestd has a reason to list and watch that kind.
  echo '{apiVersion: v1, kind: Secret, metadata: {name: ours}, stringData: {key: value}}' >"$stage/manifests/secret.yaml"
  apply
  start_daemon
  local before during after
  before=$(memory_mib "$daemon" VmHWM)
  raw_applies Secret 10000 >"$stage/requests"
  "${floor[@]}" "$stage/requests" >/dev/null
  during=$(memory_mib "$daemon" VmHWM)
  stop "$daemon"
  start_daemon
  after=$(memory_mib "$daemon" VmHWM)
  stop "$daemon"
  row '10,000 Secrets of others' "peak $before MiB without, $during as they arrive, $after after a restart" '' '' \
    'no more memory (at most 1 MiB)' \
    "$(verdict "$(calc "($during > $after ? $during : $after) - $before" %+.1f) MiB" \
      "$during <= $before + 1 && $after <= $before + 1")"
}

# expect_history ROUND: small must not mean forgetful, so the newest revision is still there, with its content.
expect_history() {
  local newest
  newest=$("${manifestd[@]}" history file-1.yaml -o json | jq '.revisions[-1].revision')
  "${manifestd[@]}" history file-1.yaml "$newest" -o json |
    jq --exit-status --arg round "$1" \
      '.revisions[0] | .revision >= ($round | tonumber) and .objects[0].data.value == $round' >/dev/null ||
    die "the history of file-1.yaml is not whole; its newest revision is $newest"
}

row_levelling() {
  warm_stage 0
  rm "$stage"/manifests/*
  start_daemon
  local rounds=${ROUNDS:-$(scaled 500)} round file halfway last
  for round in $(seq "$rounds"); do
    for file in {1..100}; do config_map "object-$file" "$round" >"$stage/manifests/file-$file.yaml"; done
    apply
    disk_mib "$stage/state" | xargs >>"$work/levelling-disk"
    if ((round == (rounds + 1) / 2)); then halfway=$(memory_mib "$daemon" VmRSS); fi
  done
  last=$(memory_mib "$daemon" VmRSS)
  stop "$daemon"
  expect_history "$rounds"
  start_daemon
  expect_history "$rounds"
  stop "$daemon"
  local growth largest
  growth=$(calc "100 * ($last / $halfway - 1)" %+.0f) largest=$(percentile levelling-disk 100)
  row "$rounds changes to each of 100 files" "memory $halfway MiB halfway, and $last at the end; state at most $largest MiB" \
    '' '' 'memory levels off (at most 10% more in the second half); state under 32 MiB' \
    "$(verdict "memory $growth%" "$growth <= 10"); $(verdict "state $largest MiB" "$largest < 32")"
}

start_idling() {
  new_stage
  sed -i '/^bundleDir:/d' "$stage/config.yaml"
  declare_files 100
  start_daemon
  sleep 3
  idle_stage=$stage idle_plane=$plane idle_daemon=$daemon idle_start=$SECONDS idle_mark=$(audit_mark)
  idle_cpu=$(cpu_seconds "$daemon") idle_bytes=$(bytes_written "$daemon")
  # The next stage must not stop this one.
  plane=''
}

row_idle() {
  local stage=$idle_stage seconds memory share bytes requests writes
  while ((SECONDS - idle_start < ${IDLE_SECONDS:-330})); do sleep 1; done
  seconds=$((SECONDS - idle_start)) memory=$(memory_mib "$idle_daemon" VmRSS)
  share=$(calc "100 * ($(cpu_seconds "$idle_daemon") - $idle_cpu) / $seconds")
  bytes=$(($(bytes_written "$idle_daemon") - idle_bytes))
  read -r requests writes < <(requests_since "$idle_mark")
  stop "$idle_daemon" "$idle_plane"
  row 'Idle, with 1,000 objects and the default addons' \
    "over $seconds s: $requests requests, $writes writes; $bytes bytes to disk" '' '' \
    '24 MiB; 0.1% of a core; no write' \
    "$(verdict "$memory MiB" "$memory <= 24"); $(verdict "$share%" "$share < 0.1"); $(
      verdict 'no write' "$writes + $bytes == 0"
    )"
}

row_size() {
  local bytes ours
  bytes=$(stat --format %s "$MANIFESTD")
  ours=$(calc "$bytes / 1e6" %.2f)
  row 'Stripped binary' "$ours MB" "$(calc "$(stat -L --format %s "$(type -P kubectl)") / 1e6" %.1f) MB" '' '16 MB' \
    "$(verdict "$ours MB" "$bytes <= 16e6")"
}
