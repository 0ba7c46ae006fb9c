# shellcheck shell=bash disable=SC2154
# The rows for Helm charts, beside one `helm upgrade --install` for each.

# Each chart with the values that turn its install hooks off, since no controller would run their Jobs.
declare -A CHART_VALUES=(
  [cert-manager]='{crds: {enabled: true}, startupapicheck: {enabled: false}}'
  [grafana]='{}'
  [ingress-nginx]='{controller: {admissionWebhooks: {enabled: false}}}'
  [kube-prometheus-stack]='{prometheusOperator: {admissionWebhooks: {enabled: false}, tls: {enabled: false}}}'
  [longhorn]='{preUpgradeChecker: {jobEnabled: false}}'
  [podinfo]='{}'
  [postgresql]='{}'
  [traefik]='{}'
)

# A stage whose directory has each chart's archive, and a HelmChart that puts it into a namespace of its own.
charts_stage() {
  local name
  new_stage
  for name in "${!CHART_VALUES[@]}"; do
    cp "$TEST_CORPUS/charts/$name"-*.tgz "$stage/manifests/$name.tgz"
    echo "${CHART_VALUES[$name]}" >"$stage/$name.values"
    cat >"$stage/manifests/$name.yaml" <<CHART
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: $name}
spec: {chart: ./$name.tgz, targetNamespace: $name, createNamespace: true, values: ${CHART_VALUES[$name]}}
CHART
  done
}

# measure_helm SERIES. Values cannot turn every upgrade hook off, so Helm is told to run none.
measure_helm() {
  # shellcheck disable=SC2016
  measure "$1" env --chdir "$stage" "HOME=$stage" "KUBECONFIG=$stage/kubeconfig" sh -ec 'for name; do
    helm upgrade --install "$name" "manifests/$name.tgz" --namespace "$name" --create-namespace --no-hooks \
      --values "$name.values"
  done' sh "${!CHART_VALUES[@]}"
}

row_charts() {
  local speed writes memory
  for _ in $(seq "$SLOW_REPEATS"); do
    charts_stage
    measure charts-first-ours "${manifestd[@]}" apply
    measure charts-same-ours "${manifestd[@]}" apply
    start_daemon
    sleep 5
    memory_mib "$daemon" VmRSS | xargs >>"$work/charts-idle"
    stop "$daemon"
    charts_stage
    measure_helm charts-first-helm
    measure_helm charts-same-helm
  done
  speed=$(ratio charts-first-helm charts-first-ours)
  row "${#CHART_VALUES[@]} Helm charts, first install" "$(summary charts-first-ours)" "Helm: $(summary charts-first-helm)" \
    '' '1.25× as fast as Helm' "$(verdict "$speed× as fast" "$speed >= 1.25")"
  speed=$(ratio charts-same-helm charts-same-ours) writes=$(percentile charts-same-ours 100 5)
  memory=$(percentile charts-idle 100)
  row 'The same, nothing changed' "$(summary charts-same-ours); the idle daemon $memory MiB" \
    "Helm: $(summary charts-same-helm)" '' '30× as fast as Helm; no write; idle in 32 MiB' \
    "$(verdict "$speed× as fast" "$speed >= 30"); $(verdict "$writes writes" "$writes == 0"); $(
      verdict "$memory MiB" "$memory <= 32"
    )"
}
