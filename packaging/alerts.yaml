# Example Prometheus alert rules. They expect the scrape job to be named "manifestd".
groups:
  - name: manifestd
    rules:
      - alert: ManifestdDown
        expr: up{job="manifestd"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "manifestd on {{ $labels.instance }} does not answer. See `systemctl status manifestd`."
      - alert: ManifestdClusterUnreachable
        expr: manifestd_cluster_reachable == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "manifestd on {{ $labels.instance }} cannot reach the API server. See `manifestd status`."
      - alert: ManifestdBadSettings
        expr: manifestd_settings_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "manifestd on {{ $labels.instance }} would not start with its present settings. See `manifestd check`."
      - alert: ManifestdMountSuspect
        expr: manifestd_mount_suspect == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "manifestd on {{ $labels.instance }} updates nothing, since its directory may be a failed mount."
      - alert: ManifestdAddonFailed
        expr: manifestd_addon_state{state="failed"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.addon }} cannot be applied on {{ $labels.instance }}. See `manifestd status`."
      - alert: ManifestdAddonUnhealthy
        expr: manifestd_addon_health{health="unhealthy"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.addon }} is unhealthy on {{ $labels.instance }}. See `manifestd status`."
      - alert: ManifestdReleaseFailed
        expr: manifestd_release_info{state="failed"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The release {{ $labels.name }} has failed on {{ $labels.instance }}. See `manifestd status`."
      - alert: ManifestdReleaseRolledBack
        expr: manifestd_release_info{state="held"} == 1
        labels: {severity: warning}
        annotations:
          summary: "The release {{ $labels.name }} has gone back to {{ $labels.version }} on {{ $labels.instance }}. See `manifestd status`."
      - alert: ManifestdOrphanedObjects
        expr: manifestd_orphaned_objects > 0
        for: 7d
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} objects on {{ $labels.instance }} have lost their file. See `manifestd prune`."
