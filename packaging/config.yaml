# Settings of manifestd. None is required, and each value shown is the default or, where it says so, an example.
# Files in config.yaml.d/*.yaml override this one. The daemon takes up a change by itself.

# The directory of manifests, and those that lie under it: a later file of the same name wins.
#dir: /var/lib/manifests
#baseDirs: [/usr/lib/manifests, /etc/manifests]

# History and saved values. Another directory needs a ReadWritePaths= line in the service, and a restart.
#stateDir: /var/lib/manifestd

# By default $KUBECONFIG, else the admin file of k3s, rke2, k0s, kubeadm, MicroShift or MicroK8s. An example:
#kubeconfig: /etc/kubernetes/admin.conf

# This node's name among those that share a cluster, by default the host name. An example:
#nodeName: edge-1

# Bundled addons to turn on or off. Turning one off deletes its objects; a .skip marker leaves them.
#enable: []
#disable: []

# manual: a newer bundle waits for `manifestd upgrade --yes`.
#upgrades: auto

# auto: a change that leaves a healthy addon unhealthy for rolloutTimeout is rolled back.
#rollback: manual
#rolloutTimeout: 10m

# How long after its file has gone an object is pruned.
#pruneAfter: 30s

# How long after someone has deleted it an object comes back, or never.
#recreateAfter: 30s

# true: a workload rolls when manifestd changes a ConfigMap or Secret that it uses.
#restartOnChange: false

# How often everything is checked, even though nothing seems to have changed.
#resync: 5m

# Another registry for every bundled image, and other images by name. Examples:
#registry: registry.example
#images:
#  coredns: registry.example/coredns:v1.14.7

# Values for %{NAME}% in manifests. An example:
#vars:
#  SITE: harbour

# true: a %{NAME}% that vars lacks fails its addon. false: it is a warning.
#strictVars: false

# The key for files that sops has encrypted. An example:
#sops:
#  ageKeyFile: /etc/manifestd/age.key

# Prometheus metrics, off by default. An example:
#metrics:
#  listen: 127.0.0.1:9187

# The provider is coredns, kube-dns or none.
#dns:
#  provider: coredns
#  domain: cluster.local
#  upstreams: []
#  stubDomains: {}
#  reverseCIDRs: []
#  hosts: {}
#  nodeLocal: false
#  autoscaler: false
