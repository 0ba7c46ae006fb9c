# shellcheck shell=bash disable=SC2154
# Taking figures and printing them. A series is a file in $work with one sample a line.

die() {
  echo "bench: $*" >&2
  exit 1
}

calc() { awk "BEGIN { printf \"${2:-%.3f}\", ($1) }"; }

# measure SERIES COMMAND...: adds a sample of seconds, CPU seconds, peak MiB, requests and writes.
measure() {
  local series=$1 start end mark user system kib
  shift
  mark=$(audit_mark)
  start=$EPOCHREALTIME
  command time --format '%U %S %M' --output "$work/usage" "$@" >"$work/output" 2>&1 ||
    die "$* failed: $(tail -n 20 "$work/output")"
  end=$EPOCHREALTIME
  read -r user system kib <"$work/usage"
  echo "$(calc "$end - $start") $(calc "$user + $system") $(calc "$kib / 1024") $(requests_since "$mark")" \
    >>"$work/$series"
}

# percentile SERIES PERCENT [COLUMN], by nearest rank.
percentile() {
  cut -d ' ' -f "${3:-1}" "$work/$1" | sort -g |
    awk -v percent="$2" '{ sorted[NR] = $1 } END { rank = int((NR * percent + 99) / 100); print sorted[rank ? rank : 1] }'
}

median() { percentile "$1" 50 "${2:-1}"; }
peak_mib() { percentile "$1" 100 3; }
ratio() { calc "$(median "$1") / $(median "$2")" %.2f; }

timing() { printf '%.3g s (%.3g–%.3g)' "$(median "$1")" "$(percentile "$1" 0)" "$(percentile "$1" 100)"; }

summary() {
  printf '%s; %.2f s CPU; %.0f MiB; %s requests, %s writes' \
    "$(timing "$1")" "$(median "$1" 2)" "$(peak_mib "$1")" "$(median "$1" 4)" "$(median "$1" 5)"
}

# verdict TEXT CONDITION
verdict() {
  if [[ $(calc "$2" %d) == 1 ]]; then echo "$1: met"; else echo "$1: **missed**"; fi
}

row() { printf '| %s | %s | %s | %s | %s | %s |\n' "$@"; }

# memory_mib PID VmRSS|VmHWM
memory_mib() { awk -v key="$2:" '$1 == key { printf "%.1f", $2 / 1024 }' "/proc/$1/status"; }
cpu_seconds() { awk -v hertz="$(getconf CLK_TCK)" '{ print ($14 + $15) / hertz }' "/proc/$1/stat"; }
bytes_written() { awk '$1 == "write_bytes:" { print $2 }' "/proc/$1/io"; }
disk_mib() { du --summarize --block-size 1 "$1" | awk '{ printf "%.1f", $1 / 1048576 }'; }
