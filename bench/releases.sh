# shellcheck shell=bash disable=SC2154
# The row for releases. A boot is one `apply` in a new process, which reads and verifies everything anew.

row_release() {
  local slowdown writes
  warm_stage 100
  mv "$stage/manifests" "$stage/loose"
  mkdir "$stage/manifests"
  "${manifestd[@]}" pack "$stage/loose" "$stage/site.release" --version 1 >/dev/null
  for _ in $(seq "$REPEATS"); do
    cp "$stage"/loose/* "$stage/manifests"
    rm -f "$stage/manifests/site.release"
    apply
    measure boot-loose "${manifestd[@]}" apply
    cp "$stage/site.release" "$stage/manifests"
    rm "$stage"/manifests/*.yaml
    apply
    measure boot-release "${manifestd[@]}" apply
    expect_config_maps 1000
  done
  slowdown=$(ratio boot-release boot-loose) writes=$(percentile boot-release 100 5)
  row '1,000 objects in a release, nothing changed' "$(summary boot-release); from loose files $(timing boot-loose)" '' '' \
    'at most 1.5× the time of loose files; no write' \
    "$(verdict "$slowdown×" "$slowdown <= 1.5"); $(verdict "$writes writes" "$writes == 0")"
}
