# The settings of manifestd. All are optional. Each value shown is the default, unless it is called an example.
# Files in config.yaml.d/*.yaml override this file. The daemon reloads the settings when a file changes.
# To find mistakes, run `manifestd check`.

# The directory of manifests, and the base directories. If several have a file with the same name, manifestd uses
# the one in dir, and otherwise the one in the last base directory.
#dir: /var/lib/manifests
#baseDirs: [/usr/lib/manifests, /etc/manifests]

# The directory for history and saved values. If you change it, add it to ReadWritePaths= in the service, and restart.
#stateDir: /var/lib/manifestd

# By default, manifestd uses $KUBECONFIG, or the admin kubeconfig of k3s, rke2, k0s, kubeadm, MicroShift or MicroK8s.
# An example:
#kubeconfig: /etc/kubernetes/admin.conf

# Each node that runs manifestd in a cluster needs its own name. The default is the host name. An example:
#nodeName: edge-1

# The bundled addons to enable or disable. Disabling an addon deletes its objects. To keep the objects and only stop
# managing them, create a .skip marker instead.
#enable: []
#disable: []

# With "manual", a newer version of a bundled addon is applied only when you run `manifestd upgrade --yes`.
#upgrades: auto

# With "auto", manifestd rolls back a change if a healthy addon becomes unhealthy and stays so for rolloutTimeout.
#rollback: manual
#rolloutTimeout: 10m

# How long the daemon waits before it deletes an object that no file declares any more.
#pruneAfter: 30s

# How long the daemon waits before it re-creates an object that someone deleted. The value can also be "never".
#recreateAfter: 30s

# With true, manifestd restarts a workload when it changes a ConfigMap or Secret that the workload uses.
#restartOnChange: false

# How often the daemon checks all files and objects, even if it has noticed no change.
#resync: 5m

# "registry" replaces the registry of every bundled image, and "images" replaces single images. Examples:
#registry: registry.example
#images:
#  coredns: registry.example/coredns:v1.14.7

# The values that replace %{NAME}% in manifests. An example:
#vars:
#  SITE: harbour

# With true, an addon fails if it uses a %{NAME}% that is not in vars. With false, you get a warning.
#strictVars: false

# The age key that decrypts the files that you encrypted with sops. An example:
#sops:
#  ageKeyFile: /etc/manifestd/age.key

# With any of minisign's public keys in trustedKeys, a release needs a signature from one of them.
# With only: true, loose files and drop-ins in dir are not used.
#releases:
#  trustedKeys: []
#  only: false

# The address on which the daemon serves Prometheus metrics. By default it serves none. An example:
#metrics:
#  listen: 127.0.0.1:9187

# Cluster DNS. The provider is coredns, kube-dns or none.
#dns:
#  provider: coredns
#  domain: cluster.local
#  upstreams: []
#  stubDomains: {}
#  reverseCIDRs: []
#  hosts: {}
#  nodeLocal: false
#  autoscaler: false
