apiVersion: v1
kind: ConfigMap
metadata:
  name: local-path-config
  namespace: kube-system
data:
  config.json: |
    {
      "nodePathMap": [
        {
          "node": "DEFAULT_PATH_FOR_NON_LISTED_NODES",
          "paths": ["/var/lib/local-path-provisioner"]
        }
      ]
    }
  setup: |
    #!/bin/sh
    set -eu
    # Any pod's user may write to its volume, but the node's users cannot reach it.
    mkdir -p "${VOL_DIR:?}"
    chmod 0700 "$(dirname "$VOL_DIR")"
    chmod 0777 "$VOL_DIR"
  teardown: |
    #!/bin/sh
    set -eu
    rm -rf -- "${VOL_DIR:?}"
  helperPod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata:
      name: helper-pod
    spec:
      # It must run on any node that has a volume, also on a full disk, since it is what frees the space.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      containers:
        - name: helper-pod
          image: {{ "docker.io/library/busybox:1.37.0" | image }}
          imagePullPolicy: IfNotPresent
